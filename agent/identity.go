package agent

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/trust"
)

// identityFile is the agent's only file. It holds the key, so it is private, and it is replaced atomically.
type identityFile struct {
	trust.Identity
	Fingerprint fingerprint `json:"marks"`
	Settings    Settings    `json:"settings"`
	Machine     string      `json:"machine,omitzero"`
	// TokenServers are the addresses in the token, and AdvertisedServers those that a server last sent.
	TokenServers      []string `json:"servers,omitempty"`
	AdvertisedServers []string `json:"learnt,omitempty"`
	Removed           bool     `json:"removed,omitzero"`
	Model             string   `json:"model,omitzero"`
	Host              string   `json:"host,omitzero"`
	// Unknown holds the fields that a newer agent wrote, so that saving keeps them.
	Unknown jsontext.Value `json:",embed"`
}

// servers lists each known address once.
func (f *identityFile) servers() []string {
	all := slices.Concat(f.TokenServers, f.AdvertisedServers)
	slices.Sort(all)
	return slices.Compact(all)
}

func (a *Agent) path() string { return filepath.Join(a.Dir, "identity.json") }

// load treats a missing file as an empty one.
func (a *Agent) load() (*identityFile, error) {
	f := new(identityFile)
	text, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	// The decoder's error could quote the key, so it is not shown.
	if json.Unmarshal(text, f) != nil {
		return nil, fmt.Errorf("%s is damaged: run 'berth-agent leave --local', and join again", a.path())
	}
	return f, nil
}

func (a *Agent) save(f *identityFile) error {
	text, err := json.Marshal(f, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	return renameio.WriteFile(a.path(), append(text, '\n'), 0o600, renameio.WithTempDir(a.Dir), renameio.WithStaticPermissions(0o600))
}

// withLock keeps a command and the running agent from undoing each other's writes.
func (a *Agent) withLock(work func() error) error {
	dir, err := os.Open(a.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("cannot lock %s: %w", a.Dir, err)
	}
	return work()
}

// edit loads the file, applies change, and saves the result if it differs.
func (a *Agent) edit(change func(*identityFile) error) error {
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return err
	}
	return a.withLock(func() error {
		f, err := a.load()
		if err != nil {
			return err
		}
		before := *f
		if err := change(f); err != nil {
			return err
		}
		if reflect.DeepEqual(*f, before) {
			return nil
		}
		return a.save(f)
	})
}

// editIfSameKey is edit for the running agent, whose key a command may have replaced or deleted in the meantime.
func (a *Agent) editIfSameKey(key trust.Secret, change func(*identityFile)) error {
	return a.edit(func(f *identityFile) error {
		if f.Key == key {
			change(f)
		}
		return nil
	})
}

// fileVersion is a number that changes when the file does.
func (a *Agent) fileVersion() int64 {
	info, err := os.Stat(a.path())
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano() + info.Size()
}

func (a *Agent) deleteFile() error {
	err := a.withLock(func() error { return os.Remove(a.path()) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
