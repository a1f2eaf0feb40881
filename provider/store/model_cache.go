package store

import (
	lru "container/list"
	"sync"
)

// maxCachedBytes holds about fifteen models of 10,000 hosts and units. The model that was used last is kept whatever its size.
const maxCachedBytes = 256 << 20

// modelCache keeps the decoded lists of the models that were used last. It answers only for the revision that a
// transaction has just read. No revision is used twice, so it never gives what a failed transaction left here, or
// what another process or a restore has replaced.
type modelCache struct {
	mu     sync.Mutex
	limit  int
	bytes  int
	byName map[string]*lru.Element // of *cachedModel
	recent lru.List                // the latest first
}

// cachedModel holds two revisions: while a write is being committed, and if it fails, readers need the one before it.
type cachedModel struct {
	name      string
	revisions [2]cachedRevision // the one that was used last, and the other
}

type cachedRevision struct {
	revision int64
	lists    []storedList
	bytes    int
}

// get returns nil if it lacks the revision.
func (c *modelCache) get(name string, revision int64) []storedList {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byName[name]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	kept := &element.Value.(*cachedModel).revisions
	if kept[1].revision == revision {
		kept[0], kept[1] = kept[1], kept[0]
	}
	if kept[0].revision != revision {
		return nil
	}
	return kept[0].lists
}

func (c *modelCache) put(name string, revision int64, lists []storedList) {
	// A restored model has no revision until its transaction has given it one.
	if revision == 0 {
		return
	}
	const overhead = 2 << 10 // of a model with no entries
	added := cachedRevision{revision, lists, overhead}
	for _, l := range lists {
		added.bytes += l.bytes()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	model := &cachedModel{name: name, revisions: [2]cachedRevision{added}}
	if was := c.remove(name); was != nil {
		model.revisions[1] = was.revisions[0]
	}
	if c.byName == nil {
		c.byName = map[string]*lru.Element{}
	}
	c.byName[name] = c.recent.PushFront(model)
	c.bytes += model.bytes()
	for c.bytes > c.limit && c.recent.Len() > 1 {
		c.remove(c.recent.Back().Value.(*cachedModel).name)
	}
}

func (c *modelCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(name)
}

func (c *modelCache) remove(name string) *cachedModel {
	element := c.byName[name]
	if element == nil {
		return nil
	}
	delete(c.byName, name)
	model := c.recent.Remove(element).(*cachedModel)
	c.bytes -= model.bytes()
	return model
}

func (m *cachedModel) bytes() int { return m.revisions[0].bytes + m.revisions[1].bytes }
