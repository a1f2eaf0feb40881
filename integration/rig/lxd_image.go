//go:build linux

package rig

import (
	"archive/tar"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// LXDImage is the alias of an image that holds little but busybox, since no image server is in reach.
const LXDImage = "busybox"

// image writes LXDImage's tarball and returns its path.
func (h *LXDHost) image() string {
	h.t.Helper()
	path, pathErr := exec.LookPath("busybox")
	busybox, readErr := os.ReadFile(path)
	arch, archErr := exec.Command("uname", "-m").Output()

	var tarball bytes.Buffer
	w := tar.NewWriter(&tarball)
	err := cmp.Or(pathErr, readErr, archErr)
	add := func(header tar.Header, content string) {
		header.Mode, header.Size = 0o755, int64(len(content))
		headerErr := w.WriteHeader(&header)
		_, writeErr := w.Write([]byte(content))
		err = cmp.Or(err, headerErr, writeErr)
	}
	add(tar.Header{Name: "metadata.yaml"}, "creation_date: 1\narchitecture: "+string(arch))
	for dir := range strings.FieldsSeq(". bin sbin etc dev proc sys tmp run root") {
		add(tar.Header{Name: filepath.Join("rootfs", dir) + "/", Typeflag: tar.TypeDir}, "")
	}
	add(tar.Header{Name: "rootfs/bin/busybox"}, string(busybox))
	for link := range strings.FieldsSeq("sbin/init bin/sh bin/cat bin/ls bin/ip bin/test bin/udhcpc") {
		add(tar.Header{Name: "rootfs/" + link, Typeflag: tar.TypeSymlink, Linkname: "/bin/busybox"}, "")
	}
	add(tar.Header{Name: "rootfs/etc/inittab"}, "::once:/bin/udhcpc -q -n -T 1 -t 20 -s /etc/lease\n")
	add(tar.Header{Name: "rootfs/etc/lease"}, "#!/bin/sh\nip link set eth0 up\n[ $1 != bound ] || ip address add $ip/24 dev eth0\n")

	path = filepath.Join(h.dir, "image.tar")
	if err = cmp.Or(err, w.Close(), os.WriteFile(path, tarball.Bytes(), 0o600)); err != nil {
		h.t.Fatalf("cannot make an image: %v", err)
	}
	return path
}
