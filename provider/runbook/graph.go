package runbook

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// Graph orders steps. Each vertex may go once all that come before it are through.
type Graph struct {
	// Vertices are in an order in which they could go one by one.
	Vertices []*Vertex
}

// Vertex is a step or, if Step is nil, a point that only passes the order on. So does a step that is done.
type Vertex struct {
	Step *provider.Step
	// Next lists those that wait for it, and Waits counts those that it waits for.
	Next  []*Vertex
	Waits int
}

// Pending reports whether there is anything to run.
func (x *Vertex) Pending() bool { return x.Step != nil && x.Step.Status != provider.StepDone }

// Steps lists all the steps, in order.
func (g *Graph) Steps() (steps []provider.Step) {
	for _, x := range g.Vertices {
		if x.Step != nil {
			steps = append(steps, *x.Step)
		}
	}
	return steps
}

// Pending lists the steps that have yet to run, in order.
func (g *Graph) Pending() []provider.Step {
	return slices.DeleteFunc(g.Steps(), func(s provider.Step) bool { return s.Status == provider.StepDone })
}

// Skip drops some steps, and keeps the order of the rest. It returns those of them that were pending.
func (g *Graph) Skip(skip func(*provider.Step) bool) (skipped []provider.Step) {
	for _, x := range g.Vertices {
		if x.Pending() && skip(x.Step) {
			skipped = append(skipped, *x.Step)
			x.Step = nil
		}
	}
	return skipped
}

// Repeat makes some of the steps that are done pending again, and returns them. again may be nil.
func (g *Graph) Repeat(again func(*provider.Step) bool) (repeated []provider.Step) {
	for _, x := range g.Vertices {
		if again != nil && x.Step != nil && !x.Pending() && again(x.Step) {
			x.Step.Status = provider.StepPending
			repeated = append(repeated, *x.Step)
		}
	}
	return repeated
}

// builder makes a graph.
type builder struct {
	*View
	vertices []*Vertex
	steps    int
	// barriers are the points that stand for many instances, which keeps the edges linear in their number.
	barriers map[barrier]*Vertex
}

// barrier is the point at which all of a node's instances have passed a stage.
type barrier struct{ node, stage string }

func (v *View) newBuilder() *builder { return &builder{View: v, barriers: map[barrier]*Vertex{}} }

// vertex adds one that comes after some others. step may be nil.
func (b *builder) vertex(step *provider.Step, after ...*Vertex) *Vertex {
	x := &Vertex{Step: step}
	b.vertices = append(b.vertices, x)
	if step != nil {
		b.steps++
	}
	for _, earlier := range after {
		order(earlier, x)
	}
	return x
}

func (b *builder) barrier(node, stage string) *Vertex {
	key := barrier{node, stage}
	if b.barriers[key] == nil {
		b.barriers[key] = b.vertex(nil)
	}
	return b.barriers[key]
}

func order(first, then *Vertex) {
	first.Next = append(first.Next, then)
	then.Waits++
}

func (b *builder) overLimit() bool { return b.steps > provider.MaxSteps }

// finish sorts the vertices, by Kahn's algorithm. It goes depth first, so that an instance's steps stay together.
func (b *builder) finish() (*Graph, error) {
	if b.overLimit() {
		return nil, fmt.Errorf("the operations come to more than the limit of %d steps", provider.MaxSteps)
	}
	g := &Graph{}
	passed := make(map[*Vertex]int, len(b.vertices))
	var stack []*Vertex
	for _, x := range slices.Backward(b.vertices) {
		if x.Waits == 0 {
			stack = append(stack, x)
		}
	}
	for len(stack) > 0 {
		x := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		g.Vertices = append(g.Vertices, x)
		for _, next := range slices.Backward(x.Next) {
			passed[next]++
			if passed[next] == next.Waits {
				stack = append(stack, next)
			}
		}
	}
	if len(g.Vertices) == len(b.vertices) {
		return g, nil
	}
	var stuck []string
	for _, x := range b.vertices {
		if x.Step != nil && passed[x] < x.Waits {
			stuck = append(stuck, x.Step.Of.Node)
		}
	}
	if len(stuck) == 0 {
		return g, nil
	}
	slices.Sort(stuck)
	return nil, fmt.Errorf("requirements, or uses of outputs, go round in a circle, so %s would wait for ever", spelling.Some(slices.Compact(stuck), 5, 6))
}
