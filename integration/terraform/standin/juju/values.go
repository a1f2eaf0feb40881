package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/integration/terraform/standin/world"
)

var (
	keepState           = stringplanmodifier.UseStateForUnknown()
	replace             = stringplanmodifier.RequiresReplace()
	replaceIfConfigured = stringplanmodifier.RequiresReplaceIfConfigured()
	replaceIfOther      = stringplanmodifier.RequiresReplaceIf(func(_ context.Context, request planmodifier.StringRequest, response *stringplanmodifier.RequiresReplaceIfFuncResponse) {
		response.RequiresReplace = !request.ConfigValue.IsNull() && !request.StateValue.IsNull() && !sameConstraints(request.StateValue.ValueString(), request.ConfigValue.ValueString())
	}, "", "")

	isBase = matches(`^[a-z]+@[0-9.]+(/[a-z]+)?$`)

	idAttribute    = schema.StringAttribute{Computed: true, PlanModifiers: modifiers(keepState)}
	modelAttribute = schema.StringAttribute{Required: true, PlanModifiers: modifiers(replace), Validators: validators(matches(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`))}
	textMap        = schema.MapAttribute{Optional: true, ElementType: types.StringType}
)

func modifiers(list ...planmodifier.String) []planmodifier.String { return list }
func validators(list ...validator.String) []validator.String      { return list }

func matches(pattern string) validator.String {
	return stringvalidator.RegexMatches(regexp.MustCompile(pattern), "")
}

func siblings(names ...string) (paths []path.Expression) {
	for _, name := range names {
		paths = append(paths, path.MatchRelative().AtParent().AtName(name))
	}
	return paths
}

// splitID checks an id's model and its number of parts, and returns the other parts.
func splitID(w *world.World, id types.String, parts int) ([]string, error) {
	split := strings.Split(id.ValueString(), ":")
	if len(split) != parts || split[0] != w.UUID {
		return nil, fmt.Errorf("malformed ID %s", id)
	}
	return split[1:], nil
}

func textOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func setOf(texts []string) types.Set {
	var values []attr.Value
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		values = append(values, types.StringValue(text))
	}
	return types.SetValueMust(types.StringType, values)
}

func textsOf(set types.Set) (texts []string) {
	for _, v := range set.Elements() {
		text, _ := v.(types.String)
		texts = append(texts, text.ValueString())
	}
	return texts
}

var constraintKeys = strings.Fields("arch container cores cpu-power mem root-disk root-disk-source tags instance-role instance-type spaces virt-type zones allocate-public-ip image-id")

// parseConstraints refuses the keys that Juju does not know, and writes sizes in MiB, as Juju does.
func parseConstraints(text string) (map[string]string, error) {
	terms := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		key, value, isTerm := strings.Cut(word, "=")
		key = strings.Replace(key, "cpu-cores", "cores", 1)
		if _, twice := terms[key]; !isTerm || twice || !slices.Contains(constraintKeys, key) {
			return nil, fmt.Errorf("bad constraint %q", word)
		}
		if (key == "mem" || key == "root-disk") && value != "" {
			number, err := strconv.ParseFloat(strings.TrimRight(value, "MGTP"), 64)
			if err != nil {
				return nil, err
			}
			value = fmt.Sprintf("%.0fM", math.Ceil(number*math.Pow(1024, float64(max(0, strings.IndexByte("MGTP", value[len(value)-1]))))))
		}
		terms[key] = value
	}
	return terms, nil
}

func canonicalConstraints(text string) (string, error) {
	terms, err := parseConstraints(text)
	var words []string
	for _, key := range constraintKeys {
		if value, set := terms[key]; set {
			words = append(words, key+"="+value)
		}
	}
	return strings.Join(words, " "), err
}

// sameConstraints ignores an arch that only one side has, since Juju adds one.
func sameConstraints(a, b string) bool {
	first, _ := parseConstraints(a)
	second, _ := parseConstraints(b)
	if first["arch"] == "" || second["arch"] == "" {
		delete(first, "arch")
		delete(second, "arch")
	}
	return maps.Equal(first, second)
}

// readConstraints keeps Terraform's spelling if Juju's means the same, as semantic equality does.
func readConstraints(known, actual types.String) types.String {
	if !known.IsNull() && !known.IsUnknown() && !actual.IsNull() && sameConstraints(known.ValueString(), actual.ValueString()) {
		return known
	}
	return actual
}
