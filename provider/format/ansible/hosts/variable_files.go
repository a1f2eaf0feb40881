package hosts

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-project/berth/document"
)

// The folders of variables, beside an inventory.
const (
	groupVars = "group_vars"
	hostVars  = "host_vars"
)

// variableExtensions are in the order in which Ansible tries them. It reads only the first that it finds.
var variableExtensions = []string{"", ".yml", ".yaml", ".json"}

func (inv *Inventory) readVariableFiles(folder string) {
	read := inv.variableFolder(filepath.Join(folder, groupVars))
	for _, g := range inv.groups {
		if vars := read(g.name); g.filed == nil {
			g.filed = vars
		} else {
			maps.Copy(g.filed, vars)
		}
	}
	read = inv.variableFolder(filepath.Join(folder, hostVars))
	for _, h := range inv.hosts {
		h.addVariables(read(h.name))
	}
}

// variableFolder returns a function that reads the variables of one group or host, from its file or its folder of files.
func (inv *Inventory) variableFolder(folder string) func(name string) variables {
	entries, _ := os.ReadDir(folder) // most inventories have none
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	return func(name string) variables {
		found := slices.IndexFunc(variableExtensions, func(extension string) bool { return present[name+extension] })
		if found < 0 || inv.stopped() {
			return nil
		}
		vars := variables{}
		add := func(path string) { inv.readVariableFile(path, vars) }
		path := filepath.Join(folder, name+variableExtensions[found])
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			inv.walk(path, isVariableFile, add)
		} else {
			add(path)
		}
		return vars
	}
}

func isVariableFile(name string, isFolder bool) bool {
	extension := filepath.Ext(name)
	return extension == "" || !isFolder && slices.Contains(variableExtensions, extension)
}

func (inv *Inventory) readVariableFile(path string, vars variables) {
	text, ok := inv.readText(path)
	if !ok {
		return
	}
	if bytes.HasPrefix(text, []byte(vaultPrefix)) {
		inv.noticeAt(document.Position{File: path}, "it is encrypted, and is not read")
		return
	}
	documents, _ := document.Parse(path, text, &inv.mistakes)
	for _, root := range documents {
		maps.Copy(vars, inv.readVariables(root))
	}
}
