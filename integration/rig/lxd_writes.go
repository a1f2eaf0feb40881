//go:build linux

package rig

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
)

// Writes runs a function, and returns the requests other than GET that the daemon got meanwhile, from its own debug log.
func (d *LXD) Writes(run func()) []string {
	d.t.Helper()
	out, err := os.Create(filepath.Join(d.t.TempDir(), "events"))
	if err != nil {
		d.t.Fatal(err)
	}
	defer out.Close()
	monitor := d.Command("lxc", "monitor", "--type", "logging", "--format", "json")
	monitor.Env, monitor.Stdout = d.env(d.Dir), out
	if err := monitor.Start(); err != nil {
		d.t.Fatal(err)
	}
	defer func() { _, _ = monitor.Process.Kill(), monitor.Wait() }()
	// A request of our own at each end shows that the log has caught up.
	var log []byte
	mark := func(word string) {
		Eventually(d.t, "LXD logs a request", func() bool {
			d.LXC("query", "/1.0?"+word)
			log, _ = os.ReadFile(out.Name())
			return strings.Contains(string(log), word)
		})
	}
	mark("writes-begin")
	run()
	mark("writes-end")

	var writes []string
	for line := range strings.Lines(string(log)) {
		var event struct {
			Metadata struct {
				Context map[string]string `json:"context"`
			} `json:"metadata"`
		}
		_ = json.Unmarshal([]byte(line), &event) // the last line may be cut short
		if c := event.Metadata.Context; c["method"] != "" && c["method"] != "GET" {
			writes = append(writes, c["method"]+" "+c["url"])
		}
	}
	return writes
}
