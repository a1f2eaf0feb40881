// Package overlay has an immutable map that is as quick to build as Go's own, and cheap to copy with a few changes.
package overlay

import "maps"

// maxChanges balances the copy of the changes, which every version pays for, against that of the base, which one in so many does.
const maxChanges = 512

// Map never changes, and is safe for concurrent use. The zero Map is empty.
type Map[K comparable, V any] struct {
	base    map[K]V
	changes map[K]change[V]
}

type change[V any] struct {
	value   V
	present bool
}

// Of takes over a map, which the caller must not change afterwards.
func Of[K comparable, V any](base map[K]V) Map[K, V] { return Map[K, V]{base: base} }

// Get returns a key's value, if it has one.
func (m Map[K, V]) Get(key K) (V, bool) {
	if c, changed := m.changes[key]; changed {
		return c.value, c.present
	}
	value, present := m.base[key]
	return value, present
}

// Edit starts the next version.
func (m Map[K, V]) Edit() *Editor[K, V] {
	changes := make(map[K]change[V], len(m.changes)+1)
	maps.Copy(changes, m.changes)
	return &Editor[K, V]{Map[K, V]{m.base, changes}}
}

// Editor is a version that is being made. It must not be used after Done.
type Editor[K comparable, V any] struct{ next Map[K, V] }

// Get sees the editor's own changes.
func (e *Editor[K, V]) Get(key K) (V, bool) { return e.next.Get(key) }

// Set adds or replaces a key's value.
func (e *Editor[K, V]) Set(key K, value V) { e.next.changes[key] = change[V]{value, true} }

// Delete removes a key, if it is there.
func (e *Editor[K, V]) Delete(key K) { e.next.changes[key] = change[V]{} }

// Done returns the version.
func (e *Editor[K, V]) Done() Map[K, V] {
	if len(e.next.changes) <= maxChanges {
		return e.next
	}
	base := maps.Clone(e.next.base)
	if base == nil {
		base = make(map[K]V, len(e.next.changes))
	}
	for key, c := range e.next.changes {
		if c.present {
			base[key] = c.value
		} else {
			delete(base, key)
		}
	}
	return Of(base)
}
