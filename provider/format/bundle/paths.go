package bundle

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-project/berth/document"
)

// resolvePaths makes the paths in an application's charm or resources absolute, since an export is written to another folder.
func resolvePaths(f *document.Field) {
	switch {
	case f.Key == keyCharm && strings.HasPrefix(f.Value.Text, "."):
		resolvePath(f)
	case f.Key == keyResources:
		f.Value = document.Edit(f.Value, resolvePath)
	}
}

// resolvePath resolves a value against the file that holds it. It leaves one that names no file, which may be an image or a revision.
func resolvePath(f *document.Field) {
	value := f.Value
	if value.Kind != document.String || value.Text == "" || filepath.IsAbs(value.Text) {
		return
	}
	path, err := filepath.Abs(filepath.Join(filepath.Dir(value.At.File), value.Text))
	if err != nil {
		return
	}
	if _, err := os.Stat(path); err == nil {
		f.Value = document.NewString(path, value.At)
	}
}
