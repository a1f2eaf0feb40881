#!/bin/sh
# In the container: makes a bridge, and prints the kernel's datapaths.
set -eu
mkdir -p /run/openvswitch
ovsdb-tool create /tmp/conf.db /usr/share/openvswitch/vswitch.ovsschema
ovsdb-server /tmp/conf.db --remote=punix:/run/openvswitch/db.sock --detach
ovs-vsctl --no-wait init
ovs-vswitchd --detach
ovs-vsctl --timeout=120 add-br br-test
ovs-dpctl show
