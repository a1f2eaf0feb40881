package topology_test

import (
	"errors"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/deployer"
	"github.com/berth-project/berth/provider/topology"
)

func TestDetect(t *testing.T) {
	for text, want := range map[string]topology.Format{
		"applications: {a: {charm: a}}":              topology.Bundle,
		"services: {services: {charm: a}}":           topology.Bundle,
		"variables: {services: x}\napplications: {}": topology.Bundle,
		"[1, 2]":                       topology.Bundle,
		"tosca_definitions_version: x": topology.TOSCA,
		`{"topology_template": {}}`:    topology.TOSCA,
		"prod: {services: {a: {}}}":    topology.Deployer,
		"prod: {inherits: base}":       topology.Deployer,
		"services: {series: trusty, services: {a: {charm: a}}}": topology.Deployer,
		"include-config: other.yaml":                            topology.Deployer,
	} {
		documents, _ := document.Parse("f", []byte(text), new(document.Mistakes))
		if got := topology.Detect(documents[0]); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOptionsOfAnotherFormatAreRefused(t *testing.T) {
	const bundle, template, targets = "../../examples/ceph/bundle.yaml", "../../examples/tosca/shop.yaml", "../../examples/deployer/wiki.yaml"
	options := map[string]topology.Options{
		"input":   {Inputs: map[string]string{"a": "b"}},
		"target":  {Options: deployer.Options{Target: "a"}},
		"overlay": {Overlays: []string{bundle}},
	}
	for path, names := range map[string][]string{bundle: {"input", "target"}, template: {"target", "overlay"}, targets: {"input"}} {
		for _, name := range names {
			_, _, err := topology.Read(path, options[name])
			if refused, ok := errors.AsType[*topology.OptionError](err); !ok || refused.Option != name {
				t.Errorf("%s with %s: got %v", path, name, err)
			}
		}
	}
}
