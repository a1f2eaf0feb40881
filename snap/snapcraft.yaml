# snapcraft reads all of this. "make snap" reads all but build-base, adopt-info and parts.
name: berth-agent
title: berth agent
summary: Describes this machine to a berth server
description: |
  berth places Juju bundles on machines, across zones. Its agent reports this
  machine's CPUs, memory, disks and platform, and keeps LXD profiles in place.

  To join a server, with a token from "berth token":

      sudo snap connect berth-agent:hardware-observe
      sudo snap connect berth-agent:mount-observe
      sudo snap set berth-agent token=TOKEN zone=az1
license: Apache-2.0
grade: stable
confinement: strict
# The agent is static, and needs no file from a base.
base: bare
build-base: core24
adopt-info: agent

platforms:
  amd64:
  arm64:
  ppc64el:
  riscv64:
  s390x:

apps:
  berth-agent:
    command: bin/berth-agent
    plugs: &plugs
      - network
      - hardware-observe
      - kernel-module-observe
      - mount-observe
      - kvm
      - lxd
  daemon:
    command: bin/berth-agent run
    daemon: simple
    restart-condition: always
    restart-delay: 5s
    plugs: *plugs

hooks:
  # A join sends the machine's first report.
  configure:
    plugs: *plugs

parts:
  agent:
    plugin: nil
    source: .
    build-snaps: [go]
    build-packages: [git, make]
    override-build: |
      make build
      install -D bin/berth-agent "$CRAFT_PART_INSTALL/bin/berth-agent"
      craftctl set version="$(bin/berth-agent --version | cut -d' ' -f3)"
