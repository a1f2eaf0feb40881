package hosts

import (
	"strings"

	"github.com/google/shlex"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
)

var (
	sectionLine = lazy.Regexp(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childLine   = lazy.Regexp(`^([^:\]\s]+)\s*(?:#.*)?$`)
	// Ansible reads a value as a Python literal if it is one. These are the literals that can be a host, a user or a port.
	pythonScalar = lazy.Regexp(`^(?:"([^"]*)"|'([^']*)'|(\d+))\s*(?:#.*)?$`)

	// Ansible takes this comment for part of the value, which no host, user or port can then be.
	trailingComment = lazy.Regexp(`^([^"'#]*)\s#.*$`)

	iniSigns = lazy.Regexp(`(?m)\A(?:[ \t]*(?:[#;].*)?\r?\n)*[ \t]*\[[\w.-]+\][ \t\r]*\n[ \t\r\n]*[\w#;\[]|^\[[\w.-]+:(?:vars|children)\]|^[^\s#]+[ \t]+ansible_\w+=|^\[[\w.-]+\][ \t\r]*\n[\w.:\[\]-]+[ \t\r]*$`)
)

// IsINI reports whether a text that is no YAML mapping starts like an inventory in INI.
func IsINI(text []byte) bool { return iniSigns().Match(text[:min(len(text), 64<<10)]) }

// readINI stops at a bad section, since the lines below it cannot be understood.
func (inv *Inventory) readINI(name, text string) {
	at := document.Position{File: name}
	current, section := inv.groupByName[groupUngrouped], ""
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		at.Line++
		line = strings.TrimSpace(line)
		if inv.stopped() {
			return
		}
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		switch parts := sectionLine().FindStringSubmatch(line); {
		case parts != nil && (parts[2] == "" || parts[2] == "hosts" || parts[2] == "vars" || parts[2] == "children"):
			current, section = inv.group(parts[1], at), parts[2]
			current.declared = current.declared || section != "vars"
		case parts != nil || line[0] == '[' && line[len(line)-1] == ']':
			inv.mistakes.Add(at, "%.80q is not a section: write [GROUP], [GROUP:vars] or [GROUP:children], with no spaces", line)
			return
		case strings.HasPrefix(line, "```"):
			inv.mistakes.Add(at, "this is a Markdown fence: remove those lines")
			return
		case section == "vars":
			inv.readAssignment(trailingComment().ReplaceAllString(line, "$1"), current.own, at)
		case section == "children":
			inv.readChildLine(line, current, at)
		default:
			inv.readHostLine(line, current, at)
		}
	}
}

func (inv *Inventory) readChildLine(line string, parent *group, at document.Position) {
	if parts := childLine().FindStringSubmatch(line); parts != nil {
		inv.addChild(parent, inv.group(parts[1], at), at)
	} else {
		inv.mistakes.Add(at, "%.80q is not the name of a group", line)
	}
}

func (inv *Inventory) readHostLine(line string, g *group, at document.Position) {
	words := strings.Fields(line)
	if strings.ContainsAny(line, `"'\#`) {
		var err error
		words, err = shlex.Split(line)
		if err != nil || len(words) == 0 {
			inv.mistakes.Add(at, "a quote is left open, or the line ends in a backslash")
			return
		}
	}
	var vars variables
	if len(words) > 1 {
		vars = variables{}
	}
	for _, word := range words[1:] {
		if !inv.readAssignment(word, vars, at) {
			return
		}
	}
	inv.addHosts(g, words[0], vars, at)
}

// readAssignment does not quote a bad one, which may be part of a password.
func (inv *Inventory) readAssignment(text string, vars variables, at document.Position) bool {
	key, value, found := strings.Cut(text, "=")
	if !found {
		inv.mistakes.Add(at, "write a variable as NAME=VALUE: on a host's line with no spaces around the =, and with quotes around a value that has any")
		return false
	}
	value = strings.TrimSpace(value)
	if parts := pythonScalar().FindStringSubmatch(value); parts != nil {
		value = parts[1] + parts[2] + parts[3]
	}
	inv.setVariable(vars, strings.TrimSpace(key), document.NewString(value, at))
	return true
}
