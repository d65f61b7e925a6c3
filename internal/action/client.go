package action

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// Client is everything outside one pass over one parent. Errors from the API
// server keep their status, so that k8s.io/apimachinery's predicates work on them.
type Client interface {
	Reader
	Writer

	// Poll returns the progress of a call. If it is due, the caller starts it with Start.
	Poll(context.Context, Call) Progress
	// Start begins a call. The parent gets another pass when it ends.
	Start(Call)
}

// Reader reads objects. Only Read, KindOf and Capabilities cost a request. A cache that
// cannot answer returns an error; it is never taken for empty.
type Reader interface {
	// Kind resolves a kind that the rule names. One that is not served is a *Wait.
	Kind(kschema.GroupVersionKind) (object.Kind, error)
	// KindOf resolves any kind at its preferred version, and reports whether it is served.
	KindOf(context.Context, kschema.GroupKind) (object.Kind, bool, error)
	// Schema returns the schema of a custom kind, or nil.
	Schema(object.Kind) *schema.Schema
	// Capabilities returns the cluster's version and APIs, as they were a short while ago.
	Capabilities(context.Context) (*schema.Capabilities, error)

	// Child returns the object of that name if it bears this rule's labels, or
	// nil. It may still be somebody else's.
	Child(object.Kind, object.Key) (*object.Observed, error)
	// Children returns the parent's children, in order, and why any kind cannot be seen.
	// Those that still bear a former name of the rule are among them.
	Children() (children []Child, unseen map[kschema.GroupKind]error)
	// Lookup answers a query, in order. The parent gets another pass when the answer changes.
	Lookup(context.Context, Query) ([]*object.Observed, error)
	// Read fetches a whole object, or nil if there is none.
	Read(context.Context, object.Kind, object.Key) (object.Object, error)
	// Record returns the parent's record, which is empty if it has none.
	Record() (Record, error)
}

// Writer changes things. Children are written under the parent's own field manager.
type Writer interface {
	// Create makes a child. It fails with AlreadyExists if the name is taken.
	Create(context.Context, object.Kind, object.Object) (*object.Observed, error)
	// TryCreate reports whether the object would be accepted if its name were free. If it is free, it returns what would be stored.
	TryCreate(context.Context, object.Kind, object.Object) (object.Object, error)
	// TryApply reports whether applying desired would be accepted if the child had the managed fields of stored.
	// It returns the merged object, without new defaults, also with a refusal.
	TryApply(ctx context.Context, kind object.Kind, stored, desired object.Object) (object.Object, error)
	// Apply updates the child whose UID the object holds, by server-side apply.
	Apply(context.Context, object.Kind, object.Object) (*object.Observed, error)
	// Patch changes a child by JSON merge patch.
	Patch(context.Context, object.Kind, object.Key, object.Object) (*object.Observed, error)
	// Delete deletes exactly this child, and reports whether it is gone already.
	// With foreground set, it stays until what it owns is gone.
	Delete(ctx context.Context, child Child, foreground bool) (gone bool, err error)
	// DeleteObject deletes exactly this object, which need be no child, and reports whether it is gone already.
	// It fails with Conflict if another has the name, or if the object is the parent and has changed since it was seen.
	DeleteObject(context.Context, object.Kind, *object.Observed) (gone bool, err error)

	// PatchFields changes an object that need not be a child, under the rule's PatchManager. It returns the whole object.
	PatchFields(context.Context, FieldPatch) (object.Object, error)
	// PatchParent changes the parent, or its status, by JSON merge patch. It
	// returns the new parent, or nil if that has gone.
	PatchParent(ctx context.Context, patch object.Object, status bool) (object.Object, error)
	// SaveRecord stores the parent's record, or deletes it if it is empty.
	SaveRecord(context.Context, Record) error
	// Event records a Kubernetes Event on the parent.
	Event(context.Context, Event) error
}

// Child is a live child with its kind.
type Child struct {
	Kind object.Kind
	*object.Observed
}

// FieldPatch is a JSON merge patch, which never creates its object.
type FieldPatch struct {
	Kind object.Kind
	Key  object.Key
	Body object.Object
	// Status sends it to the status subresource.
	Status bool
	// TakesBack makes it a removal.
	TakesBack bool
}

// ID returns the identity of the object.
func (p FieldPatch) ID() object.ID { return object.ID{GroupKind: p.Kind.GroupKind(), Key: p.Key} }

// Query asks for one object by Name, or else for those that match Selector.
type Query struct {
	Kind object.Kind
	// Namespace is empty for all.
	Namespace string
	Name      string
	Selector  labels.Selector
	// These are set when every parent asks the same, so that the server can filter.
	FixedNamespace, FixedFilter bool
}

// Event is a Kubernetes Event.
type Event struct {
	Type, Reason, Message string
}

// The types of Event.
const (
	Normal  = "Normal"
	Warning = "Warning"
)

// Call is slow work outside the cluster.
type Call struct {
	// Slot is set by the engine. One call at a time runs in a slot.
	Slot string
	// Step, Item and Attempt are set by the engine, for the log. Superseded is set if that step still runs.
	Step, Item string
	Attempt    int
	Superseded bool
	// Undo is set for a call that takes another back. Why may say why any other call is made.
	Undo bool
	Why  string
	// Period is the `every` under which the call is due, if that is why it is made.
	Period time.Duration
	// Key identifies the work. A call with the key of the one before it is a retry.
	Key string
	// Target, if set, identifies what the call writes to. The first attempt at a call with TakesOver is sent
	// only when the parent's other attempts at its Target have ended, except for those that take over themselves.
	Target    string
	TakesOver bool
	// Title names the call in messages, and Details describes it in dry runs and tests.
	Title   string
	Details object.Object
	// Secret is set when Details may hold a Secret's values.
	Secret bool
	// Pure is set for work that changes nothing, which dry runs do too.
	Pure bool
	// ReadOnly is set for a request that only reads. It is not logged, and a preview leaves it out.
	ReadOnly bool
	// NeedsReply is set when a dry run cannot go on by assuming success.
	NeedsReply bool

	// Do does the work on a goroutine of its own, and returns JSON.
	Do func(context.Context) (any, error)
	// Check, if set, checks what Do returned or a test made up. It runs within a pass.
	Check func(reply any) error
}

// Reply is the outcome of a call that succeeded.
type Reply struct {
	Value any
	// Assumed is set when a dry run did not make the call.
	Assumed bool
}

// Progress is the state of a call.
type Progress struct {
	// Reply is set once the call has succeeded.
	Reply *Reply
	// Due is set when an attempt should start now.
	Due bool
	// Since is when the first attempt began, or zero.
	Since time.Time
	// Err is the error of the last of Attempts failed attempts.
	Err      error
	Attempts int
	// RetryAt is when the next attempt is due, if none is under way.
	RetryAt time.Time
}
