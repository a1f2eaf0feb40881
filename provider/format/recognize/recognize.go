// Package recognize names a file that was given to the wrong command, and the command that takes it.
package recognize

import (
	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/provider/format/ansible/hosts"
	"github.com/berth-project/berth/provider/format/netbox"
	"github.com/berth-project/berth/provider/format/sheet"
)

// Kind is a kind of file, as the sentence that says what to do with one. It is empty for any other.
type Kind string

const giveAsFleet = "; give it to berth machines add, or with --fleet"

// The kinds.
const (
	Table    Kind = "this is a fleet in CSV" + giveAsFleet
	NetBox   Kind = "this is a list of NetBox's devices" + giveAsFleet
	Fleet    Kind = "this is a list of machines" + giveAsFleet
	Workbook Kind = `this is a spreadsheet's own file; save it as "CSV UTF-8", and give that to berth machines add`
	Ansible  Kind = "this is an Ansible inventory, which says nothing of hardware; add its hosts with berth enlist --inventory FILE"
	Bundle   Kind = "this describes a deployment; give it to berth plan"
)

// File tells what a text is. documents are its own, or nil if it is not YAML or JSON.
func File(text []byte, documents []*document.Node) Kind {
	if len(documents) > 0 {
		if kind := structured(documents[0]); kind != "" || documents[0].Kind == document.Map {
			return kind
		}
	}
	switch t := sheet.Find("", text); {
	case table.IsWorkbook(text):
		return Workbook
	case t != nil && netbox.IsExport(t):
		return NetBox
	case t != nil:
		return Table
	case hosts.IsINI(text):
		return Ansible
	}
	return ""
}

func structured(root *document.Node) Kind {
	machines := root.Get("machines")
	switch {
	case root.Get("tosca_definitions_version") != nil:
		return Bundle
	case netbox.IsDevices(root):
		return NetBox
	case hosts.IsYAML(root):
		return Ansible
	case machines != nil && (machines.Kind == document.List || root.Get("model") != nil),
		len(root.Items) > 0 && root.Items[0].Get("system_id") != nil:
		return Fleet
	}
	// An inventory may have a group of either name.
	for _, key := range []string{"applications", "services"} {
		if n := root.Get(key); n != nil && len(n.Fields) > 0 && (n.Fields[0].Value.Get("charm") != nil || n.Fields[0].Value.Get("num_units") != nil) {
			return Bundle
		}
	}
	return ""
}
