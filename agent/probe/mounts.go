package probe

import (
	"slices"
	"strings"
)

// mount is a line of the mount table. Only mountinfo gives number and subtree.
type mount struct {
	number  string // the device's major:minor
	subtree string // the folder of the file system that is mounted
	point   string
	fsType  string
	source  string
	options []string
}

// mountTable is in the order of mounting, and nil when unknown.
type mountTable []mount

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func readMounts(r *reader) mountTable {
	var table mountTable
	add := func(number, subtree, point, fsType, source, options string) {
		table = append(table, mount{
			number, mountEscapes.Replace(subtree), mountEscapes.Replace(point),
			fsType, mountEscapes.Replace(source), strings.Split(options, ","),
		})
	}
	for line := range strings.Lines(r.text("proc/self/mountinfo")) {
		left, right, _ := strings.Cut(strings.TrimSpace(line), " - ")
		// The source may be empty, so the fields are split at single spaces.
		where, what := strings.Split(left, " "), strings.Split(right, " ")
		if len(where) >= 5 && len(what) >= 3 {
			add(where[2], where[3], where[4], what[0], what[1], what[2])
		}
	}
	if table != nil {
		return table
	}
	for line := range strings.Lines(r.text("proc/self/mounts", "proc/mounts")) {
		if f := strings.Fields(line); len(f) >= 4 {
			add("", "", f[1], f[2], f[0], f[3])
		}
	}
	return table
}

// at returns what is mounted uppermost at a path, or the zero mount.
func (t mountTable) at(point string) mount {
	for _, m := range slices.Backward(t) {
		if m.point == point {
			return m
		}
	}
	return mount{}
}

// lxcfs reports whether lxcfs rewrites the file to show a container's limits.
func (t mountTable) lxcfs(file string) bool { return t.at(file).fsType == "fuse.lxcfs" }
