package expr

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"yamtam.io/kindred/internal/source"
)

const (
	// passCost is a few seconds' work, and leaves 5,000 for each item of the longest loop.
	passCost = 50 * costLimit
	// statusCost is apart from passCost, so that a status can still say that the steps have used theirs up.
	statusCost = 10 * costLimit
	// resultBytesPerUnit prices the encoding, hashing and sending of a result, even of one that is merely shared.
	resultBytesPerUnit = 20
	// longTextBytesPerUnit lets a pass copy a Secret or a file into more children than etcd could store.
	longTextBytesPerUnit = 200

	passBytes = 256 << 20
	// largeBytes is where Limits.OnLarge is called.
	largeBytes = 32 << 20
	// The rules of a namespace have less memory, and a limit on their values with each use of a shared one counted.
	namespacedBytes     = 64 << 20
	namespacedUsedBytes = 32 << 20
)

// Limits adapts a Budget to its pass. The functions are optional, and each is called at most once.
type Limits struct {
	IsNamespaced bool
	// OnCostly is called when the pass has cost more than one expression may.
	OnCostly func()
	// OnLarge is called when the pass comes to hold much memory, or grows while there is little. The pass waits until it returns.
	OnLarge func()
}

// Budget bounds the work and the memory of all the evaluations of one pass, and ends them with its context.
// It goes by counts and not by the clock, so the same pass gets the same answer on any machine that has the
// memory for it. Once it is used up, every expression fails with the same error. It is safe for concurrent use.
type Budget struct {
	interruption func() error
	limits       Limits
	maxCost      int64
	cost         atomic.Int64
	exceeded     atomic.Pointer[Error]

	mu         sync.Mutex
	held, used tally
	heap       heapWatch
	isLarge    bool
}

// NewBudget returns the budget of one pass.
func NewBudget(ctx context.Context, limits Limits) *Budget {
	return newBudget(ctx.Err, limits, passCost)
}

// ForStatus returns a further, smaller budget, for what is evaluated after the steps.
func (b *Budget) ForStatus() *Budget {
	return newBudget(b.interruption, Limits{IsNamespaced: b.limits.IsNamespaced, OnCostly: b.limits.OnCostly}, statusCost)
}

func newBudget(interruption func() error, limits Limits, maxCost int64) *Budget {
	b := &Budget{interruption: interruption, limits: limits, maxCost: maxCost, held: tally{limit: passBytes}}
	if limits.IsNamespaced {
		b.held.limit = namespacedBytes
		b.used = tally{limit: namespacedUsedBytes, countsEachUse: true}
	}
	return b
}

// Over returns vars, with all that is evaluated over them charged to b.
func (b *Budget) Over(vars Vars) Vars { return &budgeted{Vars: vars, budget: b} }

type budgeted struct {
	Vars
	budget *Budget
}

// budgetOf returns the budget that vars are charged to. Outside a pass, each evaluation has one of its own.
func budgetOf(vars Vars) *Budget {
	switch vars := vars.(type) {
	case *budgeted:
		return vars.budget
	case *binding:
		return budgetOf(vars.parent)
	case *arguments:
		return vars.caller.budget
	}
	return NewBudget(context.Background(), Limits{})
}

// budgetError says which limit a pass is over. It quotes no value.
type budgetError struct {
	message string
	// isForHeap is set if the limit is that of the process, and not the pass's own.
	isForHeap bool
}

func (e budgetError) Error() string { return e.message }

// IsOverBudget reports whether err says that a Budget is used up.
func IsOverBudget(err error) bool {
	_, ok := errors.AsType[budgetError](err)
	return ok
}

// IsShortOfMemory reports whether err says that the process had no room for a pass.
// Unlike the other limits, that says little about the next pass.
func IsShortOfMemory(err error) bool {
	exceeded, _ := errors.AsType[budgetError](err)
	return exceeded.isForHeap
}

// IsStopped reports whether err is about the pass, and so says nothing of the expression's value.
func IsStopped(err error) bool {
	return IsOverBudget(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// Exceeded returns an error that names the limit and where it was passed, or nil while there is budget left.
func (b *Budget) Exceeded() error {
	if err := b.exceeded.Load(); err != nil {
		return err
	}
	return nil
}

// stopped says why nothing more may be evaluated, if nothing may.
func (b *Budget) stopped() error {
	if err := b.interruption(); err != nil {
		return err
	}
	return b.Exceeded()
}

func (b *Budget) exceed(pos source.Pos, format string, args ...any) {
	b.exceeded.CompareAndSwap(nil, &Error{Pos: pos, Err: budgetError{message: fmt.Sprintf(format, args...)}})
}

func (b *Budget) exceedHeap(pos source.Pos) {
	message := fmt.Sprintf("the values of the steps and their items do not fit in the %d MiB that GOMEMLIMIT gives kindred; "+
		"keep only the fields that are needed, split the work among several parents, or give kindred more memory", heapLimit()>>20)
	b.exceeded.CompareAndSwap(nil, &Error{Pos: pos, Err: budgetError{message: message, isForHeap: true}})
}

// spend charges for work that was done at pos.
func (b *Budget) spend(pos source.Pos, cost int) error {
	total := b.cost.Add(int64(cost))
	if b.limits.OnCostly != nil && total > costLimit && total-int64(cost) <= costLimit {
		b.limits.OnCostly()
	}
	if total > b.maxCost {
		b.exceed(pos, "the expressions and their results are together over the cost limit of %d for one parent; "+
			"work out in a `value` step what loop items repeat, or split the work among several parents", b.maxCost)
	}
	return b.Exceeded()
}

// Hold counts values, each a Value or JSON, that stay in memory until the pass ends.
func (b *Budget) Hold(pos source.Pos, values ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, value := range values {
		b.held.add(value)
		if b.used.countsEachUse {
			b.used.add(value)
		}
	}
	b.checkMemory(pos, 0)
}

// HoldBytes counts memory that is not in a value.
func (b *Budget) HoldBytes(pos source.Pos, bytes int) { b.Charge(pos, Usage{held: bytes}) }

// Usage is a part of a Budget.
type Usage struct{ cost, held, used int }

// Usage returns what has been used so far.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{cost: int(b.cost.Load()), held: b.held.bytes, used: b.used.bytes}
}

// Since returns what u has more than earlier.
func (u Usage) Since(earlier Usage) Usage {
	return Usage{cost: u.cost - earlier.cost, held: u.held - earlier.held, used: u.used - earlier.used}
}

// Plus returns the sum of two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{cost: u.cost + other.cost, held: u.held + other.held, used: u.used + other.used}
}

// Charge counts work whose result a cache has supplied. Otherwise a pass could fit its budget only until the next restart.
func (b *Budget) Charge(pos source.Pos, u Usage) {
	_ = b.spend(pos, u.cost) // Exceeded returns the same.
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held.bytes += u.held
	b.used.bytes += u.used
	b.checkMemory(pos, 0)
}

// holdBriefly checks that there is room for a value that is being put together.
func (b *Budget) holdBriefly(pos source.Pos, bytes int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.checkMemory(pos, bytes)
	return b.Exceeded()
}

func (b *Budget) checkMemory(pos source.Pos, more int) {
	const message = "the values of the steps and their items are together over the limit of %d MiB for one parent; " +
		"keep only the fields that are needed, or split the work among several parents"
	switch bytes := b.held.bytes + more; {
	case b.used.isFull():
		b.exceed(pos, message, b.used.limit>>20)
	case bytes > b.held.limit:
		b.exceed(pos, message, b.held.limit>>20)
	case b.Exceeded() != nil:
	case b.heap.isFull(bytes):
		b.exceedHeap(pos)
	case (bytes > largeBytes || b.heap.wasTight) && !b.isLarge && b.limits.OnLarge != nil:
		b.isLarge = true
		b.limits.OnLarge()
	}
}
