package bundle

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/document"
)

// include replaces an include-file:// or include-base64:// value by the file's content.
func (r *reader) include(f *document.Field) {
	scheme, path, found := strings.Cut(f.Value.Text, "://")
	if !found || scheme != "include-file" && scheme != "include-base64" {
		return
	}
	at := f.Value.At
	content, err := r.readIncluded(path, at)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Bundles are often shared without their secret files, and placement does not need those.
		r.notice(at, "the included file %s is missing, so an export will name it and not carry it", path)
	case err != nil:
		r.Add(at, "cannot include %s: %v", path, err)
	case scheme == "include-base64":
		f.Value = document.NewString(base64.StdEncoding.EncodeToString(content), at)
	case !utf8.Valid(content):
		r.Add(at, "cannot include %s: it is not UTF-8 text; use include-base64://", path)
	default:
		f.Value = document.NewString(string(content), at)
	}
}

// readIncluded reads an included file. A relative path is resolved against the including file.
func (r *reader) readIncluded(path string, from document.Position) ([]byte, error) {
	path, info, err := document.Beside(from, path)
	switch {
	case err != nil:
		return nil, err
	case info.Size() > MaxIncluded-r.included:
		return nil, fmt.Errorf("the included files are over the limit of %d MiB in all", MaxIncluded>>20)
	}
	content, err := document.ReadBytes(path, MaxIncluded-r.included)
	r.included += int64(len(content))
	return content, err
}
