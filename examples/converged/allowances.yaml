# What the converged cloud can bear: Ceph keeps a copy in each zone, and instances are moved out of a zone before it goes down.
applications:
  ceph-osd: {annotations: {max-unavailable: zone}}
  nova-compute: {annotations: {max-unavailable: zone}}
