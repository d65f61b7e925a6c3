package preview

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

const (
	// maxPasses ends the plan of a rule that keeps changing its own status.
	maxPasses = 100
	// retryInterval is how soon a plan that met a failure is made again.
	retryInterval = 10 * time.Second
)

// Planner makes plans. Once it has been told of CRDs and given objects, it is safe for concurrent use.
type Planner struct {
	env *controller.Env
	// dry is the only client that this package writes with.
	dry     *cluster.Cluster
	actions action.Registry
	catalog *schema.Catalog
	// unsettled holds the kinds whose CRD would be installed or changed: the server cannot judge them yet.
	unsettled map[kschema.GroupKind]string
	// given holds the objects that lookups find as if they had been applied.
	given map[object.ID]object.Object
	// followed holds the rules into which children are followed.
	followed []*rule.Rule
}

// NewPlanner returns a Planner. The catalog holds the CRDs that the user gave.
func NewPlanner(env *controller.Env, actions action.Registry, catalog *schema.Catalog) *Planner {
	env = new(*env)
	env.ReadOnly = true
	return &Planner{
		env: env, dry: env.Cluster.DryRun(), actions: actions, catalog: catalog,
		unsettled: map[kschema.GroupKind]string{}, given: map[object.ID]object.Object{},
	}
}

// job is one parent to plan for.
type job struct {
	key object.Key
	// standIn, if set, takes the place of the live parent.
	standIn *standIn
	// explain asks for the steps as they stand now, which the first pass shows.
	explain bool
	// outputs spares running a plug-in again for the same input.
	outputs map[callID]*action.Reply

	// inherited is set if the parent is another plan's child.
	inherited *inheritedSecrets
	// isDeletion is set if that plan deletes it. If it replaces it, deletion is the plan for the old one.
	isDeletion bool
	deletion   *Plan
}

// plan returns nil if there is no such parent, or the rule cannot run yet.
func (p *Planner) plan(ctx context.Context, c *controller.RuleController, j job) (plan *Plan, err error) {
	defer recoverAs(j.key, &plan, &err)
	var parent object.Object
	if j.standIn != nil {
		parent = j.standIn.object
	}
	pass, err := c.BeginPass(ctx, j.key, parent)
	if pass == nil {
		return nil, err
	}
	defer pass.Close()
	plan, report := p.simulate(ctx, pass.Input, j)
	pass.Finish(report)
	return plan, nil
}

// simulate makes the passes that `run --once` would. Like a process that has just
// started it knows nothing of earlier ones, and it leaves nothing for later ones.
func (p *Planner) simulate(ctx context.Context, in engine.Input, j job) (*Plan, *engine.Report) {
	pc := newPlanClient(ctx, p, in, j.standIn)
	pc.earlier, pc.plan.outputs = j.outputs, map[callID]*action.Reply{}
	if j.inherited != nil {
		pc.inherit(j.inherited)
	}
	if j.deletion != nil {
		pc.continueAfter(j.deletion)
	}
	children, _ := in.Client.Children()
	in.Client, in.Carry, in.Lost = pc, nil, nil
	in.SkipsTurns = !j.explain || j.isDeletion
	in.MayRemove = func(removal engine.Removal) error {
		pc.plan.Removals = appendNew(pc.plan.Removals, removal)
		return nil
	}
	var report *engine.Report
	for pass, idle := 1, 0; ; pass++ {
		writes := pc.writes
		report = engine.Run(ctx, in)
		pc.redactors = append(pc.redactors, report.Redactor)
		pc.noteWarnings(report)
		if pc.writes == writes {
			idle++
		}
		// A failure that may pass is tried until the rule would call it final.
		if j.explain || pc.parentGone || ctx.Err() != nil || (pc.writes == writes && (!report.Working || idle > in.Rule.Retries)) {
			break
		}
		if pass == maxPasses {
			pc.plan.Warnings = append(pc.plan.Warnings, "the rule keeps making changes in every pass; only the first passes are shown")
			break
		}
		in.Carry, in.Parent = report.Carry, object.Observe(pc.parent, engine.ParentTransform(in.Rule, in.Kind))
	}
	report.Carry = nil
	if j.isDeletion {
		pc.collectGarbage(ctx)
	}
	pc.finish(report)
	if report.State == engine.Unmatched && report.Message == "" {
		pc.plan.Message = unmatched
	}
	if j.explain {
		pc.plan.Steps = pc.explain(report, children)
		if report.State == engine.Deleting && report.Message == "" && !j.isDeletion {
			pc.plan.Message = pc.deletionReason()
		}
	}
	pc.noteFollowed(j, children)
	return pc.plan, report
}

func (pc *planClient) noteWarnings(report *engine.Report) {
	for _, notice := range report.Notices {
		if notice.Severity == engine.Warning || notice.Severity == engine.RuleWarning {
			pc.plan.Warnings = appendNew(pc.plan.Warnings, notice.Message)
		}
	}
}

// finish fills in the plan from what the passes have left.
func (pc *planClient) finish(last *engine.Report) {
	plan := pc.plan
	plan.State, plan.Message, plan.again = last.State, last.Message, last.WakeAt
	plan.WakeAt = last.WakeAt
	plan.IsShortOfMemory = last.IsShortOfMemory
	for _, notice := range last.Notices {
		// A child that has failed is a fact about the cluster, not work that cannot be done.
		if notice.Severity == engine.Failure && notice.Reason != action.ReasonUnhealthy {
			plan.Failures = appendNew(plan.Failures, notice.Message)
		}
	}
	if retry := time.Now().Add(retryInterval); last.Retry && (plan.again.IsZero() || retry.Before(plan.again)) {
		plan.again = retry
	}
	for _, id := range pc.order {
		if change, changes := pc.describe(id, pc.entries[id]); changes {
			plan.Changes = append(plan.Changes, change)
		}
	}
	plan.Changes = append(plan.Changes, pc.describeParent()...)
	for i := range plan.Requests {
		request := &plan.Requests[i]
		request.Title = pc.scrub(request.Title)
		if pc.readsSecret {
			request.Details = nil
		}
		if request.Details != nil {
			_, request.Details = pc.masker().objects(nil, request.Details, nil)
		}
	}
}

// recoverAs turns a panic in the plan for one parent into an error. It must be deferred.
func recoverAs(parent object.Key, plan **Plan, err *error) {
	if cause := recover(); cause != nil {
		*plan = nil
		*err = fmt.Errorf("internal error with %s, please report it: %v\n%s", parent, cause, debug.Stack())
	}
}
