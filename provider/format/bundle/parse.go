package bundle

import (
	"strings"

	"github.com/berth-project/berth/document"
)

// Parse is Load for one text that is read already. name is what messages call it, and what its includes are relative to.
func Parse(name, text string) File {
	file := File{Name: name, Broken: true}
	if len(text) > MaxFileSize {
		file.Mistakes.Add(document.Position{File: name}, "the text is over the limit of %d MiB", MaxFileSize>>20)
		return file
	}
	documents, ok := document.Parse(name, []byte(strings.TrimPrefix(text, "\ufeff")), &file.Mistakes)
	if len(documents) > MaxDocuments {
		file.Mistakes.Add(document.Position{File: name}, "the text is over the limit of %d documents", MaxDocuments)
		return file
	}
	file.Documents, file.Broken = documents, !ok
	return file
}
