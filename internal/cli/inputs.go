package cli

import (
	"github.com/berth-project/berth/document"
)

const maxInputFile = 1 << 20

// addInputsFrom adds the entries of a YAML or JSON mapping to the inputs, where those lack them. A single value stays as it was written.
func addInputsFrom(path string, inputs map[string]string) error {
	var mistakes document.Mistakes
	documents, _ := document.Load(path, maxInputFile, &mistakes)
	for _, root := range documents {
		// The file may hold secrets, which a mistake must not quote.
		if root.Kind != document.Map {
			mistakes.Add(root.At, "a file of inputs is a mapping of names to values")
		}
		for _, f := range root.Fields {
			_, given := inputs[f.Key]
			switch {
			case given || f.Value.IsNull():
			case f.Value.Kind == document.List || f.Value.Kind == document.Map:
				inputs[f.Key] = string(f.Value.JSON())
			default:
				inputs[f.Key] = f.Value.Text
			}
		}
	}
	return mistakes.Err()
}
