package probe

import (
	"strings"

	"github.com/berth-project/berth/inventory"
)

// serial returns the machine's serial number. Only root may read DMI's, so a failure leaves no warning.
func serial(r *reader, platform inventory.Platform) string {
	quiet := r.optional()
	candidates := []string{quiet.text("sys/class/dmi/id/product_serial"), quiet.text("sys/class/dmi/id/board_serial")}
	// A guest sees these too, but they are its host's.
	if platform == inventory.Metal || platform == inventory.LPAR {
		tree := deviceTree(quiet)
		candidates = append(candidates,
			quiet.text(tree+"/serial-number", tree+"/system-id"),
			strings.TrimLeft(field(quiet.text("proc/sysinfo"), "Sequence Code", ":"), "0"))
	}
	for _, text := range candidates {
		if !isPlaceholder(text) {
			return r.validName("the serial number", text)
		}
	}
	return ""
}

// isPlaceholder is true of what firmware says when its maker filled in no serial number.
func isPlaceholder(serial string) bool {
	serial = strings.ToLower(serial)
	switch serial {
	case "none", "n/a", "na", "unknown", "empty", "invalid", "123456789", "0123456789", "1234567890":
		return true
	}
	return strings.Trim(serial, "0fx.- ") == "" || containsAny(serial, "o.e.m", "serial", "default", "not ")
}
