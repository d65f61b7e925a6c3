// Package preview works out what rules would do to a cluster, by running the
// engine in a Client that turns each write into a dry run. It may never store
// anything, send an http step's request or record an Event, and nothing that
// it returns holds a Secret's values.
package preview

import (
	"slices"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/simulate"
)

// Verb is what would happen to an object.
type Verb string

// The verbs. Scripts read them.
const (
	Create  Verb = "create"
	Update  Verb = "change"
	Replace Verb = "replace"
	Delete  Verb = "delete"
	// Status and Finalizers are changes of the parent.
	Status     Verb = "status"
	Finalizers Verb = "finalizers"
)

// Change is what would become of one object.
type Change struct {
	Verb       Verb
	APIVersion string
	ID         object.ID
	// Before and After are free of server noise. They are equal if only kindred's ownership labels change.
	Before, After object.Object
	// Local says why the server was not asked, if it was not.
	Local string
	// stamp tells this change from another that looks the same in brief.
	stamp string
}

// Request is a call that would be made.
type Request struct {
	Step  string `json:"step"`
	Title string `json:"title"`
	// Details is nil if it may hold a Secret's values.
	Details object.Object `json:"details,omitempty"`
	// Unknown is set when steps wait for the response, so that the plan stops short.
	Unknown bool `json:"awaited,omitempty"`
	isUndo  bool
}

// Plan is what one rule would do for one parent, until it has to wait for others.
type Plan struct {
	Rule   string
	Parent object.ID
	// State and Message are how the parent would then stand.
	State   engine.State
	Message string

	Changes  []Change
	Requests []Request
	Events   []action.Event
	// Removals holds what would be deleted, replaced or undone, unless the parent itself is being deleted.
	Removals []engine.Removal
	// Failures holds the work that cannot be done, and Warnings all else worth saying.
	Failures, Warnings []string
	// IsShortOfMemory is set if the plan stops short because the process had no room for it.
	IsShortOfMemory bool
	// Steps is set by Explain.
	Steps []*Node
	// OtherRevision is set by Explain for a parent that kindred runs under another revision. It says which, and why.
	OtherRevision string
	// WakeAt is when the rule has asked for its next pass, or zero. The plan holds only until then.
	WakeAt time.Time
	// Above is set by Follow: it is the plan that has this one's parent as a child.
	Above *Plan

	// id holds Parent as it is, even if the name is made from a Secret.
	id planID
	// given is set if the parent is one of -f.
	given *standIn
	// children holds those that may be parents too, and below the plans that Follow has for them.
	children []followedChild
	below    []*Plan
	descent  simulate.Descent
	// entries and order are the writes of a followed child's deletion.
	entries map[object.ID]*entry
	order   []object.ID
	// again is when the plan may change although nothing else does, or zero.
	again time.Time
	// outputs holds what its pure calls gave.
	outputs map[callID]*action.Reply
	// wanted is set when the user has named the parent.
	wanted bool
	// takesBack is set when a patch would be taken back.
	takesBack bool
}

const unmatched = "the rule's `watch` does not match it"

// IsEmpty reports whether the rule would do nothing.
func (p *Plan) IsEmpty() bool { return len(p.Changes)+len(p.Requests)+len(p.Events) == 0 }

// Removes reports whether anything would be deleted, replaced or undone, for whatever reason.
func (p *Plan) Removes() bool {
	return p.takesBack || slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Verb == Delete || c.Verb == Replace }) ||
		slices.ContainsFunc(p.Requests, func(r Request) bool { return r.isUndo })
}

// Name returns the parent and the rule, for messages.
func (p *Plan) Name() string { return p.Parent.String() + " (rule " + p.Rule + ")" }

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// isStranger is true for an object of the watched kind that the rule has nothing to do with.
func (p *Plan) isStranger() bool {
	return p.State == engine.Unmatched && !p.wanted && p.IsEmpty() && len(p.Failures)+len(p.Warnings) == 0
}
