package harness

import (
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

const crdKind = "CustomResourceDefinition"

// Apply applies YAML documents with force and returns the last as stored. Those
// with no namespace go into the test's. A CRD is waited for until it is served.
func (e *Env) Apply(text string) object.Object {
	e.T.Helper()
	return e.ApplyObjects(e.Objects(text)...)
}

// ApplyFile is Apply for files, moved into the test's namespace whichever they
// name. Their Namespace objects are left out.
func (e *Env) ApplyFile(paths ...string) object.Object {
	e.T.Helper()
	var last object.Object
	for _, path := range paths {
		objects, err := plane.Load(e.Path(path))
		Must(e.T, err)
		for _, o := range objects {
			if plane.KindOf(o) != "v1/Namespace" {
				delete(o.Map("metadata"), "namespace")
				last = e.ApplyObjects(o)
			}
		}
	}
	return last
}

// ApplyObjects is Apply for parsed objects.
func (e *Env) ApplyObjects(objects ...object.Object) object.Object {
	e.T.Helper()
	var last object.Object
	for _, o := range objects {
		e.Resource(plane.KindOf(o)) // This waits for a new kind.
		var err error
		if last, err = e.TryApply(o); err != nil {
			e.T.Fatalf("apply %s %s: %v", o.Text("kind"), o.Name(), err)
		}
	}
	return last
}

// TryApply applies an object that the server may refuse.
func (e *Env) TryApply(o object.Object) (object.Object, error) {
	if o.Text("kind") == crdKind {
		if err := e.Plane.InstallCRDs(e.context(), o); err != nil {
			return nil, err
		}
	}
	if o.Namespace() == "" {
		// The server drops the namespace of a cluster-scoped object.
		o = o.Clone()
		o.Set(e.Namespace, "metadata", "namespace")
	}
	return e.Plane.Apply(e.context(), o)
}

// DryRunCreate returns what the server would store for a new object, or its refusal.
func (e *Env) DryRunCreate(o object.Object) (object.Object, error) {
	e.T.Helper()
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	created, err := e.Resource(plane.KindOf(o)).Create(e.context(), &unstructured.Unstructured{Object: o}, options)
	if err != nil {
		return nil, err
	}
	return created.Object, nil
}

// Get reads an object that must exist.
func (e *Env) Get(kind, name string) object.Object {
	e.T.Helper()
	o, err := e.Plane.Get(e.context(), kind, e.Namespace, name)
	Must(e.T, err)
	return o
}

// Find reads an object, or returns nil if there is none.
func (e *Env) Find(kind, name string) object.Object {
	e.T.Helper()
	o, err := e.Plane.Get(e.context(), kind, e.Namespace, name)
	if !apierrors.IsNotFound(err) {
		Must(e.T, err)
	}
	return o
}

// List reads the objects that match a label selector, which may be empty.
func (e *Env) List(kind, selector string) []object.Object {
	e.T.Helper()
	objects, err := e.Plane.List(e.context(), kind, e.Namespace, selector)
	Must(e.T, err)
	return objects
}

// Names returns the sorted names of what List finds.
func (e *Env) Names(kind, selector string) []string {
	e.T.Helper()
	var names []string
	for _, o := range e.List(kind, selector) {
		names = append(names, o.Name())
	}
	slices.Sort(names)
	return names
}

// Patch edits an object, or a subresource of it, with a merge patch in YAML:
// null removes a field, and a list is replaced whole.
func (e *Env) Patch(kind, name, patch string, subresource ...string) object.Object {
	e.T.Helper()
	return e.patch(kind, name, e.Object(patch), subresource...)
}

// SetStatus merges fields, in YAML, into an object's status subresource.
func (e *Env) SetStatus(kind, name, status string) object.Object {
	e.T.Helper()
	return e.patch(kind, name, object.Object{"status": e.Object(status)}, "status")
}

func (e *Env) patch(kind, name string, patch object.Object, subresource ...string) object.Object {
	e.T.Helper()
	data, err := json.Marshal(patch)
	Must(e.T, err)
	options := metav1.PatchOptions{FieldManager: plane.FieldManager, FieldValidation: metav1.FieldValidationStrict}
	patched, err := e.Resource(kind).Patch(e.context(), name, types.MergePatchType, data, options, subresource...)
	if err != nil {
		e.T.Fatalf("patch %s %s: %v", kind, name, err)
	}
	return patched.Object
}

// Delete deletes an object in the background, as kubectl does, without waiting.
func (e *Env) Delete(kind, name string) {
	e.T.Helper()
	e.DeleteCascade(kind, name, metav1.DeletePropagationBackground)
}

// DeleteCascade is Delete with a choice of what becomes of the dependents.
func (e *Env) DeleteCascade(kind, name string, policy metav1.DeletionPropagation) {
	e.T.Helper()
	Must(e.T, e.Resource(kind).Delete(e.context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// Resource returns the dynamic client of a kind, for what Env lacks. It waits
// for the kind, as discovery lists one a moment after its CRD is Established.
func (e *Env) Resource(kind string) (resource dynamic.ResourceInterface) {
	e.T.Helper()
	e.Eventually("the kind "+kind, func() (err error) {
		resource, err = e.Plane.Resource(kind, e.Namespace)
		return err
	})
	return resource
}

// Events returns the Events about an object, each as "Warning Reason: message".
// An Event that was repeated is listed once.
func (e *Env) Events(o object.Object) []string {
	e.T.Helper()
	list, err := e.In(o.Namespace()).Resource("v1/Event").List(e.context(),
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(o.UID())})
	Must(e.T, err)
	var lines []string
	for _, item := range list.Items {
		event := object.Object(item.Object)
		lines = append(lines, fmt.Sprintf("%s %s: %s", event.Text("type"), event.Text("reason"), event.Text("message")))
	}
	return lines
}
