package state

import (
	"crypto/rand"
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
