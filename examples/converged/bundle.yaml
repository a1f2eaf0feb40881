# A converged cloud: every host stores and computes, and the control plane is in containers on those hosts.
default-base: ubuntu@24.04
applications:
  ceph-osd:
    charm: ceph-osd
    num_units: 12
    constraints: mem=128G
    options: {osd-devices: /dev/sdb /dev/sdc}
    annotations: {zone-spread: even, rack-spread: even}
  nova-compute:
    charm: nova-compute
    num_units: 12
    to: [ceph-osd]
  ceph-mon:
    charm: ceph-mon
    num_units: 3
    constraints: mem=16G
    annotations: {containers-on: ceph-osd, zone-spread: distinct}
  mysql:
    charm: mysql-innodb-cluster
    num_units: 3
    constraints: mem=32G
    annotations: {containers-on: ceph-osd, zone-spread: distinct, apart-from: "rack:ceph-mon"}
  vault:
    charm: vault
    num_units: 3
    constraints: mem=8G
    annotations: {containers-on: ceph-osd, zone-spread: distinct, apart-from: "mysql, keystone"}
  keystone:
    charm: keystone
    num_units: 3
    constraints: mem=8G
    annotations: {containers-on: ceph-osd, zone-spread: distinct}
  dashboard:
    charm: openstack-dashboard
    num_units: 2
    constraints: mem=4G
    annotations: {containers-on: ceph-osd, power-spread: distinct}
