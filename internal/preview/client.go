package preview

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simulate"
)

// cacheSyncTimeout is how long a lookup waits for its cache to be filled.
const cacheSyncTimeout = time.Minute

// planClient is the action.Client of all the passes of one plan. It lays their writes over the cluster.
type planClient struct {
	*Planner
	// base is only a Reader, so that no write can fall through.
	base  action.Reader
	rule  *rule.Rule
	owner object.Owner
	now   time.Time
	plan  *Plan

	kind object.Kind
	// origin is the parent as the first pass found it, and parent as it stands.
	origin, parent object.Object
	parentGone     bool
	// parentLocal says why the server does not see the parent's writes.
	parentLocal string
	// wholeParent is origin with all its fields, once they are known.
	wholeParent object.Object

	entries map[object.ID]*entry
	order   []object.ID
	// unserved holds the kinds that only a given CRD describes.
	unserved map[kschema.GroupKind]bool
	record   *action.Record
	calls    simulate.Calls
	// noted holds the requests that the plan lists.
	noted map[callID]bool
	// earlier holds what pure calls gave in the last plan for this parent.
	earlier map[callID]*action.Reply
	// changes holds those of the pass that is being explained.
	changes []engine.Change
	// writes counts those that changed something.
	writes    int
	redactors []*object.Redactor
	// met is the one of the redactors that knows the Secrets which the plan writes to.
	met *object.Redactor
	// scrubAbove is set if the parent is another plan's child, and readsSecret if the rule reads what that plan has made from a Secret.
	scrubAbove  func(string) string
	readsSecret bool
	scrubbing   sync.Mutex
}

// entry is an object that the plan writes to.
type entry struct {
	kind object.Kind
	// before is nil for an object that does not exist, and after for one that is deleted.
	before, after object.Object
	// sent is what the object was created from, if the plan creates it.
	sent object.Object
	// patched is set once the plan has patched the object, which the server has not seen.
	patched bool
	local   string
	// hasFields is set once a `patch` step has written to the object.
	hasFields bool
}

func newPlanClient(ctx context.Context, p *Planner, in engine.Input, given *standIn) *planClient {
	pc := &planClient{
		Planner: p, base: in.Client, rule: in.Rule, now: in.Now, kind: in.Kind,
		owner: object.Owner{Rule: in.Rule.Name, ParentUID: in.Parent.UID}, plan: &Plan{Rule: in.Rule.Title(), Parent: in.Parent.ID},
		origin:  in.Parent.Object(),
		entries: map[object.ID]*entry{}, unserved: map[kschema.GroupKind]bool{}, noted: map[callID]bool{},
	}
	pc.plan.id = planID{in.Rule.Title(), in.Parent.ID}
	pc.parentLocal = pc.whyNoDryRun(in.Kind)
	if given != nil {
		pc.origin, pc.wholeParent = given.object, given.object
		pc.plan.Warnings = slices.Clone(given.warnings)
		if pc.parentLocal == "" {
			pc.parentLocal = given.local
		}
	}
	pc.parent = pc.origin
	return pc
}

// whyNoDryRun says why the server cannot judge writes of a kind, if it cannot. A watch may outlast a missing CRD.
func (pc *planClient) whyNoDryRun(kind object.Kind) string {
	why := pc.unsettled[kind.GroupKind()]
	if why == localNoCRD {
		if _, err := pc.base.Kind(kind.GroupVersionKind); err == nil {
			return ""
		}
	}
	return why
}

func observe(o object.Object) *object.Observed {
	if o == nil {
		return nil
	}
	return object.Observe(o, object.Transform{Keep: object.Whole(), Ownership: true})
}

func (pc *planClient) Kind(gvk kschema.GroupVersionKind) (object.Kind, error) {
	kind, err := pc.base.Kind(gvk)
	if given, known := pc.catalog.Kind(gvk); err != nil && known && pc.unsettled[gvk.GroupKind()] != "" {
		pc.unserved[gvk.GroupKind()] = true
		return given, nil
	}
	return kind, err
}

func (pc *planClient) KindOf(ctx context.Context, kind kschema.GroupKind) (object.Kind, bool, error) {
	return pc.base.KindOf(ctx, kind)
}

func (pc *planClient) Capabilities(ctx context.Context) (*schema.Capabilities, error) {
	return pc.base.Capabilities(ctx)
}

func (pc *planClient) Schema(kind object.Kind) *schema.Schema {
	if pc.whyNoDryRun(kind) != "" {
		return pc.catalog.Schema(kind.GroupVersionKind)
	}
	return pc.base.Schema(kind)
}

func idOf(kind object.Kind, key object.Key) object.ID {
	return object.ID{GroupKind: kind.GroupKind(), Key: key}
}

func (pc *planClient) Child(kind object.Kind, key object.Key) (*object.Observed, error) {
	if e := pc.entries[idOf(kind, key)]; e != nil {
		return observe(e.after), nil
	}
	if pc.unserved[kind.GroupKind()] {
		return nil, nil
	}
	return pc.base.Child(kind, key)
}

func (pc *planClient) Children() ([]action.Child, map[kschema.GroupKind]error) {
	stored, unseen := pc.base.Children()
	children := slices.DeleteFunc(slices.Clone(stored), func(child action.Child) bool { return pc.entries[child.ID] != nil })
	for _, e := range pc.entries {
		if seen := observe(e.after); seen != nil && seen.ChildOf(pc.owner) {
			children = append(children, action.Child{Kind: e.kind, Observed: seen})
		}
	}
	slices.SortFunc(children, func(a, b action.Child) int { return a.ID.Compare(b.ID) })
	return children, unseen
}

func (pc *planClient) Lookup(ctx context.Context, q action.Query) ([]*object.Observed, error) {
	stored, err := pc.lookupStored(ctx, q)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(stored, func(o *object.Observed) bool { return pc.entries[o.ID] != nil || pc.given[o.ID] != nil })
	add := func(id object.ID, o object.Object) {
		if o != nil && id.GroupKind == q.Kind.GroupKind() && (q.Namespace == "" || q.Namespace == id.Namespace) &&
			(q.Name == "" || q.Name == id.Name) && q.Selector.Matches(object.LabelsOf(o)) {
			found = append(found, observe(o))
		}
	}
	for id, e := range pc.entries {
		add(id, e.after)
	}
	for id, o := range pc.given {
		if pc.entries[id] == nil {
			add(id, o)
		}
	}
	slices.SortFunc(found, func(a, b *object.Observed) int { return a.ID.Compare(b.ID) })
	return found, nil
}

// lookupStored waits for a cache that is being filled, as half a plan would mislead.
func (pc *planClient) lookupStored(ctx context.Context, q action.Query) ([]*object.Observed, error) {
	if pc.unserved[q.Kind.GroupKind()] {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cacheSyncTimeout)
	defer cancel()
	for {
		found, err := pc.base.Lookup(ctx, q)
		if wait, ok := errors.AsType[*action.Wait](err); !ok || !wait.Brief {
			return found, err
		}
		if !pause(ctx) {
			return nil, action.Failf(action.ReasonAPI, "the server has not listed %s in %s", q.Kind.Resource, cacheSyncTimeout)
		}
	}
}

// pause waits for a moment, and reports whether ctx still lasts.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(10 * time.Millisecond):
		return true
	}
}

func (pc *planClient) Read(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	switch id := idOf(kind, key); {
	case id == pc.plan.Parent:
		return pc.readParent(ctx)
	case pc.entries[id] != nil:
		return pc.entries[id].after.Clone(), nil
	case pc.unserved[id.GroupKind]:
		return nil, nil
	}
	return pc.base.Read(ctx, kind, key)
}
