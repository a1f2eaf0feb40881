package files

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth-project/berth/document"
)

func isURL(name string) bool { return strings.Contains(name, "://") }

// resolveURL finds the file at a URL, which may be relative to that of its document.
func (s *Set) resolveURL(base *url.URL, name string) (File, error) {
	u, err := url.Parse(name)
	if err != nil {
		return File{}, fmt.Errorf("it is not a valid URL: %w", errors.Unwrap(err))
	}
	if base != nil {
		u = base.ResolveReference(u)
	}
	if u.Host == "" || u.Scheme == "file" {
		return File{}, errors.New("it is no URL of a file on a server")
	}
	u = cleanURL(u)
	f := File{}
	if prefix := longestPrefix(s.options.Copies, u); prefix != "" {
		f, err = localCopy(s.options.Copies[prefix], prefix, u)
		if err != nil {
			return File{}, fmt.Errorf("its local copy: %w", err)
		}
	}
	f.Name, f.url = address(u), u
	return f, nil
}

// cleanURL resolves the dots in a URL's path, escaped ones too, so that it cannot climb out of a prefix that it has.
func cleanURL(u *url.URL) *url.URL {
	clean := *u
	clean.Host, clean.Path, clean.Fragment = strings.ToLower(u.Host), path.Clean("/"+u.Path), ""
	return &clean
}

// address is a clean URL without its password, as it is shown and as prefixes match it.
func address(u *url.URL) string {
	bare := *u
	bare.User = nil
	return bare.String()
}

// hasPrefix reports whether a clean URL starts with whole parts that are the prefix: https://a.example is none of https://a.example.net.
func hasPrefix(u *url.URL, prefix string) bool {
	rest, found := strings.CutPrefix(address(u), prefix)
	return found && (rest == "" || strings.HasSuffix(prefix, "/") || rest[0] == '/' || rest[0] == '?')
}

func longestPrefix(copies map[string]string, u *url.URL) (longest string) {
	for prefix := range copies {
		if len(prefix) > len(longest) && hasPrefix(u, prefix) {
			longest = prefix
		}
	}
	return longest
}

// localCopy finds the file that stands for a URL, given what stands for a prefix of it.
func localCopy(local, prefix string, u *url.URL) (File, error) {
	rest, _, _ := strings.Cut(strings.TrimPrefix(address(u), prefix), "?")
	if rest == "" {
		return folder(filepath.Dir(local)).top().within(filepath.Base(local))
	}
	rest, err := url.PathUnescape(strings.TrimPrefix(rest, "/"))
	if err != nil {
		return File{}, err
	}
	f, err := folder(local).top().within(rest)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", rest, err)
	}
	return f, nil
}

// Fetch returns the content at a URL, which must be of at most limit bytes.
type Fetch func(u *url.URL, limit int64) ([]byte, error)

func (s *Set) fetch(u *url.URL, limit int64) ([]byte, error) {
	if s.options.Fetch == nil {
		return nil, notAllowed(u)
	}
	if data, found := s.fetched[address(u)]; found && int64(len(data)) <= limit {
		return data, nil
	}
	data, err := s.options.Fetch(u, limit)
	if err == nil {
		s.fetched[address(u)] = data
	}
	return data, err
}

func notAllowed(u *url.URL) error {
	parent := address(u.ResolveReference(&url.URL{Path: "./"}))
	return fmt.Errorf("berth fetches nothing unless told to: give a local copy with --map-url %s=FOLDER, or allow it with --fetch-url %s", parent, parent)
}

// The limits of fetching one file.
const (
	fetchTimeout = time.Minute
	maxRedirects = 10
)

// FetchUnder returns a Fetch for the HTTP and HTTPS URLs that start with one of the prefixes. It follows
// a redirect only to such a URL, and sends no credentials but those in the URL. With no prefixes it is nil.
func FetchUnder(ctx context.Context, prefixes []string) Fetch {
	if len(prefixes) == 0 {
		return nil
	}
	check := func(u *url.URL) error {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return hasPrefix(u, prefix) }) {
			return notAllowed(u)
		}
		return nil
	}
	client := &http.Client{Timeout: fetchTimeout, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) > maxRedirects {
			return fmt.Errorf("it is redirected over %d times", maxRedirects)
		}
		if err := check(cleanURL(next.URL)); err != nil {
			return fmt.Errorf("it is redirected, and %w", err)
		}
		return nil
	}}
	return func(u *url.URL, limit int64) ([]byte, error) {
		if err := check(u); err != nil {
			return nil, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
		if err != nil {
			return nil, err
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, errors.Unwrap(err) // a *url.Error repeats the URL
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
		}
		return document.ReadAll(response.Body, limit)
	}
}
