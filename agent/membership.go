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

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/trust"
)

// membership is the agent's one file. It holds the key, so it is private, and it is replaced whole.
type membership struct {
	trust.Identity
	Marks    marks    `json:"marks"`
	Settings Settings `json:"settings"`
	Machine  string   `json:"machine,omitzero"`
	// Servers are the token's addresses, and Learnt those that a server last gave.
	Servers []string `json:"servers,omitempty"`
	Learnt  []string `json:"learnt,omitempty"`
	Removed bool     `json:"removed,omitzero"`
	Model   string   `json:"model,omitzero"`
	Host    string   `json:"host,omitzero"`
}

func (a *Agent) path() string { return filepath.Join(a.Dir, "identity.json") }

// load gives an empty membership if there is no file.
func (a *Agent) load() (*membership, error) {
	m := new(membership)
	text, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return nil, err
	}
	// The reader's error could quote the key.
	if json.Unmarshal(text, m) != nil {
		return nil, fmt.Errorf("%s is damaged: run 'berth-agent leave --local', and join again", a.path())
	}
	return m, nil
}

func (a *Agent) save(m *membership) error {
	text, err := json.Marshal(m, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	return renameio.WriteFile(a.path(), append(text, '\n'), 0o600, renameio.WithTempDir(a.Dir), renameio.WithStaticPermissions(0o600))
}

// locked keeps a command and the running agent from undoing each other's writes.
func (a *Agent) locked(work func() error) error {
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

// edit saves what change does to the membership, if anything.
func (a *Agent) edit(change func(*membership) error) error {
	if err := os.MkdirAll(a.Dir, 0o700); err != nil {
		return err
	}
	return a.locked(func() error {
		m, err := a.load()
		if err != nil {
			return err
		}
		was := *m
		if err := change(m); err != nil || reflect.DeepEqual(*m, was) {
			return err
		}
		return a.save(m)
	})
}

// amend is edit for the running agent, whose key may have been replaced or deleted since it read it.
func (a *Agent) amend(key trust.Secret, change func(*membership)) error {
	return a.edit(func(m *membership) error {
		if m.Key == key {
			change(m)
		}
		return nil
	})
}

func (a *Agent) forget() error {
	if err := a.locked(func() error { return os.Remove(a.path()) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
