package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/berth-project/berth/provider"
)

// EnsureOwner gives a model the mark by which its sources will know what is its own, unless it has one.
// The mark is random, so that a model of the same name, later or in another state, has another.
func EnsureOwner(model *provider.Model) {
	if model.Owner == "" {
		model.Owner = fmt.Sprintf("berth-%.64s-%s", model.Name, strings.ToLower(rand.Text()))
	}
}

// ModelOwner is a model's Owner, or "" if it has none or does not exist. It does not read the model's hosts.
func (tx *Tx) ModelOwner(name string) (string, error) {
	name, err := ModelName(name)
	if err != nil || tx.Empty() {
		return "", err
	}
	head, err := tx.ModelHead(name)
	if errors.Is(err, provider.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return head.Owner, nil
}
