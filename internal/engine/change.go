package engine

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// Cause is why something is removed: deleted, replaced or undone.
type Cause string

// The causes.
const (
	// Unwanted is for what no step of a matching parent asks for any more.
	Unwanted Cause = "Unwanted"
	// Immutable is for a child that cannot be changed in place.
	Immutable Cause = "Immutable"
	// Superseded is for a request whose step has sent another.
	Superseded    Cause = "Superseded"
	NotSelected   Cause = "NotSelected"
	ParentDeleted Cause = "ParentDeleted"
	// DeleteStep is for what a step names in order to delete it.
	DeleteStep Cause = "DeleteStep"
)

// Change is one write to a child, or one attempt at a request. Its texts hold no Secret's values.
type Change struct {
	Verb action.Verb
	// Either Child or Request is set.
	Child   object.ID
	Request string
	// Step and Item are those that made the child or the request, which the rule may no longer have.
	Step, Item string
	Why        string
	// Cause is set for a removal, and for nothing else.
	Cause Cause
	// Attempt counts the attempts at a request, from one.
	Attempt int
	// Unconfirmed is set for a write without a clear answer, which may or may not have been stored.
	Unconfirmed bool
}

// UndoKind is the Kind of a Removal that is an undo.
const UndoKind = "undo"

// Removal is a deletion, a replacement or an undo that is about to happen.
type Removal struct {
	// ID is the same under every revision of the rule, and is stored.
	ID string
	// Kind is the child's, or UndoKind.
	Kind string
}

// StepName returns the step's id, with the key of an item.
func (c Change) StepName() string { return slot{step: c.Step, item: c.Item}.name() }

// changeLog collects the changes of a pass.
type changeLog struct {
	streaks  patchStreaks
	rule     *rule.Rule
	report   *reporter
	onChange func(Change)
	// cause is that of the pass's removals, unless one has its own.
	cause     Cause
	mayRemove func(Removal) error
	parent    object.ID
	// firstSeen holds the UID that lookups first showed for each name that a step may delete, or "" for none.
	firstSeen map[object.ID]types.UID
	// parentDeletedBy is the step that has deleted the parent in this pass, if one has.
	parentDeletedBy string
}

func (l *changeLog) allow(kind string, identity ...any) error {
	if l.mayRemove == nil || l.cause == ParentDeleted {
		return nil
	}
	return l.mayRemove(Removal{Kind: kind, ID: object.Digest(append(identity, l.parent.Encode()))})
}

func (l *changeLog) add(change Change) {
	scrub := l.report.Redactor.Scrub
	change.Request, change.Why = scrub(change.Request), scrub(change.Why)
	// What names a child is no secret, even if a Secret happens to hold the same word.
	step := stepByKey(l.rule, change.Step)
	if step == nil || (step.ReadsSecret && l.namesFromSecret(step)) {
		change.Child.Namespace, change.Child.Name = scrub(change.Child.Namespace), scrub(change.Child.Name)
		change.Item = scrub(change.Item)
	}
	l.report.batch.inOrder(func() {
		l.report.Changes = append(l.report.Changes, change)
		if l.onChange != nil {
			l.onChange(change)
		}
	})
}

func (l *changeLog) namesFromSecret(step *rule.Step) bool {
	if step.Needs.DeletesLookups {
		return true
	}
	secret := l.rule.SecretFields(step)
	return secret.At("metadata", "name").IsWhole() || secret.At("metadata", "namespace").IsWhole()
}

// whyRemoved puts the cause of a removal into words.
func (l *changeLog) whyRemoved(cause Cause, stepKey string) string {
	step := stepByKey(l.rule, stepKey)
	switch {
	case cause == ParentDeleted:
		return "the parent was deleted"
	case cause == NotSelected:
		return "the parent no longer matches the rule"
	case cause == Superseded:
		return "the step's request has changed"
	case step == nil:
		return "its step is no longer in the rule"
	}
	if s := l.report.byID[step.ID]; s != nil && s.State == Skipped {
		return "its step is skipped"
	}
	return "its step no longer asks for it"
}

// recordingClient is the only client that the parts of a pass and the actions get, so that no write goes unrecorded.
type recordingClient struct {
	action.Client
	log    *changeLog
	parent *liveParent
	// slot is the step that writes. It is zero for the engine's own writes.
	slot slot
	// verb and why are what an action has said of its next write.
	verb action.Verb
	why  string
}

func (c *recordingClient) forSlot(s slot) *recordingClient {
	return &recordingClient{Client: c.Client, log: c.log, parent: c.parent, slot: s}
}

// overlapping lets other items go on during a request. The finalizer and the record are written without it, as later items rely on them.
func (c *recordingClient) overlapping(ctx context.Context) context.Context {
	return c.log.report.batch.overlapping(ctx)
}

func (c *recordingClient) Read(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	return c.Client.Read(c.overlapping(ctx), kind, key)
}

func (c *recordingClient) Create(ctx context.Context, kind object.Kind, o object.Object) (*object.Observed, error) {
	return c.write(c.explained(action.Created, o.ID(), "it did not exist"), func() (*object.Observed, error) {
		return c.Client.Create(c.overlapping(ctx), kind, o)
	})
}

func (c *recordingClient) Apply(ctx context.Context, kind object.Kind, o object.Object) (*object.Observed, error) {
	return c.write(c.explained(action.Updated, o.ID(), "its manifest has changed"), func() (*object.Observed, error) {
		return c.Client.Apply(c.overlapping(ctx), kind, o)
	})
}

func (c *recordingClient) Patch(ctx context.Context, kind object.Kind, key object.Key, patch object.Object) (*object.Observed, error) {
	change := Change{Verb: action.Patched, Child: object.ID{GroupKind: kind.GroupKind(), Key: key}, Step: c.slot.step, Item: c.slot.item}
	switch metadata := patch.Map("metadata"); {
	case metadata["labels"] != nil, c.verb == action.Patched:
		change = c.explained(action.Patched, change.Child, "its labels and annotations were out of date")
	case metadata.Get("annotations", object.AnnotationKeep) != nil:
		change.Why = "it is to be kept"
	case metadata["ownerReferences"] != nil:
		change.Why = "its owner reference was out of date"
	case metadata["managedFields"] != nil:
		change.Why = "its managed fields had to be put right"
	default:
		change.Why = "an apply alone cannot make this change"
	}
	if change.Step == "" {
		if child, _ := c.Child(kind, key); child != nil {
			change.Step, change.Item = child.Ownership.Labels.Step, child.Ownership.Labels.Item
		}
	}
	return c.write(change, func() (*object.Observed, error) { return c.Client.Patch(c.overlapping(ctx), kind, key, patch) })
}

// Delete is the one way in which a pass deletes or replaces a child.
func (c *recordingClient) Delete(ctx context.Context, child action.Child, foreground bool) (gone bool, err error) {
	if err := c.log.allow(child.ID.Kind, child.ID.Encode()); err != nil {
		return false, err
	}
	labels := child.Ownership.Labels
	change := Change{
		Verb: action.Deleted, Child: child.ID, Step: labels.Step, Item: labels.Item,
		Cause: c.log.cause, Why: c.log.whyRemoved(c.log.cause, labels.Step),
	}
	if c.verb == action.Replaced {
		change = c.explained(action.Replaced, child.ID, "")
		change.Cause = Immutable
	}
	_, err = c.write(change, func() (*object.Observed, error) {
		gone, err = c.Client.Delete(c.overlapping(ctx), child, foreground)
		return nil, err
	})
	return gone, err
}

// Start is the one way in which a pass sends a request or an undo. The change is recorded first, as the answer may never come.
func (c *recordingClient) Start(call action.Call) {
	change := Change{Verb: action.Sent, Request: call.Title, Step: call.Step, Item: call.Item, Why: call.Why, Attempt: call.Attempt}
	if call.Undo {
		change.Verb, change.Cause = action.Undone, c.log.cause
		if call.Superseded {
			change.Cause = Superseded
		}
		change.Why = c.log.whyRemoved(change.Cause, call.Step)
	}
	if !call.Pure && !call.ReadOnly {
		change.Why = cmp.Or(change.Why, "the request is new or has changed")
		c.log.add(change)
	}
	c.Client.Start(call)
}

// explained describes a write as the action has explained it, or else by verb and why.
func (c *recordingClient) explained(verb action.Verb, child object.ID, why string) Change {
	return Change{Verb: cmp.Or(c.verb, verb), Child: child, Step: c.slot.step, Item: c.slot.item, Why: cmp.Or(c.why, why)}
}

// write records a change unless it was refused, and also if send panics.
func (c *recordingClient) write(change Change, send func() (*object.Observed, error)) (written *object.Observed, err error) {
	change.Unconfirmed = true
	defer func() {
		if isRefused(err) {
			return
		}
		c.log.add(change)
		if change.Verb == c.verb {
			// A further write for the same reason is not a second adoption or repair.
			c.verb = ""
		}
	}()
	written, err = send()
	change.Unconfirmed = err != nil
	return written, err
}

// isRefused reports whether a write that returned err has certainly changed nothing.
func isRefused(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code < http.StatusInternalServerError
	}
	_, isWait := errors.AsType[*action.Wait](err)
	return isWait
}
