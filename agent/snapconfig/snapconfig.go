// Package snapconfig keeps the agent's settings and its snap's options in sync.
package snapconfig

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
)

// Snapctl runs snapctl, and returns its output.
type Snapctl func(ctx context.Context, args ...string) ([]byte, error)

// Snapd is the real snapctl. The snap's base has no link to it in /usr/bin.
func Snapd(ctx context.Context, args ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, "/usr/lib/snapd/snapctl", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot %s the snap's options: %w", args[0], err)
	}
	return out, nil
}

// Agent is the part of agent.Agent that options act on.
type Agent interface {
	Join(ctx context.Context, token api.Token, change func(*agent.Settings)) (string, error)
	Configure(change func(*agent.Settings)) error
}

// Apply is the configure hook: it gives the agent the snap's options, and joins if one is a token.
// snapd shows its error to the operator, and then keeps none of the new options.
func Apply(ctx context.Context, ctl Snapctl, a Agent) error {
	settings, text, err := read(ctx, ctl)
	if err != nil {
		return err
	}
	change := func(s *agent.Settings) {
		settings.Unknown = s.Unknown // no option stands for these
		*s = settings
	}
	if text == nil {
		return a.Configure(change)
	}
	token, err := api.ParseToken(*text)
	if err != nil {
		return err
	}
	// This takes effect only if the hook succeeds. A join cannot be undone, so it comes last.
	if _, err := ctl(ctx, "unset", "token"); err != nil {
		return err
	}
	_, err = a.Join(ctx, token, change)
	return err
}

// Record copies settings that a command has changed into the snap's options. Without it the
// next refresh, which runs the hook, would put the old ones back.
func Record(ctx context.Context, ctl Snapctl, settings agent.Settings) error {
	args := []string{"set", "-s"}
	for _, option := range [][2]string{{"name", settings.Name}, {"zone", settings.Zone}, {"tags", strings.Join(settings.Tags, ",")}} {
		key, value := option[0], option[1]
		if value == "" {
			args = append(args, key+"!") // snapctl's way to unset
		} else {
			args = append(args, key+"="+value)
		}
	}
	_, err := ctl(ctx, args...)
	return err
}

func read(ctx context.Context, ctl Snapctl) (settings agent.Settings, token *string, err error) {
	// The empty key stands for all options, misspelt ones too. snapctl refuses it as the only key.
	out, err := ctl(ctx, "get", "-d", "zone", "")
	if err != nil {
		return settings, nil, err
	}
	var answer, options map[string]jsontext.Value
	// The decoder's error could quote the token, so it is not shown.
	if json.Unmarshal(out, &answer) != nil || answer[""] != nil && json.Unmarshal(answer[""], &options) != nil {
		return settings, nil, errors.New("cannot understand the options that snapctl gave")
	}
	var mistakes []error
	for _, key := range slices.Sorted(maps.Keys(options)) {
		var err error
		switch value := options[key]; key {
		case "token":
			token = new(string)
			*token, err = scalarText(value)
		case "name":
			settings.Name, err = scalarText(value)
		case "zone":
			settings.Zone, err = scalarText(value)
		case "tags":
			settings.Tags, err = listOfTexts(value)
		default:
			err = errors.New("no such option: there are token, name, zone and tags")
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", key, err))
		}
	}
	return settings, token, errors.Join(mistakes...)
}

// scalarText gives a value as it was typed: snap set takes zone=1 for a number.
func scalarText(value jsontext.Value) (text string, err error) {
	switch value.Kind() {
	case '{', '[':
		return "", errors.New("give one value, not a list or a map")
	case '"':
		err = json.Unmarshal(value, &text)
		return strings.TrimSpace(text), err
	}
	return string(value), nil
}

// listOfTexts reads a list, in JSON or with commas.
func listOfTexts(value jsontext.Value) ([]string, error) {
	var items []jsontext.Value
	if json.Unmarshal(value, &items) != nil {
		items = []jsontext.Value{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, err := scalarText(item)
		if err != nil {
			return nil, errors.New("give words, separated by commas")
		}
		texts[i] = text
	}
	return inventory.SplitList(strings.Join(texts, ",")), nil
}
