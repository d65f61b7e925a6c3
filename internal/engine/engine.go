// Package engine runs one pass of one rule over one parent: steps, status,
// pruning and deletion. It reaches the outside only through an action.Client,
// reads no clock, and knows no action by name.
package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// Input is what a pass is about.
type Input struct {
	Rule    *rule.Rule
	Actions action.Registry
	Client  action.Client
	// Kind is the parent's, and Parent holds at least what ParentTransform keeps.
	Kind   object.Kind
	Parent *object.Observed
	// Gone is set when the parent is known to have been deleted, and no longer exists.
	Gone bool
	// Replaced is set beside Gone when another parent has the name by now.
	Replaced bool
	// Orphaned is set when the parent has been seen with the `orphan` finalizer, which it soon loses.
	Orphaned bool
	// FormerFinalizers are the names that the rule's finalizer has had.
	FormerFinalizers []string
	// NeverPatchedParents is set if no form of the rule is known to have patched its parents. A note that says so is then not believed.
	NeverPatchedParents bool
	// DroppedConditions holds the types of the conditions that have left the rule, and when each did.
	DroppedConditions map[string]time.Time
	// Mistakes holds the errors of `validate`. What has one removes nothing and undoes nothing.
	Mistakes rule.Mistakes
	// FarKinds are the kinds whose children may be in other namespaces, also from an earlier form of the rule.
	FarKinds []schema.GroupKind
	// ForbiddenKinds are those that the rule once made and may no longer list. They hold up no parent.
	ForbiddenKinds []schema.GroupKind
	// Lost holds the children that have left the watch since the last pass.
	Lost []action.Child
	// Carry is what the last pass over this parent returned, or nil.
	Carry *Carry
	Now   time.Time
	// OnChange, if set, hears of each change as it is made.
	OnChange func(Change)
	// MayRemove, if set, is asked before each removal, except those of a parent's own deletion. An error keeps it from happening.
	MayRemove func(Removal) error
	// SkipsTurns is set for a plan, which shows and counts also the changes and removals that would wait their turn.
	SkipsTurns bool
	// OnCostly and OnLarge are those of expr.Limits.
	OnCostly, OnLarge func()
	// MaxRequests, if set, says how many requests of one loop or one removal may be under way at this moment.
	MaxRequests func() int
	// CachesItems lets a loop pass over its unchanged items, which then have no Manifest. It needs real resourceVersions.
	CachesItems bool
}

// pass puts the parts together, and decides in which order they work. A part
// knows only the parts listed before it, and none knows the pass.
type pass struct {
	Input
	report    *reporter
	changes   *changeLog
	parent    *liveParent
	finalizer *finalizer
	record    *record
	wanted    *wantedSet
	vars      *variables
	runner    *stepRunner
	pruner    *pruner
	status    *statusWriter
}

// Run makes one pass. Everything that went wrong is in the report.
func Run(ctx context.Context, in Input) *Report {
	p := newPass(ctx, in)
	if p.isBeyondNamespace() {
		return p.report.finish()
	}
	matches, err := p.matches()
	p.changes.cause = p.causeOfRemovals(matches)
	isPaused := !in.Parent.Deleting && p.parent.Object.Text("metadata", "annotations", object.AnnotationPaused) == "true"
	switch {
	case !isPaused && !p.takeFromFormerNames(ctx, p.runner.client):
	case in.Gone:
		p.cleanUpGone(ctx)
	case in.Parent.Deleting && (matches || err != nil):
		p.finalize(ctx)
	case isPaused:
		p.report.State, p.report.Message = Paused, "the annotation "+object.AnnotationPaused+" is set"
	case err != nil:
		p.report.recordError("watch.when", p.Rule.Watch.Pos, err, object.IsSecret(in.Kind.GroupKind()))
	case !matches:
		p.report.State = Unmatched
		if p.markNotSelected(ctx) {
			p.cleanUpUnmatched(ctx)
		}
	default:
		p.noteSelected()
		p.reconcile(ctx)
	}
	// No watch reports our own write to the parent.
	p.report.Again = p.report.Again || p.parent.isPatched
	p.slowDownIfOverBudget()
	p.changes.streaks.finish()
	p.Carry.failures = p.report.failures
	p.Carry.wording = p.Carry.wording.after(p.report.Notices)
	if p.Carry.compact(p.Now) {
		p.report.Carry = p.Carry
	}
	return p.report.finish()
}

func newPass(ctx context.Context, in Input) *pass {
	if in.Carry == nil {
		in.Carry = &Carry{}
	}
	if in.Rule.Namespace != "" {
		in.Client = confinedClient{Client: in.Client, namespace: in.Rule.Namespace}
	}
	for _, child := range in.Lost {
		in.Carry.history(child.ID).Lost = child.Observed
	}
	p := &pass{Input: in, report: newReporter(in.Rule, in.Carry.failures, in.Now), parent: newLiveParent(in)}
	p.report.batch.limit = in.MaxRequests
	p.changes = &changeLog{rule: in.Rule, report: p.report, onChange: in.OnChange, mayRemove: in.MayRemove, parent: in.Parent.ID}
	p.changes.streaks = patchStreaks{carry: in.Carry, report: p.report}
	client := &recordingClient{Client: in.Client, log: p.changes, parent: p.parent}
	in.Client, p.Client = client, client
	p.report.Redactor.Learn(p.parent.Object)
	self := in.Carry.withStableGeneration(p.parent.Object, !in.Kind.HasStatus && in.Rule.WritesStatus())

	p.finalizer = &finalizer{rule: in.Rule, formerNames: in.FormerFinalizers, forbiddenKinds: in.ForbiddenKinds, parent: p.parent, report: p.report}
	p.record = &record{isDeleting: in.Gone || in.Parent.Deleting, rule: in.Rule, client: in.Client, report: p.report}
	p.wanted = &wantedSet{rule: in.Rule, client: in.Client, parent: p.parent}
	p.vars = &variables{client: in.Client, report: p.report, self: expr.Data(self, rule.VarSelf), params: expr.Data(in.Rule.Params, rule.VarParams)}
	p.vars.budgets = newBudgets(ctx, in)
	p.runner = &stepRunner{
		rule: in.Rule, actions: in.Actions, client: client, carry: in.Carry, report: p.report,
		parent: p.parent, finalizer: p.finalizer, record: p.record, wanted: p.wanted, vars: p.vars, mistakes: in.Mistakes,
		skipsTurns: in.SkipsTurns, cachesItems: in.CachesItems, lastOutcomes: in.Carry.outcomes,
	}
	in.Carry.outcomes = nil
	p.pruner = &pruner{rule: in.Rule, client: in.Client, carry: in.Carry, report: p.report, parent: p.parent, wanted: p.wanted}
	p.status = &statusWriter{rule: in.Rule, client: in.Client, carry: in.Carry, report: p.report, parent: p.parent, vars: p.vars, dropped: in.DroppedConditions}
	return p
}

func (p *pass) matches() (bool, error) {
	if p.Gone || !p.Rule.Watch.Selects(p.parent.Object) {
		return false, nil
	}
	if p.Rule.Watch.When == nil {
		return true, nil
	}
	matches, err := p.Rule.Watch.When.Bool(p.vars.forSteps())
	if mistake := p.Mistakes[nil]; mistake != nil && err == nil && !matches && p.hasAnythingToLose() {
		return false, action.HeldBack("nothing is removed or undone", mistake)
	}
	return matches, err
}

func (p *pass) causeOfRemovals(matches bool) Cause {
	switch {
	case p.Gone || p.Parent.Deleting:
		return ParentDeleted
	case !matches:
		return NotSelected
	}
	return Unwanted
}

// reconcile runs the steps, then writes the status, and only then removes what is no longer wanted.
func (p *pass) reconcile(ctx context.Context) {
	if p.Rule.Finalizer.IsAlwaysNeeded() {
		if err := p.finalizer.add(ctx); err != nil {
			p.report.recordError("finalizer", p.Rule.Watch.Pos, err, false)
			return
		}
	}
	p.runner.run(ctx, p.Rule.Steps)
	if deleted := p.changes.afterOwnDeletion(); deleted != nil {
		p.report.State, p.report.Message = Deleting, deleted.Error()
		// The deletion's own pass does the rest, and needs the record for its undos.
		_ = p.record.flush(ctx) // A failure has been reported.
		return
	}
	p.report.State, p.report.Message = outcomeOf(p.report.Steps)
	p.pruner.detachKept(ctx)
	p.holdForKept(ctx)
	p.pruner.updateReferences(ctx)
	p.runner.invalidateUnused(ctx)
	flushErr := p.record.flush(ctx)
	if p.report.briefWait {
		return
	}
	p.setTimer()
	if !p.status.write(ctx) || flushErr != nil || p.vars.budgets.areExceeded() {
		return
	}
	removed := p.removeInOrder(ctx, removalSet{
		children:      func(child action.Child) bool { return !p.wanted.has(child.ID, child.Ownership.Labels) },
		states:        func(state action.StepState) bool { return !p.record.inUse(state) },
		parentPatches: p.runner.isUnwanted,
	})
	p.reportRemovals(ctx)
	p.noteWaitingRemoval(removed.waiting)
	if removed.cleanupErr == nil && removed.waiting == nil && p.finalizer.isPresent() && !p.needsFinalizer() {
		p.finalizer.remove(ctx)
	}
}

// needsFinalizer reports whether anything is left, or may be, that only kindred can clean up.
func (p *pass) needsFinalizer() bool {
	children, unseen := p.Client.Children()
	return p.finalizer.requested || len(unseen) > 0 || slices.ContainsFunc(p.record.sorted(), needsCleanup) ||
		slices.ContainsFunc(children, func(child action.Child) bool { return p.parent.lacksOwnerRef(child) && !p.pruner.isKept(child) })
}

func (p *pass) setTimer() {
	at, err := p.Rule.WakeAt.Time(p.vars.afterSteps())
	if err != nil && !isAbsent(err) && !isUnknown(err) {
		p.report.recordError("wakeAt", p.Rule.WakeAt.Pos(), err, p.Rule.StatusIsSecret)
	}
	p.report.wakeAt(at)
}
