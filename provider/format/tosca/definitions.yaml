node_types:
  berth.nodes.Host:
    derived_from: tosca.nodes.Compute
    description: A place in a model that one machine fills.
    properties:
      id: {type: string, required: false}
      base: {type: string, required: false}
      constraints: {type: string, required: false}
  berth.nodes.Application:
    derived_from: tosca.nodes.Root
    description: Software with one unit for each host requirement.
    properties:
      base: {type: string, required: false}
      constraints: {type: string, required: false}
      bindings: {type: map, entry_schema: {type: string}, required: false}
      storage: {type: map, entry_schema: {type: string}, required: false}
    capabilities:
      host: {type: tosca.capabilities.Container}
      scalable: {type: tosca.capabilities.Scalable}
    requirements:
      - host:
          capability: tosca.capabilities.Container
          relationship: tosca.relationships.HostedOn
          occurrences: [0, UNBOUNDED]

relationship_types:
  berth.relationships.PlacedOn:
    derived_from: tosca.relationships.HostedOn
    description: Hosted in a fresh container, or beside one unit of the target.
    properties:
      container: {type: string, required: false, constraints: [{valid_values: [lxd, kvm]}]}
      unit: {type: integer, required: false}

policy_types:
  berth.policies.Placement:
    derived_from: tosca.policies.Placement
    description: Failure domains, LXD profiles and affinity.
    properties:
      zones: {type: list, entry_schema: {type: string}, required: false}
      zone_spread: {type: string, required: false, constraints: [{valid_values: [even, distinct, best, none]}]}
      machine_spread: {type: string, required: false, constraints: [{valid_values: [distinct, best, none]}]}
      rack_spread: {type: string, required: false, constraints: [{valid_values: [even, distinct, best, none]}]}
      spreads: {type: map, entry_schema: {type: string}, required: false}
      apart_from: {type: list, entry_schema: {type: string}, required: false}
      containers_on: {type: string, required: false}
      max_unavailable: {type: string, required: false}
      zone_multiple: {type: integer, required: false}
      lxd_profiles: {type: list, entry_schema: {type: string}, required: false}
      constraints: {type: string, required: false}
      policy: {type: string, required: false, constraints: [{valid_values: [affinity, anti-affinity]}]}
      scope: {type: string, required: false}
      strict: {type: boolean, required: false}
