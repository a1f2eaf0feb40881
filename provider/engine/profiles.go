package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// profiles lists all the profiles, by name.
func (s *session) profiles() ([]profiles.Profile, error) {
	all := profiles.Builtin()
	if s.tx == nil {
		return all, nil
	}
	stored, err := s.tx.Profiles()
	all = append(all, stored...)
	slices.SortFunc(all, func(a, b profiles.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// modelWithProfiles is model, for one that is to be laid out or placed.
func (s *session) modelWithProfiles(name string) (snap snapshot, err error) {
	if snap.model, snap.revision, err = s.model(name); err != nil {
		return snap, err
	}
	snap.profiles, err = s.profiles()
	for _, p := range snap.profiles {
		snap.model.Profiles = append(snap.model.Profiles, provider.Profile{Name: p.Name, Features: p.Features()})
	}
	return snap, err
}

// vetProfiles checks the profiles that a plan adds to instances, and adds its notices.
func (snap snapshot) vetProfiles(plan *provider.Plan) error {
	notices, err := layout.CheckProfiles(snap.model, &plan.Model, snap.profiles)
	plan.Profiles, plan.Notices = nil, append(plan.Notices, notices...)
	return err
}

// Profiles implements provider.LXDProfiles.
func (e *Engine) Profiles(ctx context.Context) (all []profiles.Profile, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		all, err = s.profiles()
		return err
	})
	return all, err
}

// AddProfile implements provider.LXDProfiles.
func (e *Engine) AddProfile(ctx context.Context, request provider.ProfileRequest) ([]provider.Change, error) {
	p := request.Profile
	var mistakes document.Mistakes
	if mistakes.AddError(document.Position{}, p.Validate()); !request.AllowPrivileged {
		mistakes.AddError(document.Position{}, p.CheckPrivileges())
	}
	if err := mistakes.Err(); err != nil {
		return nil, err
	}
	return e.updateWithChanges(ctx, func(s *session) ([]provider.Change, error) {
		all, err := s.profiles()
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
			all[at], change.Action = p, provider.ChangeProfile
			if change.Detail, err = s.vetReplacement(p.Name, all); err != nil {
				return nil, err
			}
		}
		return []provider.Change{change}, s.tx.PutProfile(p)
	})
}

// vetReplacement makes sure that a changed profile still suits the instances that have it, and says whose they are.
func (s *session) vetReplacement(name string, all []profiles.Profile) (string, error) {
	users, err := s.profileUsers([]string{name})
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

// profileUsers returns the models that name any of some profiles.
func (s *session) profileUsers(names []string) (users []*provider.Model, err error) {
	err = s.eachModel(func(model *provider.Model) {
		if slices.ContainsFunc(layout.NamedProfiles(model), func(name string) bool { return slices.Contains(names, name) }) {
			users = append(users, model)
		}
	})
	return users, err
}

// RemoveProfiles implements provider.LXDProfiles.
func (e *Engine) RemoveProfiles(ctx context.Context, names []string) ([]provider.Change, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return e.updateWithChanges(ctx, func(s *session) (changes []provider.Change, err error) {
		all, err := s.profiles()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if profiles.IsBuiltin(name) {
				return nil, document.Mistakes{{Message: "profile " + name + " is built in, and cannot be removed"}}
			}
			if _, err := profiles.Find(all, name); err != nil {
				return nil, fmt.Errorf("profile %q: %w", name, provider.ErrNotFound)
			}
			changes = append(changes, provider.Change{Action: provider.RemoveProfile, Name: name})
		}
		users, err := s.profileUsers(names)
		if err != nil {
			return nil, err
		}
		if len(users) > 0 {
			held := slices.DeleteFunc(layout.NamedProfiles(users[0]), func(name string) bool { return !slices.Contains(names, name) })
			return nil, fmt.Errorf("cannot remove profile %s: %w (%s)", held[0], provider.ErrHeld, users[0].Name)
		}
		return changes, s.tx.DeleteProfiles(names)
	})
}
