package language

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

// patchRule completes the spec of a rule over the Things with the label `by: NAME`.
func patchRule(name, spec string) string {
	spec = fmt.Sprintf("\nwatch: {apiVersion: cases.test/v1, kind: Thing, selector: by=%s}\nconditions: [{type: Ready}]\n", name) + strings.TrimSpace(harness.Dedent(spec))
	return "---\napiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:" + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

// patchSteps patches whatever the parent's spec says.
const patchSteps = `
	steps:
	  - id: plain
	    when: ${has(self.spec.plain)}
	    kinds: &kinds [{apiVersion: v1, kind: ConfigMap}, {apiVersion: v1, kind: ServiceAccount}, {apiVersion: apps/v1, kind: Deployment}]
	    appendTo: [imagePullSecrets]
	    patch: ${self.spec.plain}
	  - id: forced
	    when: ${has(self.spec.forced)}
	    kinds: *kinds
	    force: true
	    patch: ${self.spec.forced}`

type patcher struct {
	*harness.Env
	k *harness.Kindred
}

func newPatcher(t *testing.T) *patcher {
	t.Helper()
	t.Parallel()
	return &patcher{Env: suite.Env(t)}
}

func (p *patcher) thing(name, rule, spec string, checks ...harness.Check) object.Object {
	p.T.Helper()
	p.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: %s, labels: {by: %s}}, spec: {any: thing, %s}}", name, rule, spec))
	return p.Wait("Thing", name, checks...)
}

func (p *patcher) remove(name string) {
	p.T.Helper()
	p.Delete("Thing", name)
	p.WaitGone("Thing", name)
}

func (p *patcher) rewrite(text string) {
	p.T.Helper()
	p.k.SetRules(text)
}

func patchIsReady() harness.Check { return harness.Condition("Ready", "True") }

func patchFails(texts ...string) harness.Check { return harness.Condition("Ready", "False", texts...) }

func hasNoPatch(o object.Object) error {
	if note := o.Get("metadata", "annotations", object.AnnotationPatches); note != nil {
		return fmt.Errorf("it has the note %s", note)
	}
	return nil
}

func configPatch(step, name, data string) string {
	return fmt.Sprintf("%s: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", step, name, data)
}

func TestTwoRulesPatchOneObjectWithoutAFight(t *testing.T) {
	p := newPatcher(t)
	p.k = p.Start(harness.Operator{Text: patchRule("one", patchSteps) + patchRule("two", patchSteps) + patchRule("owner", `
		steps:
		  - id: config
		    apply: {apiVersion: v1, kind: ConfigMap, data: {own: x}}`)})

	// Each has its own field, and they share one. The object is a third rule's child.
	p.thing("child", "owner", "", patchIsReady())
	child := p.Get("ConfigMap", "child")
	p.thing("a", "one", configPatch("plain", "child", "a: x, both: x"), patchIsReady())
	p.thing("b", "two", configPatch("plain", "child", "b: x, both: x"), patchIsReady())
	p.Patch("ConfigMap", "child", "data: {a: edited}")
	p.Wait("ConfigMap", "child", harness.Has("data: {own: x, a: x, b: x, both: x}"))
	p.k.WaitLog("patched", "ConfigMap", "rule=one")
	p.k.WaitLog("repaired", "rule=one", "changed by "+editorOfKey(p.Patch("ConfigMap", "child", "data: {theirs: x}"), "theirs"))

	// The child's own rule keeps its field, also against force.
	p.thing("c", "two", configPatch("plain", "child", "own: z"), patchFails("data.own", "kindred/owner/"))
	p.thing("c", "two", configPatch("forced", "child", "own: z"), patchFails("data.own", "rule owner"))

	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: forced}, data: {key: theirs}}")
	p.thing("first", "one", configPatch("forced", "forced", "key: first"), patchIsReady())
	p.thing("second", "two", configPatch("forced", "forced", "key: second"), patchFails("data.key", "step forced of rule one", "first"))

	// The server stores these values in another form.
	p.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: theirs}]}}}}`)
	p.thing("web", "one", `forced: {apiVersion: apps/v1, kind: Deployment, spec: {paused: false, template: {spec: {containers: [
		{name: app, image: ours, resources: {limits: {cpu: 1000m}}, ports: [{containerPort: 80}], livenessProbe: {tcpSocket: {port: 80}}}]}}}}`, patchIsReady())
	p.thing("slip", "one", "plain: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replica: 1}}", patchFails("does not store spec.replica"))
	p.remove("slip")
	p.remove("c")
	p.remove("second")
	p.k.QuietAfterRestart()

	p.thing("second", "two", configPatch("forced", "forced", "key: second"), patchFails("data.key"))
	p.remove("first")
	p.Wait("ConfigMap", "forced", harness.Has("data: {key: second}"))
	p.remove("second")
	p.Expect("ConfigMap", "forced", harness.Has("data: null"), hasNoPatch)

	// The image stays, as a container must have one.
	p.remove("web")
	p.Expect("Deployment", "web", hasNoPatch,
		harness.Has("spec: {template: {spec: {containers: [{name: app, image: ours, resources: {limits: null}, ports: null, livenessProbe: null}]}}}"))

	// Both move the shared field to another value.
	p.thing("a", "one", configPatch("plain", "child", "a: x, both: z"), patchFails("data.both", "rule two"))
	p.thing("b", "two", configPatch("plain", "child", "b: x, both: z"), patchIsReady())
	p.Wait("Thing", "a", patchIsReady())
	p.remove("b")
	p.Expect("ConfigMap", "child", harness.Has("data: {own: x, a: x, b: null, both: z}"))
	p.remove("a")
	after := p.Expect("ConfigMap", "child", harness.Has("data: {own: x, theirs: x, a: null, both: null}"), hasNoPatch)
	if owner := object.Observe(after, object.Transform{Ownership: true}).Ownership.Owner; after.UID() != child.UID() || owner.Rule != "owner" {
		t.Errorf("the child is now %s, of %v", after.UID(), owner)
	}
}

func editorOfKey(config object.Object, key string) string {
	for _, entry := range config.Maps("metadata", "managedFields") {
		if entry.Get("fieldsV1", "f:data", "f:"+key) != nil {
			return entry.Text("manager")
		}
	}
	return "nobody"
}

func TestAPatchNeverCreatesAndStaysInReach(t *testing.T) {
	p := newPatcher(t)
	var race atomic.Bool
	p.k = p.Start(harness.Operator{Text: patchRule("one", patchSteps) + patchRule("two", patchSteps), Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/configmaps/raced") && race.CompareAndSwap(true, false) {
				p.Delete("ConfigMap", "raced")
			}
			server.ServeHTTP(w, r)
		})
	}})
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: raced}}"
	p.thing("a", "one", configPatch("plain", "raced", "a: x"), patchFails("waiting for ConfigMap raced"))
	p.Apply(config)
	p.Wait("Thing", "a", patchIsReady())
	p.Delete("ConfigMap", "raced")
	p.Wait("Thing", "a", patchFails("waiting for ConfigMap raced"))

	// It is deleted between the read and the write.
	race.Store(true)
	p.Apply(config)
	p.WaitGone("ConfigMap", "raced")
	p.k.Settle()
	if p.Find("ConfigMap", "raced") != nil {
		t.Fatal("the deleted ConfigMap is back")
	}
	p.Apply(config)
	p.Wait("ConfigMap", "raced", harness.Has("data: {a: x}"))

	elsewhere := p.NewNamespace()
	theirs := elsewhere.Apply(config)
	p.thing("far", "one", configPatch("plain", "raced, namespace: "+elsewhere.Namespace, "a: x"), patchFails("stays in its parent's namespace"))
	p.thing("far", "one", configPatch("plain", "../../"+elsewhere.Namespace+"/configmaps/raced", "a: x"), patchFails("is not a name"))
	p.thing("far", "one", "plain: {apiVersion: v1, kind: Namespace, metadata: {name: "+elsewhere.Namespace+"}}", patchFails("`kinds` does not list"))
	elsewhere.Expect("ConfigMap", "raced", harness.Unchanged(theirs))
}

func TestAppendedItemsAreSharedAndSurviveARestore(t *testing.T) {
	p := newPatcher(t)
	p.k = p.Start(harness.Operator{Text: patchRule("one", patchSteps) + patchRule("two", patchSteps)})
	secrets := func(items string) string {
		return "plain: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: " + items + "}"
	}
	p.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: before}]}")
	p.thing("a", "one", secrets("[{name: before}, {name: a}, {name: both}]"), patchIsReady())
	p.thing("b", "two", secrets("[{name: both}, {name: b}]"), patchIsReady())
	const all = "imagePullSecrets: [{name: before}, {name: a}, {name: both}, {name: b}]"
	p.Expect("ServiceAccount", "app", harness.Has(all))

	// Everything comes back with a new UID, and without its field managers. Only the first rule's record does.
	p.k.Stop()
	for _, o := range []object.Object{p.Get("ServiceAccount", "app"), p.Get("Thing", "a"), p.Get("Thing", "b")} {
		p.Patch(o.Text("kind"), o.Name(), "metadata: {finalizers: null}")
		p.Delete(o.Text("kind"), o.Name())
		for _, key := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp"} {
			delete(o.Map("metadata"), key)
		}
		delete(o, "status")
		p.ApplyObjects(o)
	}
	state := p.In(p.k.StateNamespace)
	state.Delete("Secret", state.Names("Secret", object.Domain+"/record-of=two")[0])
	restored := p.Get("ServiceAccount", "app")
	p.k.Start()
	p.Wait("Thing", "a", patchIsReady())
	p.Wait("Thing", "b", patchIsReady())
	p.Expect("ServiceAccount", "app", harness.Unchanged(restored))

	p.remove("a")
	p.Expect("ServiceAccount", "app", harness.Has("imagePullSecrets: [{name: before}, {name: both}, {name: b}]"))
	p.remove("b")
	p.Expect("ServiceAccount", "app", harness.Has("imagePullSecrets: [{name: before}]"), hasNoPatch)
	state.WaitNames("Secret", object.Domain+"/record-of")
}

const ownPatchSteps = `
	steps:
	  - id: own
	    patch: {metadata: {labels: {size: "${self.spec.any}"}}, status: {seen: true}}
	  - id: config
	    when: ${has(self.spec.config)}
	    patch: {apiVersion: v1, kind: ConfigMap, data: {a: "${own.metadata.labels.size}"}}`

func TestAPatchOfTheParentNeedsNoFinalizerOrRecord(t *testing.T) {
	p := newPatcher(t)
	rule := patchRule("one", ownPatchSteps)
	patched, untouched := harness.Has("{metadata: {labels: {size: thing}, finalizers: null}, status: {seen: true}}"), harness.Has("{metadata: {labels: {size: null}}, status: {seen: null}}")
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")
	p.thing("c", "one", "config: true")
	diff := p.Kindred("diff", "-n", p.Namespace, "--rules", p.File("rules.yaml", rule))
	for _, line := range []string{"size: thing", "seen: true", "a: thing"} {
		if !strings.Contains(diff.Stdout, line) || strings.Contains(diff.Stdout, object.AnnotationPatches) {
			t.Errorf("the diff lacks %q, or shows the note: %s", line, diff)
		}
	}
	tree := p.Kindred("tree", "things/c", "-n", p.Namespace, "--rules", p.File("rules.yaml", rule))
	if strings.Count(tree.Stdout, "not patched") != 2 {
		t.Errorf("the tree does not show two pending patches: %s", tree)
	}
	p.Expect("ConfigMap", "c", harness.Has("data: null"))

	p.k = p.Start(harness.Operator{Text: rule})
	p.thing("a", "one", "", patched)
	p.thing("b", "one", "", patched)
	p.Wait("ConfigMap", "c", harness.Has("data: {a: thing}"))
	if records := p.In(p.k.StateNamespace).Names("Secret", object.Domain+"/record-of"); len(records) != 1 {
		t.Errorf("the records are %q, want only that of the parent which patches a ConfigMap", records)
	}
	p.Patch("Thing", "a", "metadata: {labels: {by: null}}")
	p.Wait("Thing", "a", untouched, hasNoPatch)
	p.WaitEvent(p.Get("Thing", "a"), "TakenBack", "no longer matches")

	p.k.Stop()
	p.Patch("Thing", "b", "metadata: {labels: {by: null}}")
	p.k.Start()
	p.Wait("Thing", "b", untouched, hasNoPatch)

	p.k.Stop()
	flags := []string{"-n", p.Namespace, "--state-namespace", p.k.StateNamespace, "--rules"}
	tree = p.Kindred(slices.Concat([]string{"tree", "things/c"}, flags, []string{p.k.RulesFile})...)
	if tree.Code != 0 || !strings.Contains(tree.Stdout, "ConfigMap") || strings.Contains(tree.Stdout, "pending") {
		t.Errorf("the tree does not name the patched object: %s", tree)
	}
	diff = p.Kindred(slices.Concat([]string{"diff", "--fail-on=delete"}, flags, []string{p.File("none.yaml", patchRule("one", "steps: [{id: other, value: 1}]"))})...)
	for _, line := range []string{"-    size: thing", "-  seen: true", "-  a: thing"} {
		if diff.Code != 3 || !strings.Contains(diff.Stdout, line) {
			t.Errorf("the diff lacks %q, or does not exit 3: %s", line, diff)
		}
	}
	if result := p.Kindred("release", "one", "--state-namespace", p.k.StateNamespace, "-n", p.Namespace); result.Code != 0 {
		t.Fatal(result)
	}
	p.Expect("Thing", "c", patched, hasNoPatch)
	p.Expect("ConfigMap", "c", harness.Has("data: {a: thing}"), hasNoPatch)
}

func TestTakingAPatchBackCountsAgainstMaxDeletions(t *testing.T) {
	p := newPatcher(t)
	p.k = p.Start(harness.Operator{Text: patchRule("one", "rollout: {maxDeletions: 1}\n"+strings.TrimSpace(harness.Dedent(ownPatchSteps)))})
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	p.thing("a", "one", "config: true", patchIsReady())
	p.rewrite(patchRule("one", "rollout: {maxDeletions: 1}\nsteps: [{id: other, value: 1}]"))
	_, revision, _ := strings.Cut(p.k.WaitLog("held", "2 patch"), " revision=")
	p.Expect("Thing", "a", harness.Has("metadata: {labels: {size: thing}}"))
	p.Expect("ConfigMap", "a", harness.Has("data: {a: thing}"))

	p.rewrite(patchRule("one", "rollout: {maxDeletions: 1, approve: '"+strings.Fields(revision)[0]+"'}\nsteps: [{id: other, value: 1}]"))
	p.Wait("Thing", "a", harness.Has("metadata: {labels: {size: null}, finalizers: null}"), hasNoPatch)
	p.Wait("ConfigMap", "a", harness.Has("data: null"), hasNoPatch)
}

// TestAPatchSurvivesAKillAtEveryWrite changes the parent while kindred is down, so that only what was stored tells what to take back.
func TestAPatchSurvivesAKillAtEveryWrite(t *testing.T) {
	p := newPatcher(t)
	var kindred atomic.Pointer[harness.Kindred]
	var countdown atomic.Int64
	var killed atomic.Bool
	proxy := &fault.Proxy{}
	proxy.AfterWrite(func() {
		if countdown.Add(-1) == 0 {
			kindred.Load().Kill()
			killed.Store(true)
		}
	})
	p.k = p.Start(harness.Operator{Proxy: proxy.Wrap, Text: patchRule("one", `
		steps:
		  - id: target
		    when: ${has(self.spec.target)}
		    patch: {apiVersion: cases.test/v1, kind: Thing, metadata: {name: target}, spec: {list: [ours]}, status: {a: x}}
		    appendTo: [spec.list]`)})
	kindred.Store(p.k)
	p.thing("target", "nobody", "list: [theirs]")
	p.thing("a", "one", "", patchIsReady())
	patched := []harness.Check{harness.Has("{spec: {list: [theirs, ours]}, status: {a: x}}")}
	untouched := []harness.Check{harness.Has("{spec: {list: [theirs]}, status: null}"), hasNoPatch}
	move := func(isWanted bool) func() error {
		spec, checks, finalizers := "", untouched, "null"
		if isWanted {
			spec, checks, finalizers = "target: true", patched, "[kindred.yamtam.io/one]"
		}
		p.thing("a", "one", spec)
		return func() error {
			errs := []error{patchIsReady()(p.Get("Thing", "a")), harness.Has("metadata: {finalizers: " + finalizers + "}")(p.Get("Thing", "a"))}
			for _, check := range checks {
				errs = append(errs, check(p.Get("Thing", "target")))
			}
			return errors.Join(errs...)
		}
	}
	for _, isWanted := range []bool{true, false} {
		p.Eventually("the start", move(!isWanted))
		n := int64(1)
		for ; ; n++ {
			countdown.Store(n)
			isThere := move(isWanted)
			p.Eventually("a kill or the end", func() error {
				if killed.Load() {
					return nil
				}
				return isThere()
			})
			if countdown.Swap(-1) > 0 {
				break
			}
			// The test may see the effect of a write before the kill that follows it.
			p.Eventually("the kill", func() error {
				if !killed.CompareAndSwap(true, false) {
					return errors.New("it is still under way")
				}
				return nil
			})
			isBack := move(!isWanted)
			p.k.Start()
			p.Eventually(fmt.Sprint("the way back from write ", n), isBack)
		}
		if n < 5 {
			t.Errorf("only %d writes were disturbed", n-1)
		}
	}
}
