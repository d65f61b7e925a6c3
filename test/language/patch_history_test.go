package language

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// noteByHand gives an object the annotation that says a rule's step has set one of its values.
func (p *patcher) noteByHand(o object.Object, rule string, value any, path ...string) {
	p.T.Helper()
	entries, _ := object.PatchEntriesOf(o)
	entries = append(entries, object.PatchEntry{Rule: rule, Step: "invented", Fields: []object.PatchField{{Path: path, Value: object.Digest(value)}}})
	p.Kubectl("annotate", "--overwrite", "things.cases.test", o.Name(), fmt.Sprint(object.AnnotationPatches, "=", object.EncodePatchEntries(o.ID(), entries)))
}

func TestAnEditedNoteTakesNothingOfOthers(t *testing.T) {
	p := newPatcher(t)
	p.k = p.Start(harness.Operator{Text: patchRule("one", "steps: [{id: own, patch: {metadata: {labels: {a: b}}}}]") +
		patchRule("none", "steps: [{id: other, value: 1}]\nstatus: {verdict: refused}")})
	p.noteByHand(p.thing("a", "one", "", patchIsReady()), "one", "thing", "f:spec", "f:any")

	// This rule has never had a patch, and the object has lost its field managers.
	p.thing("b", "none", "", patchIsReady())
	p.noteByHand(p.Patch("Thing", "b", "metadata: {managedFields: [{}]}"), "none", "thing", "f:spec", "f:any")
	p.k.Settle()
	for _, name := range []string{"a", "b"} {
		if thing := p.Get("Thing", name); thing.Text("spec", "any") != "thing" {
			t.Errorf("%s has lost a field that no rule has set", name)
		}
	}
}

func TestAPatchTellsItsItemsFromThoseOfOthers(t *testing.T) {
	p := newPatcher(t)
	p.k = p.Start(harness.Operator{Text: patchRule("one", `
		steps:
		  - id: web
		    appendTo: [spec.template.spec.tolerations]
		    patch:
		      apiVersion: apps/v1
		      kind: Deployment
		      spec:
		        template:
		          spec:
		            tolerations: [{key: gpu, operator: Exists}]
		            containers: [{name: app, env: [{name: BOTH, value: x}, {name: OURS, value: x}]}]`)})
	const theirs = "{key: gpu, operator: Exists, effect: NoSchedule}"
	const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {tolerations: [` + theirs + `], containers: [{name: app, image: theirs, env: [%s]}]}}}}`
	p.Apply(fmt.Sprintf(web, ""))
	p.thing("web", "one", "", patchIsReady())
	hasBoth := harness.Has("spec: {template: {spec: {tolerations: [" + theirs + ", {key: gpu, effect: null}]}}}")
	if err := hasBoth(p.Get("Deployment", "web")); err != nil {
		t.Error(err)
	}

	// The owner's next apply puts its own tolerations back, and asks for one of the variables too.
	p.Apply(fmt.Sprintf(web, "{name: BOTH, value: x}"))
	p.Wait("Deployment", "web", hasBoth)
	p.k.Settle()
	p.Expect("Deployment", "web", hasBoth)
	p.remove("web")
	p.Expect("Deployment", "web", hasNoPatch, harness.Has("spec: {template: {spec: {tolerations: ["+theirs+"], containers: [{env: [{name: BOTH, value: x}]}]}}}"))
}

func TestPatchesThatNeverRestSlowDown(t *testing.T) {
	p := newPatcher(t)
	const config = "{id: config, get: {apiVersion: v1, kind: ConfigMap, name: '${self.metadata.name}'}}"
	rules := map[string]string{
		"leaves": "steps: [{id: own, force: true, patch: {metadata: {labels: {done: 'true'}}}}]",
		"grows":  "steps: [" + config + `, {id: more, patch: {apiVersion: v1, kind: ConfigMap, data: {a: "${config.?data.?a.orValue('')}x"}}}]`,
		"flips":  "steps: [" + config + `, {id: once, when: "${!has(config.data)}", patch: {apiVersion: v1, kind: ConfigMap, data: {a: x}}}]`,
	}
	text := ""
	for name, steps := range rules {
		text += strings.Replace(patchRule(name, steps), "selector: by="+name, "selector: 'by="+name+",!done'", 1)
	}
	p.k = p.Start(harness.Operator{Text: text})
	for name := range rules {
		p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}")
		p.thing(name, name, "")
	}
	for name := range rules {
		p.k.WaitLog("patches are slowing down", "rule="+name)
	}
}

func TestANamespaceThatLeavesWhileKindredIsDown(t *testing.T) {
	p := newPatcher(t)
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	p.Patch("Namespace", p.Namespace, "metadata: {labels: {patched: "+p.Namespace+"}}")
	p.k = p.Start(harness.Operator{Text: `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: inside}, spec: {
		watch: {apiVersion: v1, kind: Namespace, selector: patched=` + p.Namespace + `},
		steps: [{id: a, patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: "${self.metadata.name}"}, data: {a: x}}}]}}`})
	p.Wait("ConfigMap", "a", harness.Has("data: {a: x}"))
	p.Expect("Namespace", p.Namespace, harness.Has("metadata: {finalizers: null}"))
	p.k.Stop()
	p.Patch("Namespace", p.Namespace, "metadata: {labels: {patched: null}}")
	p.k.Start()
	p.Wait("ConfigMap", "a", harness.Has("data: null"), hasNoPatch)
}

func TestAPatchWithAnErrorOfValidateDropsNoField(t *testing.T) {
	p := newPatcher(t)
	const steps = "steps: [{id: a, patch: {apiVersion: v1, kind: ConfigMap, data: {a: '${self.metadata.?%s}', b: x}}}]"
	p.k = p.Start(harness.Operator{Text: patchRule("one", fmt.Sprintf(steps, "name"))})
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	p.thing("a", "one", "", patchIsReady())
	p.rewrite(patchRule("one", fmt.Sprintf(steps, "title")))
	p.Wait("Thing", "a", patchFails("nothing is taken back while the rule has an error"))
	p.Expect("ConfigMap", "a", harness.Has("data: {a: a, b: x}"))
}
