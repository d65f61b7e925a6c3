package harness

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/kubelet"
	"yamtam.io/kindred/test/plane"
)

// Env is one test's view of a plane. Its methods act in Namespace, as an
// administrator, and must be called from the test's own goroutine.
type Env struct {
	T         testing.TB
	Plane     *plane.Plane
	Namespace string

	suite   *Suite
	started *processList
}

// processList lists a test's kindred processes, so that a wait ends when one dies.
type processList struct {
	mu  sync.Mutex
	all []*Kindred
}

func newEnv(t testing.TB, suite *Suite, p *plane.Plane) *Env {
	t.Helper()
	return (&Env{T: t, Plane: p, suite: suite, started: &processList{}}).NewNamespace()
}

// In returns the same view of another namespace.
func (e *Env) In(namespace string) *Env {
	other := *e
	other.Namespace = namespace
	return &other
}

// For returns the same view for a subtest.
func (e *Env) For(t testing.TB) *Env {
	other := *e
	other.T = t
	return &other
}

// NewNamespace makes one more namespace, ready for Pods, and returns its view.
// It is not deleted after the test, which would cost more than most tests do.
func (e *Env) NewNamespace() *Env {
	e.T.Helper()
	other := e.In(e.createNamespace(""))
	if e.Plane.Kubelet != nil {
		other.Wait("ServiceAccount", "default")
	}
	return other
}

func (e *Env) createNamespace(role string) string {
	e.T.Helper()
	name := strings.TrimPrefix(strings.ToLower(e.T.Name()), "test")
	name = regexp.MustCompile("[^a-z0-9]+").ReplaceAllString(name, "-")
	namespace := object.Object{"apiVersion": "v1", "kind": "Namespace"}
	namespace.Set("t-"+name[:min(len(name), 24)]+"-"+role, "metadata", "generateName")
	created, err := e.Plane.Create(e.context(), namespace)
	Must(e.T, err)
	return created.Name()
}

// SetPodState gives every unfinished Pod of the namespace a state, now and from now on.
func (e *Env) SetPodState(podState kubelet.PodState) {
	e.T.Helper()
	e.SetPodStateFunc(func(object.Object) kubelet.PodState { return podState })
}

// SetPodStateFunc is SetPodState with a choice for each Pod. decide is asked several times
// a second, from other goroutines.
func (e *Env) SetPodStateFunc(decide func(pod object.Object) kubelet.PodState) {
	e.T.Helper()
	if e.Plane.Kubelet == nil {
		e.T.Fatal("a plane with NoControllers has no kubelet")
	}
	e.Plane.Kubelet.SetPodState(e.Namespace, decide)
	e.T.Cleanup(func() { e.Plane.Kubelet.SetPodState(e.Namespace, nil) })
}

// context outlives the test's own, so that helpers work in cleanups too.
func (e *Env) context() context.Context { return context.WithoutCancel(e.T.Context()) }
