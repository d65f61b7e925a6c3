package lifecycle

import (
	"fmt"
	"net/http"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// fixture is what a scenario acts on.
type fixture struct {
	*harness.Env
	scenario Scenario
	kindred  *harness.Kindred
	service  *Service
}

func has(format string, args ...any) harness.Check { return harness.Has(fmt.Sprintf(format, args...)) }

// sample returns the rule's sample parent, for the test's namespace.
func (s *fixture) sample() object.Object {
	s.T.Helper()
	sample := s.Example(s.scenario.Name)
	delete(sample.Map("metadata"), "namespace")
	return sample
}

// expectRecreated deletes a child, and returns the one that takes its place. First it
// strips a label that kindred watches by, which takes a read to put right.
func expectRecreated(e *harness.Env, kind, name string, checks ...harness.Check) object.Object {
	e.T.Helper()
	old := e.Wait(kind, name)
	e.Patch(kind, name, `metadata: {labels: {`+object.LabelRule+`: null}}`)
	e.Wait(kind, name, has(`metadata: {uid: %q, labels: {%s: %q}}`, old.UID(), object.LabelRule, old.Text("metadata", "labels", object.LabelRule)))
	e.Delete(kind, name)
	return e.Wait(kind, name, append(checks, harness.Replaces(old))...)
}

// expectRepaired edits an object with a patch, and waits until it has fields again.
func expectRepaired(e *harness.Env, kind, name, patch, fields string) {
	e.T.Helper()
	e.Wait(kind, name, harness.Has(fields))
	if harness.Has(fields)(e.Patch(kind, name, patch)) == nil {
		e.T.Fatalf("the patch %s does no harm to %s", patch, fields)
	}
	e.Wait(kind, name, harness.Has(fields))
}

// whileStopped makes changes that kindred learns of only when it starts again.
func (s *fixture) whileStopped(change func()) {
	s.T.Helper()
	s.kindred.Stop()
	change()
	s.kindred.Start()
}

// deleteParent deletes a parent, and waits until all that is left of it is kept.
func (s *fixture) deleteParent(parent object.Object, kept ...string) {
	s.T.Helper()
	s.Delete(plane.KindOf(parent), parent.Name())
	s.waitCleanedUp(parent, kept...)
}

// waitCleanedUp waits until a parent, its records, its children anywhere and their
// Pods are gone, but for the kept ones, each given as "Kind name".
func (s *fixture) waitCleanedUp(parent object.Object, kept ...string) {
	s.T.Helper()
	s.WaitGone(plane.KindOf(parent), parent.Name())
	s.WaitNames("Pod", "")
	s.In(s.kindred.StateNamespace).WaitNames("Secret", state.LabelRecordOf+"="+s.scenario.Name)
	s.Eventually("the children of "+parent.Name()+" to go", func() error {
		var left []string
		for _, kind := range []string{
			"ConfigMap", "CronJob", "Deployment", "Ingress", "Job", "Namespace",
			"ResourceQuota", "RoleBinding", "Secret", "Service",
		} {
			for _, name := range s.In("").Names(kind, object.LabelParentUID+"="+string(parent.UID())) {
				left = append(left, kind+" "+name)
			}
		}
		if !slices.Equal(left, kept) {
			return fmt.Errorf("%q are left, want %q", left, kept)
		}
		return nil
	})
}

// creations counts the objects of a resource that kindred has made, by name.
func (s *fixture) creations(resource string) map[string]int {
	s.T.Helper()
	requests, err := s.Plane.Requests(s.kindred.User)
	if err != nil {
		s.T.Fatal(err)
	}
	counts := map[string]int{}
	for _, r := range requests.Writes().To(resource) {
		if r.Code == http.StatusCreated && r.Namespace == s.Namespace {
			counts[r.Name]++
		}
	}
	return counts
}

// image checks the image of a workload's only container.
func image(name string) harness.Check {
	return has(`spec: {template: {spec: {containers: [{image: %q}]}}}`, name)
}
