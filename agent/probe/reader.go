package probe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth-project/berth/inventory"
)

const (
	kib uint64 = 1 << 10
	mib uint64 = 1 << 20
	gib uint64 = 1 << 30

	// maxFileSize is far above the cpuinfo or mount table of the largest machines.
	maxFileSize = 32 << 20
	maxWarnings = 20
)

// reader reads a machine's files. An absent file is ordinary and reads as
// empty. Any other failure reads as empty too, but leaves a warning.
type reader struct {
	root     fs.FS
	snap     string
	warnings []string
	failures int
	cpuinfo  string // kept by firstCPU
}

func (r *reader) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if inventory.Validate([]inventory.Machine{{Name: "probed", Warnings: []string{text}}}) != nil {
		text = fmt.Sprintf("%.300q", text) // it quotes a file, or a file's name
	}
	if len(r.warnings) == maxWarnings {
		text = "further warnings are left out"
	}
	if len(r.warnings) <= maxWarnings && !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// trackFailures returns a function that tells whether a read has failed since the
// call, so that a figure made of many reads can be dropped whole.
func (r *reader) trackFailures() (failed func() bool) {
	before := r.failures
	return func() bool { return r.failures > before }
}

// optional returns a reader whose failures leave no warning, for files that fail on healthy machines.
func (r *reader) optional() *reader { return &reader{root: r.root} }

// check records a failure to read name, and reports whether the read succeeded.
func (r *reader) check(name string, err error) bool {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return err == nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	hint := ""
	plug := snapPlug(name)
	if r.snap != "" && plug != "" && errors.Is(err, fs.ErrPermission) {
		hint = fmt.Sprintf(" (try: snap connect %s:%s)", r.snap, plug)
	}
	r.failures++
	// One missing plug fails many reads, so each plug is suggested once.
	if hint == "" || !slices.ContainsFunc(r.warnings, func(w string) bool { return strings.HasSuffix(w, hint) }) {
		r.warn("cannot read /%s: %v%s", name, err, hint)
	}
	return false
}

// snapPlug names the interface that lets a strict snap read a file, if an ordinary one does.
func snapPlug(name string) string {
	switch {
	case name == kvmDevice:
		return "kvm"
	case strings.HasPrefix(name, "sys/module"):
		return "kernel-module-observe"
	case strings.HasPrefix(name, "proc/") && strings.Contains(name, "/mount"):
		return "mount-observe"
	case strings.HasPrefix(name, "sys/fs/cgroup"):
		return ""
	case containsAny(name, "sys/", "proc/", "run/udev/", "run/systemd/"):
		return "hardware-observe"
	}
	return ""
}

// head returns a file's first n bytes at most.
func (r *reader) head(name string, n int64) []byte {
	file, err := r.root.Open(name)
	if !r.check(name, err) {
		return nil
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, n))
	if !r.check(name, err) {
		return nil
	}
	return data
}

func (r *reader) bytes(name string) []byte {
	data := r.head(name, maxFileSize+1)
	if len(data) > maxFileSize {
		r.check(name, fmt.Errorf("it is over the limit of %d MiB", maxFileSize>>20))
		return nil
	}
	return data
}

// text returns the first of the files that has any. Some kernels, and every device tree, end text with NUL.
func (r *reader) text(names ...string) string {
	for _, name := range names {
		if text := strings.Trim(string(r.bytes(name)), " \t\r\n\x00"); text != "" {
			return text
		}
	}
	return ""
}

// number reads a file that holds one number; base is as for strconv.ParseUint.
func (r *reader) number(name string, base int) (n uint64, ok bool) {
	text := r.text(name)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return 0, r.check(name, fmt.Errorf("%.40q is not a number", text))
	}
	return n, true
}

// list returns the names in a folder, sorted.
func (r *reader) list(dir string) []string {
	entries, err := fs.ReadDir(r.root, dir)
	if !r.check(dir, err) {
		return nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func (r *reader) exists(name string) bool {
	_, err := fs.Lstat(r.root, name)
	return r.check(name, err)
}

// link returns the target of a symbolic link, or "" for anything else.
func (r *reader) link(name string) string {
	target, _ := fs.ReadLink(r.root, name)
	return target
}

// field returns the value on the first line of text that reads key, separator, value.
func field(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, separator); ok && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
