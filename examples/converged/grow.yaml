# An overlay that asks for six more hosts, one in each rack.
applications:
  ceph-osd: {num_units: 18}
  nova-compute: {num_units: 18}
