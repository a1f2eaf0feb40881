//go:build linux

package rig

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// LXDImage is the alias of an image that holds little but busybox, since no image server is in reach.
const LXDImage = "busybox"

// importImage gives the daemon LXDImage. It does not use lxc image import, which can hang for good: that subscribes to
// events only once the import has begun, and LXD 5.0 accepts a subscription some time before it acts on it.
func (d *LXD) importImage() {
	d.t.Helper()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: time.Minute}
	tarball := d.image()
	answer, err := client.Post("http://lxd/1.0/images", "application/octet-stream", bytes.NewReader(tarball))
	if err != nil {
		d.t.Fatalf("cannot import an image: %v", err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusAccepted {
		d.t.Fatalf("cannot import an image: %s", answer.Status)
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(tarball))
	Eventually(d.t, "LXD has the image", func() bool { return d.client("lxc", "image", "alias", "create", LXDImage, fingerprint).Run() == nil })
}

// image returns LXDImage's tarball.
func (h *LXDHost) image() []byte {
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

	if err = cmp.Or(err, w.Close()); err != nil {
		h.t.Fatalf("cannot make an image: %v", err)
	}
	return tarball.Bytes()
}
