package crdinstall

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
)

const (
	// maxAttempts bounds the new starts after another replica has written first.
	maxAttempts  = 5
	pollInterval = 100 * time.Millisecond
	// serveTimeout is how long a server may take to serve what was written.
	serveTimeout = 10 * time.Second
)

// Install carries a plan out, and returns it as it has turned out. It only ever adds to what the CRD accepts, so any replica may.
func (i Installer) Install(ctx context.Context, plan Plan) (_ Plan, err error) {
	for attempt := 1; plan.Next != nil; attempt++ {
		err = i.write(ctx, plan.Live, plan.Next)
		switch {
		case err == nil:
			return plan, i.place(i.awaitServed(ctx))
		case cluster.IsDenied(err):
			plan, err = i.planDenied(ctx, err)
		case attempt < maxAttempts && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)):
			plan, err = i.plan(ctx)
		}
		if err != nil {
			return Plan{}, i.place(err)
		}
	}
	if plan.Live != nil && plan.Final != nil && !isEstablished(plan.Live) {
		err = i.awaitServed(ctx)
	}
	return plan, i.place(err)
}

// write changes only the CRD that was seen. It creates by an apply, which RBAC can limit to one name.
func (i Installer) write(ctx context.Context, live, next object.Object) error {
	return i.send(func(c *cluster.Cluster) (err error) {
		if live == nil {
			_, err = c.ApplyNew(ctx, cluster.CRDs(), next, cluster.Manager, false)
			return err
		}
		patch := object.Object(object.MergePatch(live, next))
		patch.Set(live.ResourceVersion(), "metadata", "resourceVersion")
		_, err = c.Patch(ctx, cluster.CRDs(), live.ID().Key, patch, cluster.Manager, false)
		return err
	})
}

// awaitServed keeps a rule from starting with the schema of before. It fails only for a CRD that is not established.
func (i Installer) awaitServed(ctx context.Context) error {
	var live object.Object
	err := wait.PollUntilContextTimeout(ctx, pollInterval, serveTimeout, true, func(ctx context.Context) (_ bool, err error) {
		if !isEstablished(live) {
			seen, err := i.get(ctx, i.CRD.Name())
			if err != nil {
				return false, err
			}
			live = seen
			return object.HealthOf(cluster.CRDs(), live).Failed, nil
		}
		lacking, err := i.lacks(ctx, "spec", "status")
		return err == nil && lacking == "", nil
	})
	switch {
	case isEstablished(live):
		return ctx.Err()
	case live == nil:
		return fmt.Errorf("it is not established: %w", err)
	}
	return fmt.Errorf("it is not established: %s", object.HealthOf(cluster.CRDs(), live).Message)
}

// Narrow takes away what only earlier revisions needed. They must have stopped. It looks at the parents again, as they may
// have changed meanwhile, and fails while any would lose something. It leaves a CRD alone that another revision has since been loaded for.
func (i Installer) Narrow(ctx context.Context) (isWritten bool, err error) {
	wanted := i.CRD
	live, err := i.get(ctx, wanted.Name())
	if err != nil || !i.Rule.HasName(crd.MadeBy(live)) || live.Text("metadata", "annotations", annotationNarrowsTo) != object.Digest(wanted["spec"]) {
		return false, err
	}
	if err := checkFixed(live, wanted); err != nil {
		return false, err
	}
	target := wanted
	misfit := i.checkParents(ctx, live, wanted, true)
	if misfit != nil {
		// A status that has not been rewritten yet, or never will be, does not keep the spec wide.
		target = crd.WithLiveStatus(live, wanted)
		if !crd.Narrows(live, target, false) || i.checkParents(ctx, live, wanted, false) != nil {
			return false, misfit
		}
	}
	err = i.write(ctx, live, i.with(live, crd.Exact(live, target), wanted))
	return err == nil, errors.Join(err, misfit)
}

// AwaitChange returns once the CRD is no longer the one that was seen, or the server has ended the watch.
func (i Installer) AwaitChange(ctx context.Context, seen object.Object) error {
	return i.send(func(c *cluster.Cluster) error {
		var options metav1.ListOptions
		cluster.Selection{Name: seen.Name()}.Filter(&options)
		events, err := c.Dynamic.Resource(cluster.CRDs().GVR()).Watch(ctx, options)
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			if now, ok := event.Object.(*unstructured.Unstructured); !ok || now.GetResourceVersion() != seen.ResourceVersion() {
				break
			}
		}
		return nil
	})
}
