package spelling

import (
	"fmt"
	"strings"
)

// Some lists names for a message. Of more than most, it shows the first few and counts the rest.
func Some(names []string, few, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
