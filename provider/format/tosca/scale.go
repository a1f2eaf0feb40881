package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

var (
	// countProperties give a count, and are in order of precedence. count is from the INDIGO dialect.
	countProperties = []string{"count", "default_instances", "min_instances"}
	scaleProperties = slices.Concat(countProperties, []string{"max_instances"})
)

// readScale reads how many instances a node asks for.
func (r *reader) readScale(n *node) {
	values, stated := n.capabilities[capabilityScalable], n.stated[capabilityScalable]
	count := cmp.Or(n.body.Get("count"), n.body.Get("instance_count"))
	if occurrences := n.body.Get("occurrences"); occurrences != nil || count != nil {
		values = properties{"default_instances": count}
		if ends := r.Items(occurrences, n.owner+": occurrences"); len(ends) == 2 {
			values["min_instances"], values["max_instances"] = ends[0], ends[1]
		} else if ends != nil {
			r.Add(occurrences.At, "%s: occurrences must be a list of two", n.owner)
		}
		stated = values
	}
	for name, value := range values {
		if !slices.Contains(scaleProperties, name) && name != "removal_list" && !isEmpty(value) {
			r.Add(value.At, "%s: scalable has no property %s: it has %s", n.owner, name, strings.Join(scaleProperties, ", "))
		}
	}
	n.count, n.hasCount = r.scale(values, stated, n, n.owner, n.at)
	isStated := func(name string) bool { return !isEmpty(r.evaluate(stated[name], n)) }
	n.statesCount = n.hasCount && (slices.ContainsFunc(countProperties, isStated) || n.count == 0 && isStated("max_instances"))
}

// scale works out a count from values, of which the template states some. A count that is only
// a type's default is brought within the stated bounds, and a stated one is held to those alone.
func (r *reader) scale(values, stated properties, self *node, owner string, at document.Position) (count int, counted bool) {
	numbers := map[string]int{}
	for _, name := range scaleProperties {
		if value := values[name]; value != nil && value.Text != "UNBOUNDED" {
			if n, given := r.number(value, self, owner+": "+name); given {
				numbers[name] = n
			}
		}
	}
	isStated := func(name string) bool {
		_, given := numbers[name]
		return given && stated[name] != nil
	}
	source := ""
	for _, name := range countProperties {
		_, given := numbers[name]
		if given && (source == "" || !isStated(source) && isStated(name) && name != "min_instances") {
			source = name
		}
	}
	least := numbers["min_instances"]
	most, hasMost := numbers["max_instances"]
	if source == "" {
		return 0, hasMost && most == 0
	}
	count = numbers[source]
	if count < least && isStated("min_instances") && !isStated(source) {
		source, count = "min_instances", least
	}
	if hasMost && count > most && isStated("max_instances") && !isStated(source) {
		source, count = "max_instances", most
	}
	binds := func(bound string) bool { return isStated(bound) == isStated(source) }
	switch {
	case hasMost && count > most && binds("max_instances"):
		r.Add(at, "%s: %d instances are above its max_instances of %d", owner, count, most)
	case count < least && binds("min_instances"):
		r.Add(at, "%s: %d instances are below its min_instances of %d", owner, count, least)
	}
	return count, true
}
