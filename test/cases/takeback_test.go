package cases

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

// estate makes a request, a password, a kept child, an accumulated one and one in another namespace.
const estate = route + `
	  - {id: password, createOnly: true, apply: {apiVersion: v1, kind: Secret, stringData: {password: "${randomString(16)}"}}}
	  - {id: kept, keep: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}
	  - {id: run, accumulate: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: run}}}` + farChild

func serveWithMetrics(t *testing.T, spec string) (*fixture, *service) {
	t.Helper()
	c := prepare(t)
	s := c.newService()
	c.k = c.Start(harness.Operator{Text: rule(s.endpoint("") + spec), Metrics: true})
	return c, s
}

// follow runs the command that the log gives under a key, in the line with a text.
func (c *fixture) follow(text, key string) {
	c.T.Helper()
	command := regexp.MustCompile(key + `"?[=:]"kubectl ([^"]+)"`).FindStringSubmatch(c.k.WaitLog(text, "kubectl"))
	if command == nil {
		c.T.Fatalf("the log gives no command for %s", key)
	}
	c.Kubectl(strings.Fields(command[1])...)
}

// vanish deletes a parent while kindred is down, and leaves all else.
func (c *fixture) vanish(name string) {
	c.T.Helper()
	c.k.Stop()
	c.Patch("Thing", name, "metadata: {finalizers: null}")
	c.DeleteCascade("Thing", name, metav1.DeletePropagationOrphan)
	c.WaitGone("Thing", name)
}

// restoreAnew replaces an object by what a backup tool would make of it.
func restoreAnew(e *harness.Env, kind, name string, managedFields bool) object.Object {
	e.T.Helper()
	o := e.Get(kind, name)
	e.Delete(kind, name)
	metadata := o.Map("metadata")
	for _, field := range []string{"uid", "resourceVersion", "ownerReferences"} {
		delete(metadata, field)
	}
	if !managedFields {
		delete(metadata, "managedFields")
	}
	made, err := e.Resource(kind).Create(e.T.Context(), &unstructured.Unstructured{Object: o}, metav1.CreateOptions{FieldManager: "backup"})
	if err != nil {
		e.T.Fatal(err)
	}
	return made.Object
}

func (s *service) expectOnly(c *fixture, lines ...string) {
	c.T.Helper()
	c.k.Settle()
	if got := s.expect(lines...); len(s.received()) != len(lines) {
		c.T.Errorf("the service got %+v", got)
	}
}

func TestARestoredParentTakesBackItsChildrenAndItsRecord(t *testing.T) {
	for _, managedFields := range []bool{true, false} {
		t.Run(fmt.Sprint("managedFields=", managedFields), func(t *testing.T) {
			c, s := serveWithMetrics(t, estate)
			far := c.NewNamespace()
			spec := "{name: one, far: " + far.Namespace + "}"
			c.put("a", spec, ready())
			c.vanish("a")
			password := restoreAnew(c.Env, "Secret", "a", managedFields)
			kept := restoreAnew(c.Env, "ConfigMap", "kept", managedFields)
			run := restoreAnew(c.Env, "ConfigMap", "run", managedFields)
			account := restoreAnew(far, "ServiceAccount", "far", managedFields)
			c.k.Start()
			c.k.WaitParentless("case", 1, 4)

			c.put("a", "{}", ready())
			c.k.WaitParentless("case", 1, 1)
			parent := c.put("a", spec, ready(), held(true))
			c.k.WaitParentless("case", 0, 0)
			c.Expect("Secret", "a", sameUID(password), ownedBy(parent), has("data: {password: "+password.Text("data", "password")+"}"))
			c.Expect("ConfigMap", "kept", sameUID(kept), unowned())
			c.Expect("ConfigMap", "run", sameUID(run), ownedBy(parent))
			far.Expect("ServiceAccount", "far", sameUID(account))
			s.expectOnly(c, "PUT /one")
			if n := c.linesWith("a record has no parent"); n != 1 {
				t.Errorf("the log tells of the record %d times", n)
			}
			c.k.QuietAfterRestart()

			c.Delete("Thing", "a")
			s.expect("PUT /one", "DELETE /one")
			far.WaitGone("ServiceAccount", "far")
			c.In(c.k.StateNamespace).WaitNames("Secret", "")
		})
	}
}

func TestAnOrphaningDeletionUndoesNothing(t *testing.T) {
	c, s := serveWithMetrics(t, estate+lastJob)
	far := c.NewNamespace()
	spec := "{name: one, far: " + far.Namespace + "}"
	c.SetPodState(kubelet.Hold)
	c.put("a", spec, ready())
	password, account := c.Get("Secret", "a"), far.Get("ServiceAccount", "far")
	c.DeleteCascade("Thing", "a", metav1.DeletePropagationOrphan)
	// The next process finds no `orphan` finalizer.
	c.Wait("Thing", "a", deleting("last"), has("metadata: {finalizers: ["+finalizer+"]}"))
	c.k.Kill()
	c.k.Start()
	c.SetPodState(kubelet.Succeed)
	c.WaitGone("Thing", "a")
	c.k.WaitParentless("case", 1, 4)

	parent := c.put("a", spec, ready())
	c.k.WaitParentless("case", 0, 0)
	c.Expect("Secret", "a", sameUID(password), ownedBy(parent))
	far.Expect("ServiceAccount", "far", sameUID(account))
	s.expectOnly(c, "PUT /one")
}

func TestAnInheritedRecordUndoesNothingUntilItIsToldTo(t *testing.T) {
	c, s := serveWithMetrics(t, route+farChild+"\n\tfinalizer: {steps: [{id: last, value: 1}]}")
	far := c.NewNamespace()
	c.put("a", "{name: one, far: "+far.Namespace+"}", ready())
	c.vanish("a")
	c.k.Start()
	c.put("a", "{}", ready(), held(true))
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.k.WaitParentless("case", 1, 1)
	s.expectOnly(c, "PUT /one")

	c.follow("a record has no parent", "finish")
	c.follow("a child has no parent", "drop")
	s.expect("PUT /one", "DELETE /one")
	c.In(c.k.StateNamespace).WaitNames("Secret", "")
	far.WaitGone("ServiceAccount", "far")
	c.k.WaitParentless("case", 0, 0)
}

func TestARecordThatComesLateStaysAndIsCounted(t *testing.T) {
	c, s := serveWithMetrics(t, ticket)
	c.put("a", "{}", ready())
	c.vanish("a")
	records := c.In(c.k.StateNamespace)
	late := records.List("Secret", "")[0]
	records.Delete("Secret", late.Name())
	c.k.Start()
	c.put("a", "{}", ready())
	for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
		delete(late.Map("metadata"), field)
	}
	late = records.ApplyObjects(late)
	c.k.WaitParentless("case", 1, 0)
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	s.expectOnly(c, "POST /tickets", "POST /tickets", "DELETE /tickets/id2")
	records.Expect("Secret", late.Name(), harness.Unchanged(late))
	c.follow("a record of an earlier parent", "drop")
	c.k.WaitParentless("case", 0, 0)
}

func TestAKeptChildOfADeletedParentStillNeedsAdopting(t *testing.T) {
	c, _ := serveWithMetrics(t, shared+"\n    keep: true")
	c.put("a", "{data: {a: b}}", ready(), held(false))
	c.Delete("Thing", "a")
	c.put("a", "{data: {a: b}}", failed("left behind by Thing", "adopt"))
	c.Expect("ConfigMap", "shared", has("metadata: {annotations: {kindred.yamtam.io/keep: left}}"))
	c.k.WaitParentless("case", 0, 0)
}
