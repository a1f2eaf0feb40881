// Package lxdprofiles keeps the operator's LXD profiles, and keeps them fit for the models that name them.
package lxdprofiles

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
)

// Validate checks a profile by itself.
func Validate(request provider.ProfileRequest) error {
	var mistakes document.Mistakes
	mistakes.AddError(document.Position{}, request.Profile.Validate())
	if !request.AllowPrivileged {
		mistakes.AddError(document.Position{}, request.Profile.CheckPrivileges())
	}
	return mistakes.Err()
}

// Add stores a valid profile, or replaces the operator's of that name.
func Add(tx *state.Tx, p profiles.Profile) ([]provider.Change, error) {
	all, err := tx.Profiles()
	if err != nil {
		return nil, err
	}
	change := provider.Change{Action: provider.AddProfile, Name: p.Name}
	switch at := slices.IndexFunc(all, func(old profiles.Profile) bool { return old.Name == p.Name }); {
	case at < 0 && len(all) >= len(profiles.Builtin())+profiles.MaxProfiles:
		return nil, document.Mistakes{{Message: fmt.Sprintf("that would be over the limit of %d profiles", profiles.MaxProfiles)}}
	case at < 0:
		p.Owner = rand.Text()
	case all[at].Digest() == p.Digest() && all[at].Description == p.Description:
		return nil, nil
	default:
		p.Owner = all[at].Owner
		all[at] = p
		change.Action = provider.ChangeProfile
		if change.Detail, err = checkReplacement(tx, p.Name, all); err != nil {
			return nil, err
		}
	}
	return []provider.Change{change}, tx.PutProfile(p)
}

// checkReplacement makes sure that a changed profile still suits the instances that have it, and says whose they are.
func checkReplacement(tx *state.Tx, name string, all []profiles.Profile) (string, error) {
	users, err := modelsUsing(tx, []string{name})
	if err != nil || len(users) == 0 {
		return "", err
	}
	var models []string
	for _, model := range users {
		if _, err := layout.CheckProfiles(&provider.Model{}, model, all); err != nil {
			return "", fmt.Errorf("cannot change profile %s, because of model %s: %w", name, model.Name, err)
		}
		models = append(models, model.Name)
	}
	return "in use by model " + strings.Join(models, ", "), nil
}

// modelsUsing returns the models that name any of some profiles.
func modelsUsing(tx *state.Tx, names []string) (users []*provider.Model, err error) {
	err = tx.EachModel(func(model *provider.Model) {
		if slices.ContainsFunc(layout.NamedProfiles(model), func(name string) bool { return slices.Contains(names, name) }) {
			users = append(users, model)
		}
	})
	return users, err
}

// Remove forgets profiles, unless a model names one.
func Remove(tx *state.Tx, names []string) ([]provider.Change, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	all, err := tx.Profiles()
	if err != nil {
		return nil, err
	}
	var changes []provider.Change
	for _, name := range names {
		if profiles.IsBuiltin(name) {
			return nil, document.Mistakes{{Message: "profile " + name + " is built in, and cannot be removed"}}
		}
		if _, err := profiles.Find(all, name); err != nil {
			return nil, fmt.Errorf("profile %q: %w", name, provider.ErrNotFound)
		}
		changes = append(changes, provider.Change{Action: provider.RemoveProfile, Name: name})
	}
	users, err := modelsUsing(tx, names)
	if err != nil {
		return nil, err
	}
	if len(users) > 0 {
		held := slices.DeleteFunc(layout.NamedProfiles(users[0]), func(name string) bool { return !slices.Contains(names, name) })
		return nil, fmt.Errorf("cannot remove profile %s: %w (%s)", held[0], provider.ErrHeld, users[0].Name)
	}
	return changes, tx.DeleteProfiles(names)
}
