# A fourth zone, of two racks.
x-server: &server {arch: amd64, cores: 96, mem: 512G, root-disk: 900G, disks: [16T, 16T], zone: az4}
machines:
  - {<<: *server, name: node21, domains: {rack: r1, power: feed-a}}
  - {<<: *server, name: node22, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node23, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node24, domains: {rack: r2, power: feed-b}}
