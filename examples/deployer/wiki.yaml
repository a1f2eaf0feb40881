# Two targets, of which the second adds to the first. Try them on ../ceph/fleet.yaml.
staging:
  series: noble
  services:
    nodes:
      charm: cs:ubuntu
      constraints: mem=16G
    mediawiki:
      charm: cs:mediawiki
      to: lxc:nodes
    mysql:
      charm: cs:mysql
      to: lxc:nodes=0
    ntp:
      charm: cs:ntp
  relations:
    - [mediawiki:db, mysql]
    - [ntp, nodes]

production:
  inherits: staging
  services:
    nodes:
      num_units: 3
    mediawiki:
      num_units: 2
      to: [lxc:nodes=1, lxc:nodes=2]
