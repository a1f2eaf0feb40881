# Newer machines for rack r1 of az1.
x-server: &server {arch: amd64, cores: 96, mem: 512G, root-disk: 900G, disks: [16T, 16T], zone: az1}
machines:
  - {<<: *server, name: node19, domains: {rack: r1, power: feed-a}}
  - {<<: *server, name: node20, domains: {rack: r1, power: feed-b}}
