#!/bin/sh
# In the guest: makes a stopped container called switch, which holds only busybox and Open vSwitch.
set -eu
cd "$(mktemp -d)"
(
	mkdir rootfs && cd rootfs
	mkdir -p bin sbin dev etc/openvswitch proc run sys tmp var/log
	ln -s ../run var/run
	set -- /usr/sbin/ovsdb-server /usr/sbin/ovs-vswitchd /usr/bin/ovsdb-tool /usr/bin/ovs-vsctl /usr/bin/ovs-dpctl
	ldd "$@" | grep -o '/[^ :]*' | sort -u | xargs cp -L --parents -t . /usr/share/openvswitch/vswitch.ovsschema
	cp /bin/busybox bin
	for program in sbin/init bin/sh bin/mkdir; do ln -s /bin/busybox "$program"; done
	echo '::once:/bin/mkdir -p /tmp/up' >etc/inittab
)
printf 'architecture: x86_64\ncreation_date: 1\n' >metadata.yaml
tar cf image.tar metadata.yaml rootfs

lxc storage create default dir
lxc image import image.tar --alias switch
lxc init --quiet switch switch --storage default </dev/null

# The lxd interface opens only the socket of LXD's snap, so Debian's LXD answers there too.
mkdir -p /var/snap/lxd/common/lxd
ln /var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket
