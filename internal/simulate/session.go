package simulate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// OtherManager is the field manager of the edits that a session's user makes between passes.
const OtherManager = "other-writer"

// Session is the passes of one rule over one parent. What they write stays in the session.
type Session struct {
	// Respond, if set, answers calls. A call that it leaves unanswered is taken
	// to succeed, unless its step needs the reply.
	Respond func(action.Call) (reply any, answered bool)

	store   *Store
	rule    *rule.Rule
	actions action.Registry
	kind    object.Kind
	parent  object.Object
	owner   object.Owner

	// written lies over the store; a nil object has been deleted.
	written map[object.ID]object.Object
	// observed says what is known of the objects that came from files. It holds nil for those that a pass created.
	observed map[object.ID]*observedState
	// now is the time of the last pass.
	now    time.Time
	record action.Record
	carry  *engine.Carry
	calls  Calls
}

// Result is a pass that was made.
type Result struct {
	*engine.Report
	// Parent is the parent after the pass, or nil if its last finalizer has come off.
	Parent object.Object
	// Deleted holds the children that the pass deleted.
	Deleted []object.ID
	// Patched holds the objects whose fields it set or took back, which may include the parent.
	Patched []object.ID
	// Patches holds, for each of those, all its changes as one merge patch, without kindred's own note.
	Patches map[object.ID]object.Object
	// Calls holds what it would have sent, in order, and Events what it would have recorded.
	Calls  []action.Call
	Events []action.Event
}

// Failures returns the message of each failure of the pass, as a JSON list.
func (r *Result) Failures() (messages []any) {
	for _, notice := range r.Notices {
		if notice.Severity == engine.Failure {
			messages = append(messages, notice.Message)
		}
	}
	if len(messages) == 0 && r.State == engine.Failed {
		messages = append(messages, r.Message)
	}
	return messages
}

// Session starts on a parent, which must be one that the rule Watches. If its
// CRD is known, the parent is defaulted and validated as the server would.
func (s *Store) Session(r *rule.Rule, actions action.Registry, parent object.Object) (*Session, []string, error) {
	session := &Session{
		store: s, rule: r, actions: actions, kind: s.parentKind(r, parent),
		written: map[object.ID]object.Object{}, observed: map[object.ID]*observedState{},
	}
	warnings, err := session.SetParent(parent)
	if err != nil {
		return nil, warnings, err
	}
	for _, id := range s.byParent[[2]string{session.kind.Kind, parent.Name()}] {
		if o := s.objects[id]; session.isChild(o) {
			session.written[id] = session.own(o)
		}
	}
	return session, warnings, nil
}

// SetParent replaces the parent with a copy of o, and returns the server's warnings.
func (s *Session) SetParent(o object.Object) ([]string, error) {
	if o.Name() == "" {
		return nil, errors.New("it has no metadata.name")
	}
	parent := o.Clone()
	s.store.placeAs(parent, s.kind)
	warnings, err := s.store.catalog.Schema(s.kind.GroupVersionKind).Admit(parent)
	if err != nil {
		return warnings, err
	}
	if parent.UID() == "" {
		parent.Set(parent.ID().MadeUpUID(), "metadata", "uid")
	}
	if parent.Get("metadata", "generation") == nil {
		parent.Set(int64(1), "metadata", "generation")
	}
	if s.parent != nil {
		parent = s.resource(s.kind).Update(s.parent, parent, OtherManager)
	}
	s.parent = parent
	s.owner = object.Owner{Rule: s.rule.Name, ParentUID: parent.UID()}
	return warnings, nil
}

// SetRule goes on with another revision of the rule. As in the controller, only what is stored carries over.
func (s *Session) SetRule(r *rule.Rule) {
	s.rule = r
	s.carry = nil
}

// Parent returns the parent as it stands, or nil if it has gone. It must not be changed.
func (s *Session) Parent() object.Object { return s.parent }

// Get returns an object as it stands, or nil. It must not be changed.
func (s *Session) Get(id object.ID) object.Object {
	if o, ok := s.written[id]; ok {
		return o
	}
	return s.store.objects[id]
}

// Put adds or replaces an object, as if it had been observed. The session keeps it.
func (s *Session) Put(o object.Object) {
	s.store.place(o)
	id := o.ID()
	state := &observedState{sketch: isSketch(o)}
	if earlier := s.observed[id]; earlier != nil {
		state.spec = earlier.spec
	}
	s.observed[id] = state
	if s.isChild(o) {
		o = s.own(o)
	}
	s.written[id] = o
}

// Store replaces an object that Get returned with a changed copy. OtherManager takes over the fields that differ.
func (s *Session) Store(o object.Object) {
	s.store.place(o)
	kind, _ := s.store.kind(o.GVK())
	s.written[o.ID()] = s.resource(kind).Update(s.Get(o.ID()), o, OtherManager)
}

func (s *Session) resource(kind object.Kind) Resource {
	return Resource{Kind: kind, Schema: s.store.catalog.Schema(kind.GroupVersionKind), Now: s.now}
}

// DeleteParent deletes the parent. If it has no finalizer, it is gone at once.
func (s *Session) DeleteParent(now time.Time) {
	if len(s.parent.Strings("metadata", "finalizers")) == 0 {
		s.parent = nil
	} else if s.parent.Get("metadata", "deletionTimestamp") == nil {
		s.parent = s.parent.Clone()
		s.parent.Set(timestamp(now), "metadata", "deletionTimestamp")
	}
}

// PassAfterDeletion is the pass over a parent that has gone, which sends the undos that no finalizer has.
func (s *Session) PassAfterDeletion(ctx context.Context, now time.Time, last object.Object) *Result {
	s.parent = object.Object{"apiVersion": last["apiVersion"], "kind": last["kind"], "metadata": map[string]any{
		"name": last.Name(), "namespace": last.Namespace(), "uid": string(last.UID()),
	}}
	result := s.pass(ctx, now, false, true)
	s.parent, result.Parent = nil, nil
	return result
}

// Remove deletes an object, as another writer would.
func (s *Session) Remove(id object.ID) {
	s.written[id] = nil
	delete(s.observed, id)
}

// Children returns the identities of the parent's children, in order.
func (s *Session) Children() []object.ID {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(s.written)), func(id object.ID) bool {
		return object.OwnershipLabelsOf(s.written[id]).Owner != s.owner
	})
	slices.SortFunc(ids, object.ID.Compare)
	return ids
}

// Pass runs the rule once, at that time. The parent must not have gone.
func (s *Session) Pass(ctx context.Context, now time.Time) *Result {
	return s.pass(ctx, now, false, false)
}

// FinalPass is Pass for a session that ends with it. It is several times faster, as it
// leaves out the managed fields that only a later pass would read.
func (s *Session) FinalPass(ctx context.Context, now time.Time) *Result {
	return s.pass(ctx, now, true, false)
}

func (s *Session) pass(ctx context.Context, now time.Time, final, gone bool) *Result {
	s.now = now
	if s.parent.Get("metadata", "creationTimestamp") == nil {
		s.parent.Set(timestamp(now), "metadata", "creationTimestamp")
	}
	c := &client{Session: s, final: final, result: &Result{}}
	c.result.Report = engine.Run(ctx, engine.Input{
		Rule: s.rule, Actions: s.actions, Client: c, Kind: s.kind, Carry: s.carry, Now: now, Gone: gone,
		// No garbage collector runs here to take the children of a parent that is gone.
		SkipsTurns: gone,
		Parent:     object.Observe(s.parent, object.Transform{Keep: object.Whole(), StatusManager: object.RuleManager(s.rule.Name), FormerRules: s.rule.Formerly}),
	})
	s.carry = c.result.Carry
	c.result.Parent = s.parent
	return c.result
}
