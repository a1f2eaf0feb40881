#!/bin/sh
# disk.sh CACHE OUT makes, in OUT, a Debian guest's disk, kernel, initrd and SSH key, and stand-ins for
# the snaps that would come from the store. The guest's files are kept in CACHE for the next run.
set -eu
out=$2
packages=systemd,systemd-sysv,udev,kmod,dbus,dbus-user-session,apparmor,snapd,linux-image-amd64
packages=$packages,lxd,lxd-client,lxcfs,uidmap,busybox-static,iproute2,openssh-server,openvswitch-switch
root=$1/$(echo "$packages" | sha256sum | cut -c1-12)

if [ ! -d "$root" ]; then
	mkdir -p "$1"
	partial=$(mktemp -d "$root.XXXXXX")
	debootstrap --variant=minbase --include="$packages" bookworm "$partial" "${BERTH_DEBIAN_MIRROR:-http://deb.debian.org/debian}"
	rm -f "$partial"/var/cache/apt/archives/*.deb
	chmod 755 "$partial"
	mv "$partial" "$root"
fi

echo node1 >"$root/etc/hostname"
echo '/dev/vda / ext4 defaults 0 0' >"$root/etc/fstab"
printf '[Match]\nName=en*\n[Network]\nAddress=10.0.2.15/24\n' >"$root/etc/systemd/network/guest.network"
systemctl --quiet --root "$root" enable systemd-networkd
# Open vSwitch is there for the container. On the host it would load the module, which is the profile's job.
systemctl --quiet --root "$root" mask openvswitch-switch ovsdb-server ovs-vswitchd ovs-record-hostname systemd-networkd-wait-online
ssh-keygen -q -t ed25519 -N '' -f "$out/key"
install -D -m 600 "$out/key.pub" "$root/root/.ssh/authorized_keys"
echo "node1 $(cat "$root/etc/ssh/ssh_host_ed25519_key.pub")" >"$out/known_hosts"

mke2fs -q -t ext4 -d "$root" "$out/root.img" 4G
truncate -s 1G "$out/spare.img"
cp -L "$root/vmlinuz" "$root/initrd.img" "$root/bin/busybox" "$out"

# stand_in NAME METADATA packs the folder NAME.
stand_in() {
	mkdir -p "$1/meta"
	printf 'name: %s\nversion: "2.57"\n%b\n' "$1" "$2" >"$1/meta/snap.yaml"
	snap pack --compression lzo --filename "$1.snap" "$1"
}
cd "$out"
umask 022
mkdir -p snapd/usr/bin snapd/usr/lib snapd/etc/apparmor.d
cp "$root/usr/bin/snap" snapd/usr/bin
cp -a "$root/usr/lib/snapd" snapd/usr/lib
cp "$root/etc/apparmor.d/usr.lib.snapd.snap-confine.real" snapd/etc/apparmor.d
stand_in snapd 'type: snapd'
for folder in boot dev etc home lib/firmware lib/modules media mnt proc root run snap sys tmp \
	usr/lib/snapd usr/src var/lib/snapd var/log var/snap var/tmp; do
	mkdir -p "bare/$folder"
done
stand_in bare 'type: base'
stand_in lxd 'base: bare\nslots: {lxd: {interface: lxd}}'
