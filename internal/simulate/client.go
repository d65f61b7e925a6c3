package simulate

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// client is the action.Client of one pass.
type client struct {
	*Session
	// final is set when no pass follows, so that nothing will read the managed fields.
	final  bool
	result *Result
	// unpatched holds each object as it was before the first patch of this pass.
	unpatched map[object.ID]object.Object
}

func observe(o object.Object) *object.Observed {
	return object.Observe(o, object.Transform{Keep: object.Whole(), Ownership: true})
}

func (c *client) Kind(gvk kschema.GroupVersionKind) (object.Kind, error) {
	if gvk == c.kind.GroupVersionKind {
		return c.kind, nil
	}
	return c.store.kind(gvk)
}

func (c *client) KindOf(ctx context.Context, kind kschema.GroupKind) (object.Kind, bool, error) {
	return schema.Guess(kind.WithVersion("")), true, nil
}

func (c *client) Capabilities(ctx context.Context) (*schema.Capabilities, error) {
	return c.store.catalog.Capabilities(), nil
}

func (c *client) Schema(kind object.Kind) *schema.Schema {
	return c.store.catalog.Schema(kind.GroupVersionKind)
}

// Child takes a sketch of an object, with no UID and no owner, for the child of whoever names it.
func (c *client) Child(kind object.Kind, key object.Key) (*object.Observed, error) {
	id := object.ID{GroupKind: kind.GroupKind(), Key: key}
	o := c.Get(id)
	if o == nil {
		return nil, nil
	}
	if o.UID() == "" && namedParent(o)[1] == "" {
		o = c.own(o)
		c.written[id] = o
	}
	return observe(o), nil
}

func (c *client) Children() ([]action.Child, map[kschema.GroupKind]error) {
	var children []action.Child
	for _, id := range c.Session.Children() {
		kind, _ := c.Kind(c.written[id].GVK())
		children = append(children, action.Child{Kind: kind, Observed: object.Observe(c.written[id], engine.ChildTransform(c.rule, kind))})
	}
	return children, nil
}

func (c *client) Lookup(ctx context.Context, q action.Query) ([]*object.Observed, error) {
	kind := q.Kind.GroupKind()
	ids := []object.ID{{GroupKind: kind, Key: object.Key{Namespace: q.Namespace, Name: q.Name}}}
	if q.Name == "" {
		ids = slices.Clone(c.store.byKind[kind])
		for id := range c.written {
			if id.GroupKind == kind && c.store.objects[id] == nil {
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids, object.ID.Compare)
	}
	var found []*object.Observed
	for _, id := range ids {
		if o := c.Get(id); o != nil && (q.Namespace == "" || id.Namespace == q.Namespace) && q.Selector.Matches(object.LabelsOf(o)) {
			found = append(found, object.Observe(o, object.Transform{Keep: object.Whole()}))
		}
	}
	return found, nil
}

func (c *client) Read(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	id := object.ID{GroupKind: kind.GroupKind(), Key: key}
	if id == c.parent.ID() {
		return c.parent.Clone(), nil
	}
	return c.Get(id).Clone(), nil
}

func (c *client) Record() (action.Record, error) { return c.record, nil }

func (c *client) SaveRecord(ctx context.Context, record action.Record) error {
	c.record = record
	return nil
}

func (c *client) Event(ctx context.Context, event action.Event) error {
	c.result.Events = append(c.result.Events, event)
	return nil
}

func (c *client) TryCreate(ctx context.Context, kind object.Kind, o object.Object) (object.Object, error) {
	resource, created := c.resource(kind), o.Clone()
	if err := cmp.Or(resource.CheckUnions(created), resource.AdmitChild(nil, created)); err != nil {
		return nil, err
	}
	return created, nil
}

func (c *client) TryApply(ctx context.Context, kind object.Kind, stored, desired object.Object) (object.Object, error) {
	resource := c.resource(kind)
	if observed := c.observedState(stored.ID()); observed != nil && observed.sketch {
		stored = completeSketch(stored, desired)
	}
	merged, err := resource.Apply(stored, desired, c.owner.Manager())
	if err != nil {
		return nil, err
	}
	return merged, cmp.Or(resource.CheckUnions(merged), resource.AdmitChild(stored, merged.Clone()))
}

func (c *client) Create(ctx context.Context, kind object.Kind, desired object.Object) (*object.Observed, error) {
	id := desired.ID()
	if c.Get(id) != nil {
		return nil, apierrors.NewAlreadyExists(kind.GVR().GroupResource(), id.Name)
	}
	o, err := c.newChild(kind, desired)
	if err == nil {
		err = c.resource(kind).AdmitChild(nil, o)
	}
	if err != nil {
		return nil, err
	}
	o.Set(id.MadeUpUID(), "metadata", "uid")
	o.Set(timestamp(c.now), "metadata", "creationTimestamp")
	c.written[id] = o
	c.observed[id] = nil
	return observe(o), nil
}

func (c *client) newChild(kind object.Kind, desired object.Object) (object.Object, error) {
	if !c.final {
		return c.resource(kind).Apply(nil, desired, c.owner.Manager())
	}
	o := desired.Clone()
	// The entry's name is enough to prove whose child it is.
	o.Set([]any{map[string]any{"manager": c.owner.Manager(), "operation": "Apply"}}, "metadata", "managedFields")
	return o, nil
}

func (c *client) Apply(ctx context.Context, kind object.Kind, desired object.Object) (*object.Observed, error) {
	id := desired.ID()
	resource := c.resource(kind)
	old := c.Get(id)
	observed := c.observedState(id)
	stored := old
	if observed != nil && observed.sketch {
		stored = completeSketch(old, desired)
	}
	o, err := resource.Apply(stored, desired, c.owner.Manager())
	if err != nil {
		return nil, err
	}
	if observed != nil && observed.spec == nil {
		KeepDefaults(stored, o, c.owner.Manager())
	}
	if err := cmp.Or(resource.CheckUnions(o), resource.AdmitChild(old, o)); err != nil {
		return nil, err
	}
	if observed != nil {
		observed.noteApply(old, o, desired)
	}
	if o.UID() == "" {
		o.Set(id.MadeUpUID(), "metadata", "uid")
	}
	c.written[id] = o
	return observe(o), nil
}

func (c *client) Patch(ctx context.Context, kind object.Kind, key object.Key, patch object.Object) (*object.Observed, error) {
	id := object.ID{GroupKind: kind.GroupKind(), Key: key}
	old := c.Get(id)
	c.written[id] = c.resource(kind).Update(old, object.Patched(old, patch), c.owner.Manager())
	return observe(c.written[id]), nil
}

func (c *client) Delete(ctx context.Context, child action.Child, _ bool) (bool, error) {
	c.Remove(child.ID)
	c.result.Deleted = append(c.result.Deleted, child.ID)
	return true, nil
}

func (c *client) PatchFields(ctx context.Context, p action.FieldPatch) (object.Object, error) {
	id := p.ID()
	old, _ := c.Read(ctx, p.Kind, p.Key)
	next, err := c.resource(p.Kind).PatchFields(old, p.Body, c.rule.Name)
	if err != nil {
		return nil, err
	}
	if id == c.parent.ID() {
		c.parent = next
	} else {
		c.written[id] = next
	}
	c.notePatch(id, old, next)
	return next.Clone(), nil
}

func (c *client) notePatch(id object.ID, old, next object.Object) {
	if c.unpatched == nil {
		c.unpatched, c.result.Patches = map[object.ID]object.Object{}, map[object.ID]object.Object{}
	}
	if c.unpatched[id] == nil {
		c.unpatched[id] = old
		c.result.Patched = append(c.result.Patched, id)
	}
	content := func(o object.Object) object.Object {
		o = o.Clone()
		delete(o.Map("metadata", "annotations"), object.AnnotationPatches)
		metadata := o.Map("metadata")
		o["metadata"] = map[string]any{"labels": map[string]any(metadata.Map("labels")), "annotations": map[string]any(metadata.Map("annotations"))}
		return o
	}
	c.result.Patches[id] = object.MergePatch(content(c.unpatched[id]), content(next))
}

func (c *client) PatchParent(ctx context.Context, patch object.Object, _ bool) (object.Object, error) {
	delete(patch.Map("metadata"), "resourceVersion")
	next := object.Patched(c.parent, patch)
	if len(next.Strings("metadata", "finalizers")) == 0 {
		delete(next.Map("metadata"), "finalizers")
	}
	switch {
	case IsGone(next):
		c.parent = nil
	case c.final:
		c.parent = next
	default:
		c.parent = c.resource(c.kind).Update(c.parent, next, object.RuleManager(c.rule.Name))
	}
	return c.parent, nil
}

// IsGone reports whether the server would remove o: it is being deleted, and has no finalizer left.
func IsGone(o object.Object) bool {
	return o.Get("metadata", "deletionTimestamp") != nil && len(o.Strings("metadata", "finalizers")) == 0
}

func (c *client) Poll(ctx context.Context, call action.Call) action.Progress {
	return c.calls.Poll(ctx, call, func() (any, bool) {
		c.result.Calls = append(c.result.Calls, call)
		if c.Respond == nil {
			return nil, false
		}
		return c.Respond(call)
	})
}

func (*client) Start(action.Call) {}
