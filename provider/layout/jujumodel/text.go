package jujumodel

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/berth-project/berth/provider"
)

// Text is a string's text, "" for null, and any other value as JSON.
func Text(kept jsontext.Value) string {
	var text string
	if len(kept) > 0 && json.Unmarshal(kept, &text) != nil {
		return string(kept)
	}
	return text
}

// Texts gives the entries of a mapping as Text, without the null ones. Any other value has none.
func Texts(kept jsontext.Value) map[string]string {
	texts := map[string]string{}
	for key, entry := range Decode[provider.Kept](kept) {
		if entry.Kind() != jsontext.KindNull {
			texts[key] = Text(entry)
		}
	}
	return texts
}

// IsInclude reports whether an option's value still names a file for a bundle to include, as it does if that was missing.
func IsInclude(value string) bool {
	return strings.HasPrefix(value, "include-file://") || strings.HasPrefix(value, "include-base64://")
}
