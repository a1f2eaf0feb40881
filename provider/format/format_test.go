package format_test

import (
	"errors"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/format/deployer"
)

func TestDetect(t *testing.T) {
	for text, want := range map[string]format.Format{
		"applications: {a: {charm: a}}":              format.Bundle,
		"services: {services: {charm: a}}":           format.Bundle,
		"variables: {services: x}\napplications: {}": format.Bundle,
		"[1, 2]":                       format.Bundle,
		"tosca_definitions_version: x": format.TOSCA,
		`{"topology_template": {}}`:    format.TOSCA,
		"prod: {services: {a: {}}}":    format.JujuDeployer,
		"prod: {inherits: base}":       format.JujuDeployer,
		"services: {series: trusty, services: {a: {charm: a}}}": format.JujuDeployer,
		"include-config: other.yaml":                            format.JujuDeployer,
	} {
		documents, _ := document.Parse("f", []byte(text), new(document.Mistakes))
		if got := format.Detect(documents[0]); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOptionsOfAnotherFormatAreRefused(t *testing.T) {
	const bundle = "../../examples/ceph/bundle.yaml"
	const template = "../../examples/tosca/shop.yaml"
	const targets = "../../examples/deployer/wiki.yaml"
	options := map[string]format.Options{
		"input":   {Inputs: map[string]string{"a": "b"}},
		"target":  {Options: deployer.Options{Target: "a"}},
		"overlay": {Overlays: []string{bundle}},
	}
	for path, names := range map[string][]string{bundle: {"input", "target"}, template: {"target", "overlay"}, targets: {"input"}} {
		for _, name := range names {
			_, _, err := format.Read(path, options[name])
			if refused, ok := errors.AsType[*format.OptionError](err); !ok || refused.Option != name {
				t.Errorf("%s with %s: got %v", path, name, err)
			}
		}
	}
}
