# Only what is to be added to the model of bundle.yaml: a third compute host, and a dashboard beside keystone.
default-base: ubuntu@24.04

applications:
  nova-compute:
    charm: nova-compute
    num_units: 3
  openstack-dashboard:
    charm: openstack-dashboard
    num_units: 1
    to: ["lxd:keystone/0"]

relations:
  - [openstack-dashboard:identity-service, keystone:identity-service]
