# Types that templates use with no import, since their orchestrators know them: Docker's from
# the Simple Profile, and the NFV and MEC profiles. Only what bears on placement is here. A template's own
# definition of one of these names takes its place.
node_types:
  tosca.nodes.Container.Application.Docker: {derived_from: tosca.nodes.Container.Application}
  tosca.nodes.Container.Runtime.Docker: {derived_from: tosca.nodes.Container.Runtime}

  tosca.nodes.nfv.VDU: &vdu
    derived_from: tosca.nodes.Compute
    capabilities: {high_availability: {}, virtualbinding: {}, monitoring_parameter: {}}
  tosca.nodes.nfv.VNF: &root {derived_from: tosca.nodes.Root}
  tosca.nodes.nfv.CP: &port {derived_from: tosca.nodes.network.Port}
  tosca.nodes.nfv.FP: *root
  tosca.nodes.nfv.VL: &link
    derived_from: tosca.nodes.network.Network
    capabilities: {virtual_linkable: {}}
  tosca.nodes.nfv.VL.ELine: &nfvLink {derived_from: tosca.nodes.nfv.VL}
  tosca.nodes.nfv.VL.ELAN: *nfvLink
  tosca.nodes.nfv.VL.ETree: *nfvLink

  tosca.nodes.mec.VDU: *vdu
  tosca.nodes.mec.MEA: *root
  tosca.nodes.mec.CP: *port
  tosca.nodes.mec.FP: *root
  tosca.nodes.mec.VL: *link
  tosca.nodes.mec.VL.ELine: &mecLink {derived_from: tosca.nodes.mec.VL}
  tosca.nodes.mec.VL.ELAN: *mecLink
  tosca.nodes.mec.VL.ETree: *mecLink

policy_types:
  tosca.policies.Monitoring: {derived_from: tosca.policies.Root}
  tosca.policies.Reservation: {derived_from: tosca.policies.Root}
