package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// batch runs a list of tasks so that their requests overlap, and nothing else does.
//
// Only the goroutine whose turn it is runs, so the pass needs no locks. It gives the turn up while it waits for
// the API server: to a new goroutine that starts the next task, or else to the one that has waited longest.
// Tasks start in order, and what they report comes out in order. Until one sends a request, all run on the caller's goroutine.
type batch struct {
	// limit says how many requests may be under way. If it is nil, the tasks run one after another.
	limit func() int

	work        func(index int)
	next, count int
	// current is the task that has the turn, and nil when no list is being run.
	current *task
	// open holds the tasks that have started, from the first that has not ended.
	open []*task
	// queue holds a channel for each goroutine that waits for the turn.
	queue      []chan struct{}
	goroutines int
	started    sync.WaitGroup
	// isDraining is set while a task waits for earlier ones. No later one may overtake it.
	isDraining bool
	// panicked is the first panic of a task, with its stack.
	panicked string
}

type task struct {
	// targets are the objects that the task works on, once they are known.
	targets []object.ID
	// reports are held back until all earlier tasks have ended.
	reports []func()
	ended   bool
}

// run calls work for each index below count. After a panic it starts no more, awaits the others, and panics too.
func (b *batch) run(count int, work func(index int)) {
	if b.limit == nil || count < 2 {
		for i := range count {
			work(i)
		}
		return
	}
	*b = batch{limit: b.limit, work: work, count: count, goroutines: 1}
	b.serve()
	b.started.Wait()
	b.current = nil
	if b.panicked != "" {
		panic(b.panicked)
	}
}

func (b *batch) mayStartTask() bool { return b.next < b.count && !b.isDraining && b.panicked == "" }

// serve runs tasks until none is left for this goroutine. It must have the turn.
func (b *batch) serve() {
	for b.mayStartTask() && (b.goroutines == 1 || b.goroutines <= b.limit()) {
		b.runTask()
	}
	b.goroutines--
	b.passTurn()
}

func (b *batch) runTask() {
	defer func() {
		if cause := recover(); cause != nil && b.panicked == "" {
			b.panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
		}
	}()
	// Most tasks of a long loop end without a request, so the last one can be used again.
	if b.current == nil || len(b.open) > 0 {
		b.current = &task{}
	}
	*b.current = task{targets: b.current.targets[:0]}
	b.open = append(b.open, b.current)
	defer b.end(b.current)
	b.next++
	b.work(b.next - 1)
}

// end lets out the reports that were waiting for t.
func (b *batch) end(t *task) {
	t.ended = true
	done := 0
	for _, first := range b.open {
		reports := first.reports
		first.reports = nil
		for _, report := range reports {
			report()
		}
		if !first.ended {
			break
		}
		done++
	}
	b.open = slices.Delete(b.open, 0, done)
}

func (b *batch) passTurn() {
	if len(b.queue) > 0 {
		turn := b.queue[0]
		b.queue = b.queue[1:]
		close(turn)
	}
}

// await gives up the turn while send runs.
func (b *batch) await(send func()) {
	own, turn := b.current, make(chan struct{})
	b.queue = append(b.queue, turn)
	if b.mayStartTask() && b.goroutines < b.limit() {
		b.goroutines++
		b.started.Go(b.serve)
	} else {
		b.passTurn()
	}
	// A panic must wait for the turn too, as it unwinds through the pass.
	defer func() {
		<-turn
		b.current = own
	}()
	send()
}

// yield lets the other tasks run as far as their next request.
func (b *batch) yield() {
	if b.current != nil {
		b.await(func() {})
	}
}

// overlapping returns the context for a request that other tasks need not wait for.
func (b *batch) overlapping(ctx context.Context) context.Context {
	if b.current == nil {
		return ctx
	}
	return action.WithAwait(ctx, b.await)
}

// claim waits for the earlier tasks that work on the same object, or on another kind. As in Helm, a list's
// order between kinds is what puts a Namespace, a CRD or a ServiceAccount ahead of the objects that need it.
// A task calls it for each of its objects before its first request.
func (b *batch) claim(id object.ID) {
	own := b.current
	if own == nil || slices.Contains(own.targets, id) {
		return
	}
	clashes := func(other object.ID) bool { return other == id || other.GroupKind != id.GroupKind }
	goesFirst := func(t *task) bool {
		return t != own && !t.ended && (len(t.targets) == 0 || slices.ContainsFunc(t.targets, clashes))
	}
	for slices.ContainsFunc(b.open, goesFirst) {
		b.isDraining = true
		b.yield()
	}
	b.isDraining = false
	own.targets = append(own.targets, id)
}

// claimAll waits for all earlier tasks, and makes all later ones wait, by claiming a kind that no object has.
func (b *batch) claimAll() { b.claim(object.ID{}) }

// inOrder calls report once all earlier tasks have ended. report must not call inOrder.
func (b *batch) inOrder(report func()) {
	if b.current == nil || b.current == b.open[0] {
		report()
		return
	}
	b.current.reports = append(b.current.reports, report)
}
