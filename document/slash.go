package document

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML 1.2 allows \/ between double quotes, as JSON does, but the parser knows only the long way to write that.
const (
	escapedSlash = `\/`
	longSlash    = `\U0000002F`
)

// decodeYAML parses a text's documents.
func decodeYAML(text []byte) ([]*yaml.Node, error) {
	if !bytes.Contains(text, []byte(escapedSlash)) || bytes.Contains(text, []byte(longSlash)) {
		return decodeDocuments(text)
	}
	roots, err := decodeDocuments([]byte(strings.NewReplacer(`\\`, `\\`, escapedSlash, longSlash).Replace(string(text))))
	restoreSlashes(roots)
	return roots, err
}

// restoreSlashes undoes the replacement outside double quotes, where a backslash escapes nothing.
func restoreSlashes(nodes []*yaml.Node) {
	for _, n := range nodes {
		if n.Style&yaml.DoubleQuotedStyle == 0 {
			n.Value = strings.ReplaceAll(n.Value, longSlash, escapedSlash)
		}
		restoreSlashes(n.Content)
	}
}
