package files_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/format/tosca/files"
)

const (
	template = "topology_template: {}\n"
	meta     = "TOSCA-Metadata/TOSCA.meta"
	limit    = 1 << 20
)

// entry is a file of an archive or a folder. With fs.ModeSymlink, its text is its target.
type entry struct {
	name, text string
	mode       fs.FileMode
}

func file(name, text string) entry { return entry{name: name, text: text} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zipOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		if len(e.text) > 100 {
			header.Method = zip.Deflate
		}
		header.SetMode(e.mode | 0o644)
		w, err := archive.CreateHeader(header)
		must(t, err)
		_, err = w.Write([]byte(e.text))
		must(t, err)
	}
	must(t, archive.Close())
	return data.Bytes()
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: 0o644, Size: int64(len(e.text))}
		if e.mode == fs.ModeSymlink {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, e.text, 0
		}
		must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(e.text)[:header.Size])
		must(t, err)
	}
	must(t, archive.Close())
	return data.Bytes()
}

func tgzOf(t testing.TB, entries ...entry) []byte {
	var data bytes.Buffer
	packed, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	must(t, err)
	_, err = packed.Write(tarOf(t, entries...))
	must(t, err)
	must(t, packed.Close())
	return data.Bytes()
}

func folderOf(t testing.TB, entries ...entry) string {
	dir := t.TempDir()
	for _, e := range entries {
		path := filepath.Join(dir, e.name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		switch e.mode {
		case fs.ModeSymlink:
			must(t, os.Symlink(e.text, path))
		case fs.ModeNamedPipe:
			must(t, syscall.Mkfifo(path, 0o600))
		default:
			must(t, os.WriteFile(path, []byte(e.text), 0o600))
		}
	}
	return dir
}

func save(t testing.TB, data []byte) string {
	return filepath.Join(folderOf(t, file("app.csar", string(data))), "app.csar")
}

// outcome is a text, or after ! a part of an error.
func checkOutcome(t *testing.T, what, got string, err error, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "!"); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && (err != nil || got != want) {
		t.Errorf("%s: got %q and %v, want %q", what, got, err, want)
	}
}

func read(set *files.Set, from, name, repository string) (string, error) {
	f, err := set.Resolve(document.Position{File: from}, name, repository)
	if err != nil {
		return "", err
	}
	data, err := set.Read(f, limit)
	return string(data), err
}

func TestArchives(t *testing.T) {
	many := make([]entry, files.MaxArchiveFiles+1)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	top := file("a.yaml", template)
	for name, c := range map[string]struct {
		entries []entry
		want    string
	}{
		"a named entry":        {[]entry{file(meta, "CSAR-Version: 1.1\r\nEntry-Definitions: D/b.yaml\r\n"), top, file("D/b.yaml", template)}, "D/b.yaml"},
		"TOSCA.meta on top":    {[]entry{file("TOSCA.meta", "\ufeffEntry-Definitions: 'b.yaml'"), top, file("b.yaml", template)}, "b.yaml"},
		"one template":         {[]entry{top, file("inputs.yaml", "a: 1"), file("._a.yaml", template)}, "a.yaml"},
		"old line ends":        {[]entry{file("a.yaml", "a: 1\r"+template)}, "a.yaml"},
		"in a folder":          {[]entry{file("app/a.yaml", template), file("__MACOSX/app/._a.yaml", "")}, "a.yaml"},
		"paths from Windows":   {[]entry{file(`TOSCA-Metadata\TOSCA.meta`, `Entry-Definitions: D\b.yaml`), file(`D\b.yaml`, template)}, "D/b.yaml"},
		"paths with a dot":     {[]entry{file("./", ""), file("./a.yaml", template)}, "a.yaml"},
		"two templates":        {[]entry{top, file("b.yml", template)}, "!both a.yaml and b.yml are templates"},
		"no template":          {[]entry{file("README", "")}, "!it is no CSAR"},
		"no entry named":       {[]entry{file(meta, "CSAR-Version: 1.1"), top}, "!has no line that names the template"},
		"an entry outside":     {[]entry{file(meta, "Entry-Definitions: ../a.yaml"), top}, "!outside"},
		"a path outside":       {[]entry{top, file("b/../../c", "")}, "!no path inside it"},
		"a Windows path out":   {[]entry{top, file(`..\c`, "")}, "!no path inside it"},
		"an absolute path":     {[]entry{top, file("/c", "")}, "!no path inside it"},
		"a link":               {[]entry{top, {"c", "../c", fs.ModeSymlink}}, "!is a link"},
		"a path twice":         {[]entry{top, file("./a.yaml", template)}, "!twice"},
		"a long path":          {[]entry{top, file(strings.Repeat("a/", 600)+"a", "")}, "!over the limit of 1024 bytes"},
		"too many files":       {many, "!over the limit of 10000 files"},
		"too much compression": {[]entry{top, file("zeros", strings.Repeat("\x00", 17<<20))}, "!100 times its size"},
	} {
		for kind, pack := range map[string]func(testing.TB, ...entry) []byte{"zip": zipOf, "tgz": tgzOf} {
			path := save(t, pack(t, c.entries...))
			_, got, err := files.Open(path, limit, files.Options{})
			checkOutcome(t, name+" in a "+kind, strings.TrimPrefix(got.Name, path+"/"), err, c.want)
		}
	}
}

func TestArchiveThatIsCutShortIsRefused(t *testing.T) {
	entries := []entry{file("a.yaml", template), file("b", strings.Repeat("text", 500))}
	for _, data := range [][]byte{zipOf(t, entries...), tgzOf(t, entries...), tarOf(t, entries...)[:2000]} {
		_, _, err := files.Open(save(t, data[:len(data)-6]), limit, files.Options{})
		checkOutcome(t, "cut short", "", err, "!the archive is damaged")
	}
}

func TestFilesComeOnlyFromInside(t *testing.T) {
	inside := []entry{file(meta, "Entry-Definitions: D/a.yaml"), file("D/a.yaml", template), file("D/near.sh", "near"), file("S/far.sh", "far")}
	dir := folderOf(t, file("secret", "secret"), entry{"app/out", "../secret", fs.ModeSymlink}, entry{"app/up", "..", fs.ModeSymlink},
		entry{"app/in", "S/far.sh", fs.ModeSymlink}, entry{name: "app/pipe", mode: fs.ModeNamedPipe})
	unpacked := filepath.Join(dir, "app")
	must(t, os.CopyFS(unpacked, os.DirFS(folderOf(t, inside...))))
	for _, path := range []string{unpacked, save(t, zipOf(t, inside...)), save(t, tarOf(t, inside...))} {
		set, entry, err := files.Open(path, limit, files.Options{})
		must(t, err)
		wants := map[string]string{
			"near.sh": "near", "../S/far.sh": "far", "S/far.sh": "far", "/S/far.sh": "far", "file:near.sh": "near", "none.sh": "!no such file",
			"../S": "!not a regular file", "../../secret": "!outside", dir + "/secret": "!outside", "file://" + dir + "/secret": "!outside",
		}
		if path == unpacked {
			wants["../in"], wants["../out"], wants["../up/secret"], wants["../pipe"] = "far", "!escapes", "!escapes", "!not a regular file"
		}
		for name, want := range wants {
			got, err := read(set, entry.Name, name, "")
			checkOutcome(t, name+" in "+path, got, err, want)
		}
		_, err = set.Import(document.Position{File: entry.Name}, dir+"/secret", "", new(document.Mistakes))
		checkOutcome(t, "an import from "+path, "", err, "!outside")
	}
}

func TestPlainTemplateImportsFromAnywhereButRunsOnlyItsOwnFiles(t *testing.T) {
	dir := folderOf(t, file("app/a.yaml", template), file("types/b.yaml", "b: 1"), file("types/b.sh", "b"), file("app/lib/c.yaml", "c: 1"), file("app/lib/c.sh", "c"))
	set, entry, err := files.Open(filepath.Join(dir, "app/a.yaml"), limit, files.Options{})
	must(t, err)
	for _, c := range [][3]string{{"../types/b.yaml", "b.sh", "!outside"}, {"lib/c.yaml", "c.sh", "c"}, {"app/lib/c.yaml", "c.sh", "c"}} {
		root, err := set.Import(document.Position{File: entry.Name}, c[0], "", new(document.Mistakes))
		must(t, err)
		got, err := read(set, root.At.File, c[1], "")
		checkOutcome(t, c[0], got, err, c[2])
	}
}

func openWith(t *testing.T, o files.Options) (*files.Set, string) {
	set, entry, err := files.Open(filepath.Join(folderOf(t, file("a.yaml", template)), "a.yaml"), limit, o)
	must(t, err)
	return set, entry.Name
}

func TestLocalCopies(t *testing.T) {
	dir := folderOf(t, file("secret", "secret"), file("copy/t/a b.yaml", "a: 1"), file("copy/b.sh", "b"), file("other", "other"))
	set, from := openWith(t, files.Options{Copies: map[string]string{
		"https://x.example/v1": dir + "/copy", "https://x.example/v1/special.sh": dir + "/other",
	}})
	set.AddRepository(document.Position{File: from}, "site", "https://x.example/v1/")
	const refused = "!--map-url"
	for name, want := range map[string]string{
		"https://x.example/v1/b.sh": "b", "https://X.example/v1/t/../b.sh?raw=true": "b", "https://x.example/v1/special.sh": "other",
		"https://x.example/v1/c.sh": "!its local copy: c.sh: no such file", "https://x.example/v11/b.sh": refused,
		"https://x.example/v1/../secret": refused, "https://x.example/v1/%2e%2e/secret": refused, "https://x.example/v1/..%2fsecret": refused,
	} {
		got, err := read(set, from, name, "")
		checkOutcome(t, name, got, err, want)
	}
	root, err := set.Import(document.Position{File: from}, "t/a b.yaml", "site", new(document.Mistakes))
	must(t, err)
	// A document at a URL names only other URLs.
	for name, want := range map[string]string{"../b.sh": "b", "../../secret": refused, dir + "/secret": refused, "file://" + dir + "/secret": "!no URL of a file"} {
		got, err := read(set, root.At.File, name, "")
		checkOutcome(t, name, got, err, want)
	}
	_, err = read(set, from, "b.sh", "stie")
	checkOutcome(t, "a wrong repository", "", err, "!did you mean site?")
}

func TestOnlyAllowedURLsAreFetched(t *testing.T) {
	var requests, forbidden atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/open/a":
			fmt.Fprint(w, "a")
		case "/open/large":
			fmt.Fprint(w, strings.Repeat("a", limit+1))
		case "/open/moved":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
		case "/open/loop":
			http.Redirect(w, r, "loop", http.StatusFound)
		case "/closed":
			forbidden.Add(1)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	set, from := openWith(t, files.Options{})
	_, err := read(set, from, strings.Replace(server.URL, "//", "//user:password@", 1)+"/open/a", "")
	checkOutcome(t, "by default", "", err, "!--map-url "+server.URL+"/open/=FOLDER, or allow it with --fetch-url "+server.URL+"/open/")
	if requests.Load() > 0 {
		t.Error("a URL was fetched by default")
	}
	set, from = openWith(t, files.Options{Fetch: files.FetchUnder(t.Context(), []string{server.URL + "/open"})})
	for path, want := range map[string]string{
		"/open/a": "a", "/open/moved?to=a": "a", "/open/none": "!404 Not Found", "/open/large": "!over the limit of 1 MiB", "/open/loop": "!over 10 times",
		"/closed": "!--fetch-url", "/open/../closed": "!--fetch-url", "/open/moved?to=/closed": "!it is redirected, and",
	} {
		got, err := read(set, from, server.URL+path, "")
		checkOutcome(t, path, got, err, want)
	}
	if forbidden.Load() > 0 {
		t.Error("a URL outside the prefix was fetched")
	}
}

func TestProfilesAreFoundByName(t *testing.T) {
	set, from := openWith(t, files.Options{Profiles: []string{folderOf(t, file("a/1/p.yaml", "profile: org.a:1"), file("a/2/p.yaml", "profile: 'org.a:2' # new"))}})
	for name, want := range map[string]string{"org.a:1": "org.a:1", "org.a:2": "org.a:2", "org.a": "!--tosca-profiles"} {
		root, err := set.ImportProfile(document.Position{File: from}, name, new(document.Mistakes))
		checkOutcome(t, name, strings.Trim(root.Get("profile").Describe(), `"`), err, want)
	}
}

func FuzzArchive(f *testing.F) {
	entries := []entry{file(meta, "Entry-Definitions: D/a.yaml"), file("D/a.yaml", template), file("S/b.sh", strings.Repeat("true\n", 30))}
	for _, pack := range []func(testing.TB, ...entry) []byte{zipOf, tarOf, tgzOf} {
		f.Add(pack(f, entries...))
		f.Add(pack(f, file("app/a.yaml", template), file("app/p.yaml", "profile: p")))
	}
	path := save(f, nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		set, entry, err := files.Open(path, limit, files.Options{})
		if err != nil {
			return
		}
		at := document.Position{File: entry.Name}
		_, _ = set.ImportProfile(at, "p", new(document.Mistakes))
		found, err := set.Resolve(at, strings.TrimPrefix(entry.Name, path), "")
		if err != nil {
			return // its name is not a plain path
		}
		total := 0
		_ = fs.WalkDir(found.Root, ".", func(name string, e fs.DirEntry, err error) error {
			if err == nil && (!fs.ValidPath(name) || !e.IsDir() && !e.Type().IsRegular()) {
				t.Errorf("the archive lets in %q, of type %v", name, e.Type())
			}
			content, _ := fs.ReadFile(found.Root, name)
			total += len(content)
			return nil
		})
		if total > max(16<<20, files.MaxArchiveRatio*len(data)) {
			t.Errorf("%d bytes unpack to %d", len(data), total)
		}
	})
}
