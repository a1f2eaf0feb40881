machines:
  "0":
    base: ubuntu@24.04
    constraints: tags=rack
  "1":
    base: ubuntu@24.04
    constraints: tags=rack
  "2":
    base: ubuntu@24.04
    constraints: tags=rack
applications:
  ceph-mon:
    charm: ceph-mon
    base: ubuntu@24.04
    num_units: 3
    to:
      - lxd:0
      - lxd:1
      - lxd:2
    annotations:
      zone-spread: distinct
  ceph-osd:
    charm: ceph-osd
    base: ubuntu@24.04
    num_units: 3
    to:
      - "0"
      - "1"
      - "2"
    bindings:
      "": public
      cluster: storage
    storage:
      osd-devices: 2,1T
    annotations:
      zone-spread: even
  router:
    charm: router
    base: ubuntu@24.04
    num_units: 1
    to:
      - kvm:0
relations:
  - - ceph-osd:mon
    - ceph-mon:osd
