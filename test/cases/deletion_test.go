package cases

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/test/kubelet"
	"yamtam.io/kindred/test/plane"
)

// farChild is a step whose child cannot carry an owner reference.
const farChild = `
	  - id: far
	    anyNamespace: true
	    when: ${has(self.spec.far)}
	    apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: far, namespace: "${self.spec.far}"}}`

// lastJob is a finalizer, open for more keys.
const lastJob = `
	finalizer:
	  steps:
	    - id: last
	      apply:
	        apiVersion: batch/v1
	        kind: Job
	        spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: work, image: last}]}}}`

func TestDeletionGoesInItsStatedOrder(t *testing.T) {
	c := prepare(t)
	s, far := c.newService(), c.NewNamespace()
	c.SetPodState(kubelet.Hold)
	c.run(s.endpoint("") + `
		steps:
		  - {id: first, apply: {apiVersion: v1, kind: ConfigMap}}
		  - {id: ordinary, apply: {apiVersion: v1, kind: Secret}}
		  - id: route
		    http: {endpoint: api, method: POST, path: /routes, result: {id: "${response.body.id}"}, undo: {method: DELETE, path: "/routes/${result.id}"}}` +
		farChild + lastJob + `
		    - id: tell
		      waitFor: ${steps.last.ready}
		      http: {endpoint: api, method: POST, path: "/drain/${route.id}/${last.metadata.name}"}
		  removeFirst: [first]`)
	c.put("a", "{far: "+far.Namespace+"}", ready(), held(true))
	c.Patch("ConfigMap", "a", "metadata: {finalizers: [cases.test/hold]}")
	c.Delete("Thing", "a")

	c.Wait("Thing", "a", deleting("ConfigMap", "to go"))
	c.Delete("Secret", "a")
	if c.Find("Job", "a") != nil {
		t.Fatal("a finalizer step ran before removeFirst was done")
	}
	c.Patch("ConfigMap", "a", "metadata: {finalizers: null}")

	c.Wait("Thing", "a", deleting("last"))
	c.Expect("Job", "a", unowned())
	s.expect("POST /routes")
	s.on("DELETE /routes/id1", code(http.StatusServiceUnavailable))
	c.SetPodState(kubelet.Succeed)

	c.Wait("Thing", "a", deleting("undo", "503"))
	far.Expect("ServiceAccount", "far")
	c.Expect("Job", "a")
	if c.Find("Secret", "a") != nil {
		t.Error("an ordinary step ran during the deletion")
	}
	c.k.Mark()
	s.on("DELETE /routes/id1", nil)

	c.WaitGone("Thing", "a")
	s.expect("POST /routes", "POST /drain/id1/a", "DELETE /routes/id1")
	c.In(c.k.StateNamespace).WaitNames("Secret", "")
	c.WaitNames("Pod", "")
	var order []string
	for _, r := range c.k.Requests().To("serviceaccounts", "jobs", "things").Writes() {
		order = append(order, r.Verb+" "+r.Resource)
	}
	if got := strings.Join(slices.Compact(order), ", "); got != "delete serviceaccounts, delete jobs, patch things" {
		t.Errorf("the last writes were: %s", got)
	}
}

func TestTheFinalizerIsOnBeforeAndOnlyWhileSomethingNeedsIt(t *testing.T) {
	c := prepare(t)
	far := c.NewNamespace()
	c.run("steps:"+farChild).put("a", "{}", ready(), held(false))
	c.put("a", "{far: "+far.Namespace+"}", ready(), held(true))
	far.Expect("ServiceAccount", "far", unowned())
	if writes := c.k.Requests().To("things", "serviceaccounts").Writes(); writes[0].Resource != "things" {
		t.Errorf("the child came first:%s", writes)
	}
	c.put("a", "{}", ready(), held(false))
	far.WaitGone("ServiceAccount", "far")
}

func TestARenamedFinalizerTakesTheOldOnesPlace(t *testing.T) {
	const spec = "steps: [{id: one, value: 1}]\nfinalizer:\n  steps: [{id: last, value: 1}]"
	c := begin(t, spec)
	c.put("a", "{}", held(true))
	c.put("b", "{}", held(true))
	c.k.Stop()
	c.Delete("Thing", "b")
	c.k.SetRules(rule(spec + "\n  name: cases.test/mine"))
	c.k.Start()
	c.Wait("Thing", "a", has("metadata: {finalizers: [cases.test/mine]}"))
	c.WaitGone("Thing", "b")
}

func TestRemoveFirstFindsTheChildOfARenamedStep(t *testing.T) {
	const spec = `
		steps: [{id: ID, waitFor: "${!has(self.spec.wait)}", apply: {apiVersion: v1, kind: ConfigMap}}]
		finalizer:
		  removeFirst: [ID]
		  steps: [{id: left, get: {apiVersion: v1, kind: ConfigMap, name: a}, readyWhen: "${!has(left.metadata)}"}]`
	c := begin(t, strings.ReplaceAll(spec, "ID", "old"))
	c.put("a", "{}", ready())
	c.put("a", "{wait: true}", waiting("old"))
	c.rewrite(strings.ReplaceAll(spec, "ID", "renamed"))
	c.Wait("Thing", "a", waiting("renamed"))
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
}

func TestCascadeGovernsTheChildrenThatCarryAReference(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		t.Run(string(policy), func(t *testing.T) {
			c := prepare(t)
			far := c.NewNamespace()
			c.run(`
				finalizer: {removeFirst: [first]}
				steps:
				  - {id: first, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}}
				  - {id: second, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: second}}}
				  - {id: kept, keep: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}` + farChild)
			c.put("a", "{far: "+far.Namespace+"}", ready())
			c.DeleteCascade("Thing", "a", policy)
			c.WaitGone("Thing", "a")
			left := []string{"kept"}
			if policy == metav1.DeletePropagationOrphan {
				left = append(left, "first", "second")
				far.Expect("ServiceAccount", "far")
			} else {
				far.WaitGone("ServiceAccount", "far")
			}
			c.WaitNames("ConfigMap", children, left...)
			c.k.Quiet()
			for _, name := range left {
				c.Expect("ConfigMap", name, unowned())
			}
		})
	}
}

func TestCleanupFinishesAfterDowntimeAndWithoutTheLookups(t *testing.T) {
	c := prepare(t)
	s, far := c.newService(), c.NewNamespace()
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {zone: north}}")
	c.run(s.endpoint("") + `
		steps:
		  - {id: settings, get: {apiVersion: v1, kind: ConfigMap, name: settings}}
		  - id: route
		    http: {endpoint: api, method: PUT, path: "/${settings.data.zone}", undo: {method: DELETE, path: "/${settings.data.zone}"}}` + farChild)
	c.put("a", "{far: "+far.Namespace+"}", ready())
	c.k.Stop()
	c.Delete("ConfigMap", "settings")
	c.Delete("Thing", "a")
	c.k.Start()
	c.WaitGone("Thing", "a")
	s.expect("PUT /north", "DELETE /north")
	far.WaitGone("ServiceAccount", "far")
}

func TestANamespaceGoesAwayDespiteFinalizerSteps(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	c.run(s.endpoint("") + "steps: [{id: route, http: {endpoint: api, method: PUT, path: /route, undo: {method: DELETE, path: /route}}}]" + lastJob)
	c.put("a", "{}", ready(), held(true))
	c.Delete("Namespace", c.Namespace)
	c.k.WaitLog("WARN", "giving up", "namespace is being deleted")
	s.expect("PUT /route", "DELETE /route")
	c.WaitGone("Namespace", c.Namespace)
}

func TestDeletionWaitsAndSaysWhyUntilItsTimeout(t *testing.T) {
	const steps = "steps:" + farChild + lastJob
	c := prepare(t)
	far := c.NewNamespace()
	c.SetPodState(kubelet.Hold)
	parent := c.run(steps).put("a", "{far: "+far.Namespace+"}", ready())
	c.Delete("Thing", "a")
	c.Wait("Thing", "a", deleting("last", "Job a"))
	c.WaitEvent(parent, "DeletionWaiting", "Job a")
	c.k.Quiet()
	c.Expect("Thing", "a", held(true))

	c.rewrite(steps + "\n  timeout: 2s")
	second := c.put("b", "{}", ready())
	c.Delete("Thing", "b")
	for _, name := range []string{"a", "b"} {
		c.WaitGone("Thing", name)
		c.WaitGone("Job", name)
	}
	c.WaitEvent(second, "Warning CleanupGivenUp", "timeout of 2s", "Job b")
	far.WaitGone("ServiceAccount", "far")
}

func TestFinalizerStepsRunOnceThoughTheirChildrenGo(t *testing.T) {
	c := begin(t, "steps: [{id: one, value: 1}]"+lastJob)
	c.put("a", "{}", held(true))
	// Another finalizer keeps the parent in sight after kindred is done with it.
	c.Patch("Thing", "a", "metadata: {finalizers: [cases.test/hold, "+finalizer+"]}")
	c.Delete("Thing", "a")
	c.Wait("Thing", "a", has("metadata: {finalizers: [cases.test/hold]}"))
	c.WaitGone("Job", "a")
	c.k.Settle()
	c.Consistently("one Job", func() error {
		if made := c.k.Requests().To("jobs").Where(func(r plane.Request) bool { return r.Code == http.StatusCreated }); len(made) != 1 {
			return fmt.Errorf("kindred sent:%s", made)
		}
		return nil
	})
}
