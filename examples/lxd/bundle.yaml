# A hypervisor and a load balancer, each in a container that gets only the profile that it needs.
default-base: ubuntu@24.04

applications:
  nova-compute:
    charm: nova-compute
    num_units: 1
    annotations:
      lxd-profiles: kvm
  proxy:
    charm: haproxy
    num_units: 1
    annotations:
      lxd-profiles: keepalive
