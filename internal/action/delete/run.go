package delete

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

func (d *deletion) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	kind, id, err := d.locate(r)
	if err != nil {
		return action.Result{}, err
	}
	live, err := d.find(ctx, r, kind, id)
	if err != nil {
		return action.Result{}, err
	}
	result := action.Ready(expr.Data(object.Object{}, r.Step.ID))
	result.Found = live != nil
	if live == nil {
		return result, nil
	}
	gone := false
	// Once the parent is being deleted, only the finalizer's steps act.
	mayAct := r.Step.Final || r.Parent.Object.Get("metadata", "deletionTimestamp") == nil
	if !live.Deleting && mayAct {
		if gone, err = remove(ctx, r, kind, live); err != nil {
			return action.Result{}, err
		}
		result.Deleted = id
	}
	// The parent may be held by the very finalizer that would wait for it.
	if !gone && id != r.Parent.ID {
		result.Health = object.Health{Message: "waiting for " + shown(r, id) + " to go"}
	}
	return result, nil
}

// locate says which object the step names, and refuses one that is beyond its reach.
func (d *deletion) locate(r *action.Run) (object.Kind, object.ID, error) {
	if d.isSelf {
		return r.Parent.Kind, r.Parent.ID, nil
	}
	name, err := r.Required(d.name, "name")
	if err != nil {
		return object.Kind{}, object.ID{}, err
	}
	namespace, err := r.Required(d.namespace, "namespace")
	if err != nil {
		return object.Kind{}, object.ID{}, err
	}
	kind, err := r.Client.Kind(d.use.GroupVersionKind)
	if err != nil {
		return object.Kind{}, object.ID{}, err
	}
	key, err := r.Locate(kind, object.Key{Namespace: namespace, Name: name}, d.use.Pos)
	return kind, object.ID{GroupKind: kind.GroupKind(), Key: key}, err
}

// find returns the object, or nil if a cache that can see has none. The parent is as the pass has judged it.
func (d *deletion) find(ctx context.Context, r *action.Run, kind object.Kind, id object.ID) (*object.Observed, error) {
	if id == r.Parent.ID {
		return object.Observe(r.Parent.Object, object.Transform{}), nil
	}
	found, err := r.Client.Lookup(ctx, action.Query{
		Kind: kind, Namespace: id.Namespace, Name: id.Name, Selector: labels.Everything(),
		FixedNamespace: d.use.Namespace != "", FixedFilter: d.use.Name != "",
	})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func remove(ctx context.Context, r *action.Run, kind object.Kind, live *object.Observed) (gone bool, err error) {
	name := shown(r, live.ID)
	if r.Mistake != nil {
		return false, action.HeldBack(name+" is not deleted", r.Mistake)
	}
	// Whatever makes the object again may be a step of this rule.
	deletions := &r.History(live.ID).Deletions
	message := name + " keeps coming back, so its deletions are slowing down"
	if wait := r.SlowDown(deletions, "DeletionFight", message, "stop whatever makes it, or give the step a `when`"); wait != nil {
		return false, wait
	}
	why := "its step says so"
	if deletions.Count > 0 {
		why = "it has come back"
	}
	r.Explain(action.Deleted, why)
	gone, err = r.Client.DeleteObject(ctx, kind, live)
	switch {
	case apierrors.IsConflict(err):
		// The change may be one that the watch passes over.
		return false, &action.Wait{Message: name + " has just changed", Brief: true, Retry: true}
	case err != nil:
		return false, err
	}
	deletions.Add(r.Now)
	return gone, nil
}

// shown names an object in a message, without what was made from a Secret.
func shown(r *action.Run, id object.ID) string {
	id.Namespace = r.Quotable(id.Namespace)
	id.Name = r.Quotable(id.Name)
	return id.String()
}
