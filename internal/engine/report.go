package engine

import (
	"cmp"
	"errors"
	"time"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// State is how a parent, a step or a loop item stands. Metrics and rule tests show these words.
type State string

// The states of steps; a parent has Ready, Waiting or Failed too.
const (
	Ready   State = "ready"
	Skipped State = "skipped"
	// Unready is a step that ran, and whose object is not ready yet.
	Unready State = "unready"
	// Waiting is a step that could not run, or whose failure may still pass.
	Waiting State = "waiting"
	Failed  State = "failed"
)

// The states that only a parent has.
const (
	Paused    State = "paused"
	Deleting  State = "deleting"
	Unmatched State = "unmatched"
)

// Report is what a pass found and did.
type Report struct {
	State State
	// Message says what keeps the parent from being ready, if anything does.
	Message string
	// Steps holds the steps that were run: the finalizer's, for a parent being deleted.
	Steps []*Step
	// Status is the parent's status after the pass, if the rule writes one and got that far.
	Status  object.Object
	Notices []Notice
	Repairs []object.ID
	// Changes holds the writes to children and the requests, in order.
	Changes []Change
	// OverLimit is the first failure that is for a limit on expressions, if there is one.
	OverLimit string
	// IsShortOfMemory is set if the process had no room for the pass, which then shows little of what the rule does.
	IsShortOfMemory bool
	// WroteStatus is set when the status had to be changed.
	WroteStatus bool

	// WakeAt is the time of the next pass, or zero.
	WakeAt time.Time
	// Retry asks for another pass in RetryAfter, and Again for one now.
	Retry, Again bool
	RetryAfter   time.Duration
	// Working is set while kindred itself has more to do, as opposed to waiting for others.
	Working bool
	// Carry goes into the next pass over this parent. It is nil if there is nothing to carry.
	Carry *Carry
	// Redactor knows the Secrets that the pass saw. Messages have been through it.
	Redactor *object.Redactor
}

// Step is the outcome of one step, or of one item of a loop.
type Step struct {
	Step *rule.Step
	// Item is the key of a loop item.
	Item    string
	State   State
	Message string
	// Items holds the items of a loop.
	Items []*Step
	// Child is the object that the step names, or zero.
	Child object.ID
	// Manifest is that object as the rule describes it, if it was rendered. It may hold a Secret's values.
	Manifest object.Object
	// Deleted is the object that the step has deleted in this pass, or zero.
	Deleted object.ID
	// Patched is the object whose fields the step has set or found in place, or zero.
	Patched object.ID

	// value is nil for a step that could not run.
	value expr.Value
	// live is the child as the action left it, or nil.
	live *object.Observed
	// position is an item's place in its list, from one.
	position int
	// awaitsTurn is set when only maxUnavailable has kept an item from running.
	awaitsTurn bool
	// label stands in for a key that is a hash, where the item is a manifest.
	label string
	found bool
	// alive is set when the step may yet become ready by itself; hopeless, when it cannot.
	alive, hopeless bool
	// undecided is set when it is not known whether the step would be skipped.
	undecided bool
	// health is the action's own judgement, before readyWhen and failedWhen.
	health object.Health
	// unknown is set when nothing can be said of the step, not even that it is not ready.
	unknown bool
}

// Name returns the step's id, with the label of an item.
func (s *Step) Name() string { return slot{step: s.Step.ID, item: s.Label()}.name() }

// KeyedName returns the step's id, with the stored key of an item.
func (s *Step) KeyedName() string { return slot{step: s.Step.ID, item: s.Item}.name() }

// Label names a loop item for people.
func (s *Step) Label() string { return source.Printable(cmp.Or(s.label, s.Item)) }

// mayQuoteSecret reports whether the details of err must be withheld. A step that can make
// Secrets, and reads none, has nothing to hide in what is said of a child of another kind.
func (s *Step) mayQuoteSecret(err error) bool {
	_, isEvaluation := errors.AsType[*expr.Error](err)
	return s.Step.Secret && (s.Step.ReadsSecret || isEvaluation || s.Child.Name == "" || object.IsSecret(s.Child.GroupKind))
}

// Leaves returns the steps, with the items of each loop in its place. A loop without items stays.
func (r *Report) Leaves() []*Step {
	var leaves []*Step
	for _, s := range r.Steps {
		if len(s.Items) == 0 {
			leaves = append(leaves, s)
		}
		leaves = append(leaves, s.Items...)
	}
	return leaves
}

// Severity says who should hear of a Notice.
type Severity uint8

// The severities.
const (
	// RuleWarning is about the rule, and is logged once for all its parents.
	RuleWarning Severity = iota
	// Info, Warning and Failure are logged, and recorded as Events on the parent.
	Info
	Warning
	Failure
)

// Notice is something that people should hear of.
type Notice struct {
	Severity Severity
	// Reason is one word in CamelCase.
	Reason string
	// Pos is the place in the rule, if there is one.
	Pos     source.Pos
	Message string
}

// outcomeOf sums steps up. A failure is named ahead of a mere wait.
func outcomeOf(steps []*Step) (State, string) {
	first := firstBlocking(steps)
	if first == nil {
		return Ready, ""
	}
	if item := firstBlocking(first.Items); item != nil {
		first = item
	}
	if first.State == Failed {
		return Failed, first.Name() + ": " + first.Message
	}
	return Waiting, first.Name() + ": " + first.Message
}

func firstBlocking(steps []*Step) (first *Step) {
	for _, s := range steps {
		switch {
		case s.State == Failed:
			return s
		case first == nil && s.State != Ready && s.State != Skipped:
			first = s
		}
	}
	return first
}

// Found reports whether the step's action found or made anything.
func (s *Step) Found() bool { return s.found }
