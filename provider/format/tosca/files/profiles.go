package files

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
)

// The limits of the search for a profile in one folder.
const (
	maxSearchedFiles = 100_000
	// maxSearchedSize is how much of each file is searched: a profile gives its name at its start.
	maxSearchedSize = 8 << 10
)

var profilePattern = lazy.Regexp(`(?m)^(?:profile|namespace):[ \t]+["']?([^\s"']+)`)

// searchedFolder is a folder in a root, alone or with those below it.
type searchedFolder struct {
	rootName, path string
	deep           bool
}

// ImportProfile is Import for the document that declares a TOSCA 2.0 profile. That is looked for beside the
// document that asks for it, anywhere in its CSAR, and then in and below the folders of Options.Profiles.
func (s *Set) ImportProfile(at document.Position, name string, mistakes *document.Mistakes) (*document.Node, error) {
	from, _, _ := s.locate(at, "", "")
	var f File
	switch {
	case from.Root == nil || from.url != nil:
	case from.local == "":
		f = s.profilesIn(from, ".", true)[name]
	default:
		f = s.profilesIn(from, path.Dir(from.Path), false)[name]
	}
	for _, dir := range s.options.Profiles {
		if f.Root == nil {
			f = s.profilesIn(folder(dir).top(), ".", true)[name]
		}
	}
	if f.Root == nil {
		return nil, fmt.Errorf("no file has the line profile: %s: give the folder that holds it with --tosca-profiles FOLDER", name)
	}
	return s.parse(f, mistakes)
}

// profilesIn finds the profiles in a folder of f's root, by name. Of two with one name, it takes the first in the order of paths.
func (s *Set) profilesIn(f File, dir string, deep bool) map[string]File {
	key := searchedFolder{f.rootName, dir, deep}
	if found := s.profiles[key]; found != nil {
		return found
	}
	found := map[string]File{}
	s.profiles[key] = found
	searched := 0
	// What cannot be listed holds no profile, so the walk has no error to give.
	_ = fs.WalkDir(f.Root, dir, func(name string, entry fs.DirEntry, _ error) error {
		searched++
		switch {
		case entry == nil || searched > maxSearchedFiles:
			return fs.SkipAll
		case entry.IsDir() && name != dir && (!deep || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !isYAML(name):
			return nil
		}
		if file, err := f.within(name); err == nil {
			if profile := profileOf(file); found[profile].Root == nil {
				found[profile] = file
			}
		}
		return nil
	})
	return found
}

// profileOf returns the name of the profile that a file declares, if any.
func profileOf(f File) string {
	file, err := f.Root.Open(f.Path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxSearchedSize))
	if match := profilePattern().FindSubmatch(searchable(start)); match != nil {
		return string(match[1])
	}
	return ""
}
