package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/source/manual/builds"
	"github.com/berth-project/berth/provider/source/manual/install"
)

const (
	downloadProtocol = "http/1.1"
	downloadTimeout  = 5 * time.Minute
	maxDownloads     = 64
	maxRequestBytes  = 8 << 10
)

// downloads serves the agent's binary to machines that have none yet. The binary is public, so clients are not authenticated.
type downloads struct {
	finder  *builds.Finder
	byPath  map[string]*builds.File
	digests map[inventory.Arch]string
	slots   *semaphore.Weighted
}

func newDownloads(path string) (*downloads, error) {
	finder, err := builds.At(path)
	if err != nil {
		return nil, err
	}
	d := &downloads{finder, map[string]*builds.File{}, map[inventory.Arch]string{}, semaphore.NewWeighted(maxDownloads)}
	for arch, file := range finder.Binaries() {
		d.byPath[install.DownloadPath+file.SHA256] = file
		d.digests[arch] = file.SHA256
	}
	return d, nil
}

// serve answers one HTTP request.
func (d *downloads) serve(ctx context.Context, conn *tls.Conn) {
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })
	defer stop()
	_ = conn.SetDeadline(time.Now().Add(api.Timeout)) // a closed connection fails the read
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, maxRequestBytes)))
	if err != nil {
		return
	}
	reply := http.Response{StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Close: true}
	switch file := d.byPath[request.URL.Path]; {
	case file == nil || request.Method != http.MethodGet:
		reply.StatusCode = http.StatusNotFound
	case !d.slots.TryAcquire(1):
		reply.StatusCode = http.StatusServiceUnavailable
	default:
		defer d.slots.Release(1)
		body := file.Reader()
		reply.Body = io.NopCloser(body)
		reply.ContentLength = body.Size()
	}
	_ = conn.SetDeadline(time.Now().Add(downloadTimeout))
	_ = reply.Write(conn) // the client verifies the checksum
}

func (d *downloads) close() {
	if d != nil {
		d.finder.Close()
	}
}
