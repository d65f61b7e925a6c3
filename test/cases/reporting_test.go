package cases

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

const optionalMap = `
	steps:
	  - {id: config, when: "${has(self.spec.map)}", apply: {apiVersion: v1, kind: ConfigMap}}`

func notSelected() harness.Check { return harness.Condition("Ready", "Unknown", "NotSelected") }

func TestConditionsOfAParentThatStopsMatchingAreNotSelected(t *testing.T) {
	for _, kind := range []string{"Thing", "Strict", "Plain"} {
		t.Run(kind, func(t *testing.T) {
			spec := func(selector string) string {
				return "\nstatus: {count: 3}\nwatch: {apiVersion: cases.test/v1, kind: " + kind + ", selector: '" + selector + "', when: '${!has(self.spec.skip)}'}\n" +
					harness.Dedent(optionalMap)
			}
			c := begin(t, spec("!out"))
			c.kind = kind
			stranger := c.put("stranger", "{skip: true}")
			// Neither of these has a child to show that it was the rule's.
			c.put("by-when", "{x: 1}", ready())
			c.put("by-when", "{skip: true}", notSelected(), has("status: {count: 3}"))
			c.put("by-label", "{x: 1}", ready())
			c.Patch(kind, "by-label", "metadata: {labels: {out: x}}")
			c.Wait(kind, "by-label", notSelected())

			c.put("a", "{map: true}", ready())
			c.rewrite(spec("wrong"))
			c.Wait(kind, "a", notSelected(), has("status: {count: 3}"))
			c.k.WaitLog("msg=deleted", "cause=NotSelected")
			c.rewrite(spec("!out"))
			c.Wait(kind, "a", ready())
			c.Expect(kind, "stranger", harness.Unchanged(stranger))
		})
	}
}

func TestConditionsThatAnotherRuleHasTakenAreNeverNotSelected(t *testing.T) {
	for _, kind := range []string{"Thing", "Strict"} {
		t.Run(kind, func(t *testing.T) {
			watch := "watch: {apiVersion: cases.test/v1, kind: " + kind + "}\n"
			c := begin(t, watch+harness.Dedent(optionalMap))
			c.kind = kind
			c.put("a", "{map: true}", ready())
			c.k.Stop()
			c.Start(harness.Operator{Text: namedRule("other", watch+"steps: [{id: x, value: 1}]\nconditions: [{type: Ready, reason: Taken}]")})
			taken := c.Wait(kind, "a", harness.Condition("Ready", "True", "Taken"))
			c.k.SetRules(rule(strings.Replace(watch, "}", ", selector: wrong}", 1) + harness.Dedent(optionalMap)))
			c.k.Start()
			c.WaitGone("ConfigMap", "a")
			c.Expect(kind, "a", harness.Unchanged(taken))
		})
	}
}

func TestAParentThatTheReleaseLetGoIsNotMarkedNotSelected(t *testing.T) {
	c := prepare(t)
	c.put("a", "{skip: true}")
	c.Kubectl("patch", "thing", "a", "-n", c.Namespace, "--subresource=status", "--type=merge", "--field-manager="+object.RuleManager("case"),
		"-p", `{"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]}}`)
	before := c.Get("Thing", "a")
	c.run("watch: {apiVersion: cases.test/v1, kind: Thing, when: '${!has(self.spec.skip)}'}\n" + harness.Dedent(optionalMap))
	c.put("b", "{}", ready())
	c.k.Settle()
	c.Expect("Thing", "a", harness.Unchanged(before))
}

func TestAFailedRemovalOfAChildShowsAndDoesNotFlap(t *testing.T) {
	c := prepare(t)
	user := c.User(rights("secrets") + `
		- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch]}`)
	c.k = c.Start(harness.Operator{User: user, Metrics: true, Text: rule("retries: 2\n" + harness.Dedent(optionalMap))})
	c.put("a", "{map: true}", ready())
	stuck := c.put("a", "{}", harness.Condition("Ready", "False", "RemovalFailed", "ConfigMap", "forbidden"))
	c.k.Restart()
	c.Eventually("more tries", func() error {
		if c.linesWith("forbidden") == 0 || !strings.Contains(c.k.Metrics(), `kindred_parents{rule="case",state="failed"} 1`) {
			return errors.New("the parent has not failed again")
		}
		return nil
	})
	c.Expect("Thing", "a", harness.Unchanged(stuck))
	c.Grant(user, rights("secrets, configmaps"))
	c.Wait("Thing", "a", ready())
	c.WaitGone("ConfigMap", "a")
}

func TestAFailedRemovalByUndoShowsAndDoesNotFlap(t *testing.T) {
	for name, spec := range map[string]string{"skipped": "{}", "superseded": "{name: two}"} {
		t.Run(name, func(t *testing.T) {
			c, s := serve(t, "", route+"\n\tretries: 2")
			c.put("a", "{name: one}", ready())
			s.on("DELETE /one", code(http.StatusServiceUnavailable))
			stuck := c.put("a", spec, harness.Condition("Ready", "False", "RemovalFailed", "undo of route", "503"))
			c.k.Restart()
			c.k.WaitLog("msg=undone", "attempt=3")
			c.Expect("Thing", "a", harness.Unchanged(stuck))
			s.on("DELETE /one", nil)
			c.Wait("Thing", "a", ready())
		})
	}
}

func TestAStepThatMayMakeSecretsSaysWhyAServiceFails(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: children
		    forEach: ${self.spec.objects}
		    kinds: [{apiVersion: v1, kind: Secret}, {apiVersion: v1, kind: Service}]
		    apply: ${item}`)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: hunter22}}"
	c.put("a", "{objects: ["+secret+", {apiVersion: v1, kind: Service, metadata: {name: api}, spec: {ports: [{port: 70000}]}}]}",
		failed("children[Service/api]", "must be between 1 and 65535"))
	// The first release stored this hash of the item's name.
	c.Expect("Secret", "web", has("metadata: {annotations: {"+object.AnnotationItem+": "+expr.Hash("web")+"}}"))
	c.put("a", "{objects: [{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {'a b': hunter22}}]}",
		failed("children[Secret/bad]", "withheld"))
	c.wantLines("hunter22", 0)
}

func TestTreeSaysWhatADeletionWaitsFor(t *testing.T) {
	c, s := serve(t, "", route)
	c.put("a", "{name: one}", ready())
	s.on("DELETE /one", code(http.StatusServiceUnavailable))
	c.Delete("Thing", "a")
	c.Wait("Thing", "a", deleting("503"))
	got := c.Kindred("tree", "--rules", c.k.RulesFile, "-n", c.Namespace, "--state-namespace", c.k.StateNamespace, "thing/a")
	for _, want := range []string{"deleting  waiting for DELETE /one to api", "503", "undo of route  pending"} {
		if !strings.Contains(got.Stdout, want) {
			t.Errorf("tree does not say %q: %s", want, got)
		}
	}
}
