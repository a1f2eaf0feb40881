# An overlay for bundle.yaml: one more OSD host in each zone.
applications:
  ceph-osd:
    num_units: 18
