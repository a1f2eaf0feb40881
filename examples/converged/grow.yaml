# An overlay that asks for one more host in each rack.
applications:
  ceph-osd: {num_units: 18}
  nova-compute: {num_units: 18}
