package controller

import (
	"context"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
)

// Runner runs one rule for a Pool, with a RuleController for each of its revisions in use.
type Runner interface {
	// SetRule is called first, and then for each change of the rule. It never overlaps with Start or Stop.
	SetRule(*rule.Rule)
	Start(tookOver bool)
	Stop()
	// Loaded returns the controller of the rule as it was last loaded.
	Loaded() *RuleController
	// Controllers returns that one, and then those of the other revisions in use.
	Controllers() []*RuleController
	// BeginPass is that of the controller which the parent belongs to.
	BeginPass(context.Context, object.Key) (*Pass, error)
	// Err says why no pass can run, if none can. For an object, and a rule that has an account, it also names any permission that is missing.
	Err() error
	// Stalled says why a change of the rule does not go on, if it does not.
	Stalled() error
	// Rollout returns the rule's revisions in use, or nil if no rollout could guard it. It must not be changed.
	Rollout() *state.Rollout
	// IsSettled reports whether every pass that is due has been enqueued.
	IsSettled() bool
}

// RunnerHooks is what a Pool gives to a Runner.
type RunnerHooks struct {
	Hooks
	// Forget drops what the Pool knows of the rule's parents.
	Forget func()
}
