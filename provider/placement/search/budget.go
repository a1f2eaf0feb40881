package search

import "context"

// Budget counts and limits a search's work. A step is one visit to an arc, a term or a word of a bit set, so a
// limit gives the same answer on any computer.
type Budget struct {
	ctx   context.Context
	used  int64
	limit int64
	// inconclusive counts the bin packings that ran out of steps. A search that met one has not proved infeasibility.
	inconclusive int
}

// NewBudget allows limit steps, unless ctx ends first.
func NewBudget(ctx context.Context, limit int64) *Budget { return &Budget{ctx: ctx, limit: limit} }

// Spend counts work that was done outside the search.
func (b *Budget) Spend(steps int) { b.used += int64(steps) }

// Used is how many steps have been taken.
func (b *Budget) Used() int64 { return b.used }

// Exhausted reports whether the steps are used up or the context has ended.
func (b *Budget) Exhausted() bool { return b.used >= b.limit || b.ctx.Err() != nil }

// Err is why the budget is exhausted.
func (b *Budget) Err() error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	return ErrLimit
}

// WithLimit runs work, and allows it at most the given number of steps.
func (b *Budget) WithLimit(steps int64, work func()) {
	whole := b.limit
	b.limit = min(whole, b.used+steps)
	work()
	b.limit = whole
}

func (b *Budget) left() int64 { return b.limit - b.used }
