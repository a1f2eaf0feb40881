# A hypervisor and a VPN gateway, each in a container that gets the one device that it needs.
default-base: ubuntu@24.04

applications:
  nova-compute:
    charm: nova-compute
    num_units: 1
    annotations:
      lxd-profiles: kvm
  openvpn:
    charm: openvpn
    num_units: 1
    annotations:
      lxd-profiles: tun
