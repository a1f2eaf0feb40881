package maas

import (
	"context"
	"slices"
	"strings"
)

// markComment is the comment on each request that berth makes for a model. MAAS keeps it in the machine's log.
func markComment(owner string) string { return "berth owner " + owner }

// An earlier berth released a machine with this comment, after it had put the model's mark in this annotation.
const (
	unmarkedComment = "released by berth"
	ownerAnnotation = "berth-owner"
)

// ownerEvents are the events with which MAAS sets or clears a machine's owner. They are the same from 2.9 to 3.8.
var ownerEvents = []string{"User acquiring node", "Released", "User starting node commissioning", "User starting node testing"}

// rescueEvent also makes its user the owner, but keeps the system. So it changes nothing if that user had the machine already.
const rescueEvent = "User starting rescue mode"

// maxEventPages bounds how far back a log is read.
const maxEventPages = 10

// request gives the user who asked for an event, and that user's comment.
func (e Event) request() (user, comment string) {
	user, comment, _ = strings.Cut(e.Description, ") - ")
	return strings.Trim(user, "()"), comment
}

// provedByLog reports whether a machine that has an owner, but has lost its agent name, is still a model's.
//
// MAAS clears agent_name when a release begins, even one that then fails, and when a machine is marked broken. An
// annotation cannot stand in for it, since that outlasts a repair and passes to the machine's next user. The log can:
// the machine is ours if it has not changed hands since berth's last request for it.
func (d *driver) provedByLog(ctx context.Context, m *Machine, owner string) (bool, error) {
	if owner == "" {
		return false, nil
	}
	comments := []string{markComment(owner)}
	if m.annotation(ownerAnnotation) == owner {
		comments = append(comments, unmarkedComment)
	}
	before := 0
	var rescuers []string
	for range maxEventPages {
		events, err := fetch(ctx, d, func(ctx context.Context) ([]Event, error) { return d.api.Events(ctx, m.SystemID, before) })
		if err != nil {
			return false, err
		}
		for _, event := range events {
			user, comment := event.request()
			if slices.Contains(comments, comment) {
				return !slices.ContainsFunc(rescuers, func(rescuer string) bool { return rescuer != user }), nil
			}
			if event.Type == rescueEvent {
				rescuers = append(rescuers, user)
			}
			if slices.Contains(ownerEvents, event.Type) {
				return false, nil
			}
			before = event.ID
		}
		if len(events) < eventsPerPage {
			break
		}
	}
	return false, nil
}
