# Ceph over three zones: 15 OSD hosts, five to a zone, and a monitor in each zone.
default-base: ubuntu@24.04

machines:
  "15": {constraints: mem=16G}
  "16": {constraints: mem=16G}
  "17": {constraints: mem=16G}

applications:
  ceph-osd:
    charm: ceph-osd
    channel: squid/stable
    num_units: 15
    constraints: mem=64G tags=nvme
    annotations:
      zone-spread: even
    options:
      osd-devices: /dev/nvme1n1 /dev/nvme2n1
      customize-failure-domain: true
  ceph-mon:
    charm: ceph-mon
    channel: squid/stable
    num_units: 3
    to: ["lxd:15", "lxd:16", "lxd:17"]
    annotations:
      zone-spread: distinct
    options:
      expected-osd-count: 30
      customize-failure-domain: true

relations:
  - [ceph-mon:osd, ceph-osd:mon]
