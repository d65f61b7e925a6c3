package release

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/installed"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
)

// retiredObject returns the rule's object if that is being deleted, and refuses a rule whose object stays.
func (r *Release) retiredObject(ctx context.Context) (object.Object, error) {
	o, err := installed.Finder{Cluster: r.Cluster}.Object(ctx, r.Title)
	switch {
	case apierrors.IsForbidden(err):
		r.Warn(fmt.Sprintf("you may not see whether rule %s still runs as an object", r.Title))
		return nil, nil
	case o == nil || o.Get("metadata", "deletionTimestamp") != nil:
		return o, err
	}
	refusal := fmt.Errorf("the %s %s still exists, and would no longer recognize its children: delete it first", o.Text("kind"), r.Title)
	if r.DryRun {
		r.Warn(refusal.Error())
		return nil, nil
	}
	return nil, refusal
}

// freeObject lets a deleted rule object go, which would otherwise wait for ever if kindred has stopped.
func (r *Release) freeObject(ctx context.Context, o object.Object) error {
	isOurs := func(name string) bool { return name == ruleobject.Finalizer }
	if !slices.ContainsFunc(o.Strings("metadata", "finalizers"), isOurs) {
		return nil
	}
	return r.each(ctx, []object.Object{o}, "finalizer removed", r.patcher(installed.KindOf(r.Title), func(now object.Object) map[string]any {
		if now.UID() != o.UID() {
			return nil
		}
		return map[string]any{"finalizers": slices.DeleteFunc(now.Strings("metadata", "finalizers"), isOurs)}
	}))
}
