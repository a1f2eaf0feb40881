package tosca_test

import (
	"strings"
	"testing"
)

const (
	header2 = "tosca_definitions_version: tosca_2_0\n"
	simple  = "imports: [profile: 'org.oasis-open.simple:2.0']"
)

func service(top, inputs, nodes string) string {
	return header2 + top + "\nservice_template: {inputs: {" + inputs + "}, node_templates: {" + nodes + "}}"
}

func TestVersion2(t *testing.T) {
	const own = "relationship_types: {HostedOn: {}}\nnode_types: {Compute: {capabilities: {host: {}}}, Box: {}, WebServer: {}, " +
		"App: {requirements: [runs-on: {relationship: HostedOn}]}, Needy: {requirements: [host: {count_range: [1, 1]}]}}"
	const pair = "s: {type: Compute, count: 2}, "
	for _, c := range [][3]string{
		{simple, "s: {type: Compute, count: {$sum: [{$get_input: n}, {$length: [[a, b]]}, {$difference: [1, 1]}]}}", "s-0() s-1() s-2() s/0@s-0 s/1@s-1 s/2@s-2"},
		{simple, "s: {type: Compute, count: {$difference: [1, 2]}}", `!"-1" is not a whole number`},
		{simple, "s: {type: Compute, count: {$mine: [1]}}", "!cannot work out $mine"},
		{simple, server("s", "host", "num-cpus: 3, mem-size: {$concat: [{$get_property: [SELF, CAPABILITY, host, num-cpus]}, ' GiB']}"), "s(cores=3 mem=3G) s/0@s"},
		{"imports: [{profile: 'org.oasis-open.simple:2.0', namespace: std}]", "s: {type: 'std:Compute'}, " + hosted("d", "'std:DBMS'", "s"), "s() d/0@s"},
		{"imports: [{url: site.yaml, namespace: site}]", "s: {type: 'site:Big'}, t: {type: 'site:base:Compute'}", "s(cores=8) t() s/0@s t/0@t"},
		{"imports: [profile: 'org.none:1']", "s: {type: Compute}", "!--tosca-profiles"},
		{own, "s: {type: Compute}, a: {type: App, requirements: [runs-on: s]}, b: {type: App}", "s() a/0@s"},
		{own, "a: {type: Needy}, b: {type: App, requirements: [runs-on: {optional: true}]}", "a-host() a/0@a-host"},
		{own, "s: {type: Box, properties: {num_cpus: 2}}, w: {type: WebServer}, " + hosted("a", "App", "w"), "s(cores=2) w-host() a/0@w-host s/0@s w/0@w-host"},
		{simple, pair + hosted("a", "DBMS", "{node: [s, 1]}") + hosted("b", "DBMS", "[s, $node_index]"), "s-0() s-1() a/0@s-1 b/0@s-0 b/1@s-1"},
		{simple, pair + hosted("a", "DBMS", "{node: s, count: 2}"), "!an instance has one host"},
		{simple, server("s", "host", "num_cpus: 3") + hosted("a", "DBMS", "{node: s, allocation: {num_cpus: 2, mem_size: 1 GiB}}") + hosted("b", "DBMS", "{node: s, allocation: {num_cpus: 2}}"),
			"s(cores=4 mem=1G) a/0@s b/0@s"},
	} {
		checkFiles(t, c[2], nil, "t.yaml", service(c[0], "n: {type: integer, default: 1}", c[1]),
			"site.yaml", header2+"imports: [{profile: 'org.base:1', namespace: base}]\n"+
				"node_types: {Big: {derived_from: 'base:Compute', properties: {num_cpus: {default: 8}}}}",
			"base.yaml", header2+"profile: org.base:1\nimports: [{url: site.yaml, namespace: back}]\nnode_types: {Compute: {}}")
	}
}

func TestConditions(t *testing.T) {
	const refused = "!cannot choose a machine by this condition"
	properties := strings.NewReplacer("CPUS", "{$get_property: [SELF, CAPABILITY, num-cpus]}", "ARCH", "{$get_property: [SELF, TARGET, CAPABILITY, os, architecture]}")
	for condition, want := range map[string]string{
		"$and: [$greater_or_equal: [CPUS, 2], $less_than: [CPUS, 9]]": "cores=2 max-cores=8",
		"$less_than: [4, CPUS]":                                           "cores=5",
		"$not: [$greater_than: [CPUS, 4]]":                                "max-cores=4",
		"$in_range: [CPUS, [2, 4]]":                                       "cores=2 max-cores=4",
		"$or: [$equal: [ARCH, x86_64], $valid_values: [ARCH, [aarch64]]]": "arch-in=amd64,arm64",
		"$or: [$equal: [ARCH, x86_64], $equal: [CPUS, 2]]":                refused,
		"$or: [$and: [$equal: [CPUS, 1], $equal: [CPUS, 2]], $and: []]":   refused,
		"$not: [$in_range: [CPUS, [2, 4]]]":                               refused,
		"$mine: [CPUS]":                                                   refused,
		"$equal: [1, 1]":                                                  "!must compare a property of SELF",
		"$equal: [{$get_property: [SELF, TARGET, flavor]}, big]":          "!cannot choose a machine by flavor",
	} {
		if !strings.HasPrefix(want, "!") {
			want = "d-host(" + want + ") d/0@d-host"
		}
		checkFiles(t, want, nil, "t.yaml", service(simple, "", hosted("d", "DBMS", "{node_filter: {"+properties.Replace(condition)+"}}")))
	}
}

func TestValidation(t *testing.T) {
	const types = simple + "\ndata_types: {Few: {derived_from: integer, validation: {$less_than: [$value, 20]}}}"
	const accepted, refused = "s(cores=10) s/0@s", "!is against its validation"
	for validation, want := range map[string]string{
		"$greater_than: [$value, 9]": accepted, "$greater_than: [9, $value]": refused, "$valid_values: [$value, [2, 4]]": refused,
		"$and: [$in_range: [$value, [2, 16]], $not: [$equal: [$value, 10]]]": refused, "$or: [$equal: [$value, 1], $matches: [$value, '^1']]": accepted,
		"$xor: [$has_prefix: [$value, '1'], $has_suffix: [$value, '0']]": refused, "$equal: [$length: [$value], 2]": accepted, "$mine: [$value]": accepted,
	} {
		text := service(types, "n: {type: Few, validation: {"+validation+"}}", server("s", "host", "num_cpus: {$get_input: n}"))
		checkFiles(t, want, map[string]string{"n": "10"}, "t.yaml", text)
	}
	checkFiles(t, refused, map[string]string{"n": "20"}, "t.yaml", service(types, "n: {type: Few}", server("s", "host", "num_cpus: {$get_input: n}")))
}
