package operations

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider"
)

// numbersAsText decodes JSON into a value as package runbook has them: numbers and truth values stay as they were written.
var numbersAsText = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, value *any) error {
	if !slices.Contains([]jsontext.Kind{'0', 't', 'f'}, d.PeekKind()) {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	*value = string(text)
	return err
}))

// mapTexts returns a copy of a value in which each text is replaced.
func mapTexts(value any, replace func(string) any) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = mapTexts(item, replace)
		}
		return items
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, item := range value {
			entries[key] = mapTexts(item, replace)
		}
		return entries
	}
	return nil
}

// encodeOutputs readies a job's outputs to be stored. The template must get each one that it uses.
func encodeOutputs(outputs map[string]any, used []string) (map[string]jsontext.Value, error) {
	for _, name := range used {
		if _, given := outputs[name]; !given {
			return nil, fmt.Errorf("it gave no output %s, which the template uses", name)
		}
	}
	encoded, size := map[string]jsontext.Value{}, 0
	for name, value := range outputs {
		text, err := json.Marshal(value, json.Deterministic(true))
		if err != nil || name != strings.ToValidUTF8(name, "") {
			return nil, fmt.Errorf("its output %q is not UTF-8 text", name)
		}
		encoded[name] = text
		size += len(name) + len(text)
	}
	if size > provider.MaxStepOutputs {
		return nil, fmt.Errorf("its outputs are over the limit of %d KiB", provider.MaxStepOutputs>>10)
	}
	return encoded, nil
}

// The end of a failed step's log is kept. More is read, so that an input which the cut would divide is still found.
const (
	maxRawLog   = 32 << 10
	maxLog      = 4 << 10
	maxLogLines = 20
	// minPrivate is the length below which an input is not looked for: 0 or no would be found in every line.
	minPrivate = 3
)

// redact replaces each input in a text with its name. It finds them as written, line by line, and in the common escapes.
func redact(text string, private map[string]string) string {
	names := map[string]string{}
	for value, name := range private {
		for _, part := range append(strings.Split(value, "\n"), value) {
			for _, form := range []string{
				part, escapeJSON(part), escapeURL(part), strings.Trim(strconv.QuoteToASCII(part), `"`), strings.ReplaceAll(part, "'", `'\''`),
			} {
				if form := strings.TrimSpace(form); len(form) >= minPrivate {
					names[form] = "[" + name + "]"
				}
			}
		}
	}
	// The replacer prefers the earlier of two that start at one place.
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, form, names[form])
	}
	return strings.ToValidUTF8(strings.NewReplacer(pairs...).Replace(text), "\uFFFD")
}

// endOfLog keeps the last lines of a log that has been redacted.
func endOfLog(log string) string {
	lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	log = strings.Join(lines[max(0, len(lines)-maxLogLines):], "\n")
	return strings.ToValidUTF8(log[max(0, len(log)-maxLog):], "")
}
