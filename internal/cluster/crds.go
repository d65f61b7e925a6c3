package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"yamtam.io/kindred/internal/object"
)

const (
	// Manager is the field manager of what kindred writes for itself.
	Manager = "kindred"
	// annotationCRDHash spares a restart from applying a CRD again. It is a stored format.
	annotationCRDHash = object.Domain + "/crd-hash"

	establishTimeout = time.Minute
	listingTimeout   = 5 * time.Second
	crdPollInterval  = 100 * time.Millisecond
)

// InstallCRDs applies the CRDs and waits until their kinds are served. One whose
// fields another manager has set differently is left as it is, with a warning.
func (c *Cluster) InstallCRDs(ctx context.Context, crds []object.Object, log *slog.Logger) error {
	var fresh []object.Key
	var resources []kschema.GroupVersionResource
	for _, crd := range crds {
		live, err := c.InstallCRD(ctx, crd, log)
		if err != nil {
			return err
		}
		if !object.HealthOf(CRDs(), live).Ready {
			fresh = append(fresh, live.ID().Key)
		}
		resources = append(resources, resourcesOf(live)...)
	}
	for _, key := range fresh {
		var health object.Health
		err := wait.PollUntilContextTimeout(ctx, crdPollInterval, establishTimeout, true, func(ctx context.Context) (bool, error) {
			live, err := c.Get(ctx, CRDs(), key)
			health = object.HealthOf(CRDs(), live)
			return health.Ready || health.Failed, err
		})
		if err != nil && !wait.Interrupted(err) {
			return err
		}
		if !health.Ready {
			return fmt.Errorf("the CRD %s is not established: %s", key.Name, health.Message)
		}
	}
	c.awaitListed(ctx, resources)
	return nil
}

func resourcesOf(crd object.Object) (served []kschema.GroupVersionResource) {
	for _, version := range crd.Maps("spec", "versions") {
		if version.Get("served") == true {
			served = append(served, kschema.GroupVersionResource{
				Group: crd.Text("spec", "group"), Version: version.Text("name"), Resource: crd.Text("spec", "names", "plural"),
			})
		}
	}
	return served
}

// awaitListed waits for discovery, which lists a kind a moment after its CRD is established.
// It gives up in silence, since a rule that needs the kind says what it lacks.
func (c *Cluster) awaitListed(ctx context.Context, resources []kschema.GroupVersionResource) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	for _, resource := range resources {
		// A recent answer will do if it has the kind.
		maxAge := listingTimeout
		err := wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(ctx context.Context) (bool, error) {
			api, err := c.Discovery.API(ctx, resource.GroupVersion(), maxAge, true)
			if err != nil {
				return false, err
			}
			maxAge = 0
			_, isListed := api.Find("", resource.Resource)
			return isListed, nil
		})
		if err != nil {
			return
		}
	}
}

// InstallCRD applies one CRD as InstallCRDs does, without waiting, and returns it as it then stands.
func (c *Cluster) InstallCRD(ctx context.Context, given object.Object, log *slog.Logger) (object.Object, error) {
	crd := object.Object{"apiVersion": given["apiVersion"], "kind": given["kind"], "spec": given["spec"]}
	for _, field := range [...]string{"name", "labels", "annotations"} {
		if value := given.Get("metadata", field); value != nil {
			crd.Set(object.CloneValue(value), "metadata", field)
		}
	}
	delete(crd.Map("metadata", "annotations"), annotationCRDHash)
	hash := object.Digest(map[string]any(crd))
	crd.Set(hash, "metadata", "annotations", annotationCRDHash)

	live, err := c.Get(ctx, CRDs(), crd.ID().Key)
	if err != nil || live.Text("metadata", "annotations", annotationCRDHash) == hash {
		return live, err
	}
	if live != nil {
		// What would be refused, or would change nothing, is not worth a write at every start.
		trial, err := c.DryRun().Apply(ctx, CRDs(), crd, Manager, false)
		if apierrors.IsConflict(err) {
			log.Warn("the installed CRD differs from the one given, and is left as it is; to replace it, use kubectl apply", "crd", crd.Name(), "error", err)
			return live, nil
		}
		if err != nil || object.Equal(trial["spec"], live["spec"]) {
			return live, err
		}
	}
	live, err = c.Apply(ctx, CRDs(), crd, Manager, false)
	if err == nil && c.dryRun == nil {
		log.Info("installed a CRD", "crd", crd.Name())
	}
	return live, err
}
