package terraform

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/berth-project/berth/provider/store/storetest"
)

//go:generate go test -run TestReferenceIsCurrent -update

var update = flag.Bool("update", false, "write the reference pages")

const (
	referenceFolder = "../docs/reference/terraform"
	generated       = "<!-- Made from the provider's schema by go generate ./terraform. -->\n"
)

// typeName writes a type as HCL does.
func typeName(t tftypes.Type) string {
	switch t := t.(type) {
	case tftypes.List:
		return "list(" + typeName(t.ElementType) + ")"
	case tftypes.Set:
		return "set(" + typeName(t.ElementType) + ")"
	case tftypes.Map:
		return "map(" + typeName(t.ElementType) + ")"
	case tftypes.Object:
		return "object"
	}
	return strings.ToLower(strings.TrimPrefix(t.String(), "tftypes."))
}

// writeTable writes some attributes under a heading, and then each one that has attributes of its own.
func writeTable(t *testing.T, page *strings.Builder, heading, parent string, attributes []*tfprotov6.SchemaAttribute) {
	if len(attributes) == 0 {
		return
	}
	fmt.Fprintf(page, "\n%s\n\n| Name | Type | Meaning |\n| --- | --- | --- |\n", heading)
	for _, a := range attributes {
		kind := typeName(a.ValueType())
		if a.Required {
			kind += ", required"
		}
		if a.Sensitive {
			kind += ", sensitive"
		}
		if a.Description == "" {
			t.Errorf("%s%s has no description", parent, a.Name)
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", a.Name, kind, strings.ReplaceAll(a.Description, "|", `\|`))
	}
	for _, a := range attributes {
		if a.NestedType != nil {
			writeTable(t, page, "### "+parent+a.Name, parent+a.Name+".", a.NestedType.Attributes)
		}
	}
}

func referencePage(t *testing.T, title string, block *tfprotov6.SchemaBlock) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n%s\n%s\n", title, generated, block.Description)
	where := func(isOutput bool) []*tfprotov6.SchemaAttribute {
		return slices.DeleteFunc(slices.Clone(block.Attributes), func(a *tfprotov6.SchemaAttribute) bool { return isOutput == (a.Required || a.Optional) })
	}
	writeTable(t, &page, "## Arguments", "", where(false))
	for _, nested := range block.BlockTypes {
		writeTable(t, &page, "### The block "+nested.TypeName, nested.TypeName+".", nested.Block.Attributes)
	}
	writeTable(t, &page, "## Outputs", "", where(true))
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	schemas := newSite(t, 0).start("a").schemas
	pages := map[string]string{}
	index := referencePage(t, "Provider berth", schemas.Provider.Block) + "\n## Resources and data sources\n\n"
	add := func(kind string, byName map[string]*tfprotov6.Schema) {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			file := kind + "-" + strings.TrimPrefix(name, "berth_") + ".md"
			pages[file] = referencePage(t, fmt.Sprintf("%s %q", kind, name), byName[name].Block)
			index += fmt.Sprintf("- [`%s %q`](%s)\n", kind, name, file)
		}
	}
	add("resource", schemas.ResourceSchemas)
	add("data", schemas.DataSourceSchemas)
	pages["provider.md"] = index

	for name, want := range pages {
		path := filepath.Join(referenceFolder, name)
		have, _ := os.ReadFile(path) // a missing page differs too
		if *update {
			storetest.Check(t, os.WriteFile(path, []byte(want), 0o600))
		} else if changed := diff.Diff(path, have, "the schema", []byte(want)); changed != nil {
			t.Errorf("run go generate ./terraform:\n%s", changed)
		}
	}
}
