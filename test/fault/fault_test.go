package fault_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

func resource(name, foo string) string {
	return fmt.Sprintf("{apiVersion: crd.example.com/v1, kind: CRDResource, metadata: {name: %s}, spec: {foo: %s}}", name, foo)
}

// routeRuleFor returns the start of a rule, up to its steps, whose endpoint gateway is at url.
func routeRuleFor(url string) string {
	return `
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: route}
		spec:
		  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
		  endpoints: {gateway: {url: "` + url + `"}}`
}

func start(e *harness.Env, rule string) (*fault.Proxy, *harness.Kindred) {
	proxy := &fault.Proxy{}
	k := e.Start(harness.Operator{Rules: []string{rule}, Proxy: proxy.Wrap, Probes: true, Metrics: true})
	e.T.Cleanup(proxy.Heal)
	k.WaitReady()
	return proxy, k
}

func converged(e *harness.Env, name, foo string) {
	e.T.Helper()
	e.Wait("ConfigMap", name, harness.Has("data: {foo: "+foo+"}"))
	e.Wait("CRDResource", name, harness.Has("status: {bar: "+foo+"}"), harness.Condition("Ready", "True"))
}

func recordName(e *harness.Env, parent string) string {
	return "kindred-crd-resource-" + string(e.Get("CRDResource", parent).UID())
}

func TestConvergesThroughEachFault(t *testing.T) {
	t.Parallel()
	for _, kind := range []fault.Kind{fault.Throttled, fault.Broken, fault.Unanswered, fault.Slow} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			proxy, k := start(e, "rules/crd-resource.yaml")
			for _, foo := range []string{"made", "changed"} {
				proxy.Inject(kind, kind, kind, kind)
				e.Apply(resource("a", foo))
				converged(e, "a", foo)
			}
			if proxy.Count(kind) < 4 {
				t.Fatalf("only %d requests were hit", proxy.Count(kind))
			}
			k.Quiet()
		})
	}
}

func TestMissesNoChangeMadeWhileWatchesAreBroken(t *testing.T) {
	t.Parallel()
	for name, expiring := range map[string][]string{"cut": nil, "expired": {"crdresources", "configmaps", "secrets"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			proxy, k := start(e, "rules/crd-resource.yaml")
			for _, name := range []string{"edited", "robbed", "deleted"} {
				e.Apply(resource(name, "old"))
				converged(e, name, "old")
			}
			deleted := recordName(e, "deleted")
			proxy.Freeze()
			e.Apply(resource("edited", "new"))
			e.Apply(resource("added", "new"))
			e.Delete("ConfigMap", "robbed")
			e.Delete("CRDResource", "deleted")
			var faults []*fault.ReadFault
			for _, resource := range expiring {
				faults = append(faults, proxy.Disturb(&fault.ReadFault{
					Verbs: []fault.Verb{fault.Watch}, Resource: resource, Code: http.StatusGone, AsEvent: true, Once: true,
				}))
			}
			if cut := proxy.Cut(); cut != 3 {
				t.Fatalf("%d watches were cut, want those of parents, children and records", cut)
			}
			proxy.Thaw()

			converged(e, "edited", "new")
			converged(e, "added", "new")
			converged(e, "robbed", "old")
			records := []string{recordName(e, "edited"), recordName(e, "added"), recordName(e, "robbed")}
			parentless := 0
			// A watch that resumes shows the deletion. A new list only lacks the parent, so its record stays.
			if name == "expired" {
				k.WaitLog("a record has no parent", deleted)
				records = append(records, deleted)
				parentless = 1
			}
			slices.Sort(records)
			e.In(k.StateNamespace).WaitNames("Secret", "", records...)
			k.WaitParentless("crd-resource", parentless, 0)
			e.WaitGone("ConfigMap", "deleted")
			for _, f := range faults {
				if f.Hits() != 1 {
					t.Errorf("the watch of %s expired %d times, want once", f.Resource, f.Hits())
				}
			}
			k.Quiet()
		})
	}
}

// With its watches frozen, kindred has only the answers to its own writes to go by.
func TestAStaleCacheNeverShowsAnOlderStatus(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]fault.Kind{"answered": nil, "unanswered": {fault.Unanswered, fault.Unanswered, fault.Unanswered}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			proxy := &fault.Proxy{}
			t.Cleanup(proxy.Heal)
			k := e.Start(harness.Operator{Proxy: proxy.Wrap, Probes: true, Text: `
				apiVersion: kindred.yamtam.io/v1
				kind: Rule
				metadata: {name: count}
				spec:
				  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
				  steps:
				    - id: marks
				      value: ${self.?status.?bar.orValue('')}
				  status:
				    bar: "${size(marks) < 5 ? marks + 'x' : marks}"
			`})
			k.WaitReady()
			k.Mark()
			proxy.AfterWrite(proxy.Freeze)
			proxy.Inject(faults...)
			e.Apply(resource("a", "any"))
			e.Wait("CRDResource", "a", harness.Has("status: {bar: xxxxx}"))
			proxy.AfterWrite(nil)
			proxy.Thaw()
			k.Settle()
			if writes := k.Requests().Writes().To("crdresources/status"); len(writes) != 5 {
				t.Errorf("counting to five took these writes:%s", writes)
			}
		})
	}
}

func TestAStaleCacheDoesNotUndoOrphaning(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	proxy, k := start(e, "rules/crd-resource.yaml")
	e.Apply(resource("a", "kept"))
	converged(e, "a", "kept")
	record := recordName(e, "a")
	e.In(k.StateNamespace).WaitNames("Secret", "", record)
	proxy.Freeze()
	e.DeleteCascade("CRDResource", "a", "Orphan")
	e.WaitGone("CRDResource", "a")
	orphan := e.Expect("ConfigMap", "a", harness.Has("metadata: {ownerReferences: null}"))
	proxy.Thaw()
	k.WaitParentless("crd-resource", 1, 1)
	k.Quiet()
	e.In(k.StateNamespace).Expect("Secret", record)
	e.Expect("ConfigMap", "a", harness.Unchanged(orphan))
}

func TestSurvivesARestartOfTheAPIServer(t *testing.T) {
	t.Parallel()
	e := suite.Private(t, harness.Options{NoControllers: true})
	k := e.Start(harness.Operator{Rules: []string{"rules/crd-resource.yaml"}})
	e.Apply(resource("a", "before"))
	converged(e, "a", "before")
	process := k.Process()
	if err := e.Plane.RestartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	e.Eventually("the CRD to be served again", func() error {
		_, err := e.TryApply(e.Object(resource("a", "after")))
		return err
	})
	converged(e, "a", "after")
	if process.Exited() {
		t.Error("kindred has ended")
	}
}
