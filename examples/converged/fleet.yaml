# Three zones of two racks, with three machines in each rack. Every rack has both power feeds.
x-server: &server {arch: amd64, cores: 48, mem: 256G, root-disk: 900G, disks: [8T, 8T]}
machines:
  - {<<: *server, name: node01, zone: az1, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node02, zone: az1, domains: {rack: r1, power: feed-a}}
  - {<<: *server, name: node03, zone: az1, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node04, zone: az1, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node05, zone: az1, domains: {rack: r2, power: feed-b}}
  - {<<: *server, name: node06, zone: az1, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node07, zone: az2, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node08, zone: az2, domains: {rack: r1, power: feed-a}}
  - {<<: *server, name: node09, zone: az2, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node10, zone: az2, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node11, zone: az2, domains: {rack: r2, power: feed-b}}
  - {<<: *server, name: node12, zone: az2, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node13, zone: az3, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node14, zone: az3, domains: {rack: r1, power: feed-a}}
  - {<<: *server, name: node15, zone: az3, domains: {rack: r1, power: feed-b}}
  - {<<: *server, name: node16, zone: az3, domains: {rack: r2, power: feed-a}}
  - {<<: *server, name: node17, zone: az3, domains: {rack: r2, power: feed-b}}
  - {<<: *server, name: node18, zone: az3, domains: {rack: r2, power: feed-a}}
