// Package action is the contract between the engine and the actions of steps.
// An action reaches the outside only through a Client, so that it behaves the
// same against a cluster, in a dry run and with no cluster at all.
package action

import (
	"context"
	"encoding/json"
	"time"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// Action is a compiled action. One value serves every parent at once, so Run
// keeps nothing in it.
type Action interface {
	rule.Action
	// Run carries the action out for one step or loop item. It must not block on
	// anything but the Client. An error leaves the step without a value: a *Wait
	// makes it wait, an expression's error or a terminal *Failure fails it, and
	// any other is transient.
	Run(context.Context, *Run) (Result, error)
}

// Namer is an Action that makes a child.
type Namer interface {
	// Name says which child Run would make, and changes nothing.
	Name(*Run) (object.Kind, object.Key, error)
}

// Observer is an Action that can give its value as things stand. Paced loops
// use that, and so does the status of a parent that is being deleted.
type Observer interface {
	// Observe changes nothing and starts no call.
	Observe(context.Context, *Run) (Result, error)
}

// Recaller is an Action whose value outlives the step, for finalizer steps to read.
type Recaller interface {
	// Recall returns the value held in a step's state, or nil.
	Recall(state json.RawMessage) any
}

// Type is an action as the registry holds it.
type Type struct {
	rule.Syntax
	// Cleanup takes back the work of a step that is skipped or gone, and is called
	// until it returns nil. Its Run has a Step only while the rule has the
	// step, and any variable may lack a value. Without Cleanup, the step's state is just dropped.
	Cleanup func(context.Context, *Run) error
	// CleanupParent is Cleanup for a patch of the parent, whose state is on the parent itself.
	CleanupParent func(context.Context, *Run, object.PatchEntry) error
}

// Registry is the set of actions that rules may use.
type Registry []Type

// Syntax returns what the rule parser needs.
func (r Registry) Syntax() []rule.Syntax {
	syntax := make([]rule.Syntax, len(r))
	for i, t := range r {
		syntax[i] = t.Syntax
	}
	return syntax
}

// Find returns the action with that key.
func (r Registry) Find(key string) (Type, bool) {
	for _, t := range r {
		if t.Key.Name == key {
			return t, true
		}
	}
	return Type{}, false
}

// Result is what an action gives its step.
type Result struct {
	Value  expr.Value
	Found  bool
	Health object.Health
	// IsStale is set when the value's status is from before a change, so that no readyWhen may go by it.
	IsStale bool
	// Manifest is the child as the rule describes it, if it was rendered.
	Manifest object.Object
	// Live is the child from which Value and Health were taken, if there is one.
	Live *object.Observed
	// Patched is the object whose fields the action has set, or found in place.
	Patched object.ID
	// Deleted is the object that the action has just deleted, or zero.
	Deleted object.ID
}

// Ready returns the result of an action that is ready once it has a value.
func Ready(value expr.Value) Result {
	return Result{Value: value, Found: true, Health: object.Health{Ready: true}}
}

// Parent is the object that a pass is about.
type Parent struct {
	Kind   object.Kind
	Object object.Object
	ID     object.ID
	Owner  object.Owner
	// Depth counts the parents above this one.
	Depth int
	// Gone is set once the parent no longer exists. Object then holds only its name.
	Gone bool
}

// Run is one step, or one item of a loop, in one pass.
type Run struct {
	Pass
	Client Client
	Rule   *rule.Rule
	Parent *Parent
	Now    time.Time
	// Redactor must be shown every Secret that the action handles.
	Redactor *object.Redactor

	Step *rule.Step
	// StepKey is the step's stored name, also once the rule no longer has it.
	StepKey string
	// Item is the loop item's key, or "".
	Item string
	Vars expr.Vars
	// Mistake is an error that `validate` finds in the step, or in one that it reads. Nothing may be destroyed while it is set.
	Mistake error
	// Position is the item's place in a paced loop, from one. While NotItsTurn is
	// set, the action returns that in place of making or changing the item.
	Position   int
	NotItsTurn error

	// withheld holds the traced texts that were made from a Secret's values.
	withheld []string
}

// Pass is what the engine does for one Run.
type Pass interface {
	// ReserveName reserves a child's name. It fails if an earlier step has it, and
	// waits if the child's namespace is one that an earlier step has yet to make.
	ReserveName(object.ID) error
	// Claim waits for the earlier items that work on an object which is not a child. Call it for each such object before the first request.
	Claim(object.ID)
	// AddFinalizer puts the rule's finalizer on the parent. Call it before making
	// anything that only kindred can clean up. For a NamespacedRule it does nothing.
	AddFinalizer(context.Context) error
	// History returns what is known of a child from earlier passes, to read and change.
	History(object.ID) *History

	// State returns what this step or item saved last, or nil.
	State() (json.RawMessage, error)
	// SaveState replaces the state, or drops it if given nil. If needsCleanup is set, the finalizer stays until
	// Cleanup has succeeded. The state is stored before any Call of this pass starts.
	SaveState(state json.RawMessage, needsCleanup bool)
	// StoreState stores the saved state now, ahead of a write that Cleanup must be able to find.
	StoreState(context.Context) error
	// HasRun reports whether a step or item came earlier in this pass, and was not skipped.
	HasRun(stepKey, item string) bool
	// LatestParent returns the parent as this pass last wrote it. It must not be changed.
	LatestParent() object.Object
	// HasSibling reports whether the state of another step or item with this action
	// has a tag. The action must always pass the same tagsOf, whose results are cached.
	HasSibling(tag string, tagsOf func(json.RawMessage) []string) bool
	// Call does slow work off the workers. Until it has succeeded, it returns
	// a wait or a failure, which the action should return unchanged.
	Call(context.Context, Call) (Reply, error)

	// WakeAt asks for another pass at that time.
	WakeAt(time.Time)
	// Warn reports something that fails no step. The reason is one word in CamelCase.
	Warn(reason, message string)
	// RecordError reports an error in work that the step's value does not depend on,
	// and has the pass tried again.
	RecordError(error)
	// Explain says what the next write to a child is, and why, for the log.
	Explain(verb Verb, why string)
	// Repaired counts a child that was put back as the rule wants it.
	Repaired(object.ID)
}

// History is what one process has learnt about a child. It is lost on restart,
// so it may save requests but never decide the end state.
type History struct {
	// Lost is the child as last seen, if it has since left the watch.
	Lost *object.Observed
	// Foreign is set when the name was last found taken.
	Foreign bool
	// SettledHash and SettledFields describe a child that applying again does
	// not change, although its managed fields leave that open.
	SettledHash   string
	SettledFields object.FieldSet
	// Patched is set for an object that is patched, and need not be a child.
	Patched bool
	// Repairs counts the repairs, and Deletions how often a step has deleted an object of this name.
	Repairs, Deletions Streak
}

// RepairWindow is how long a child must be left alone for its repairs to be forgotten.
const RepairWindow = time.Minute

// WasJustDeleted reports whether a step's last deletion of this name is still remembered.
func (h *History) WasJustDeleted(now time.Time) bool {
	return h.Deletions.IsRecent(now)
}

// IsEmpty reports whether there is nothing worth keeping in h.
func (h *History) IsEmpty(now time.Time) bool {
	return !h.WasJustDeleted(now) && h.Lost == nil && !h.Foreign && h.SettledHash == "" && !h.Repairs.IsRecent(now)
}
