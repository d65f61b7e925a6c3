package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/webhook"
	"yamtam.io/kindred/test/harness"
)

const crdKind = "CustomResourceDefinition"

// dials returns a CRD that is stored at a version which its rule does not watch, that rule, and the rule's webhooks.
func dials(group string) (crd, plain, hooks string) {
	version := func(name, field string) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, properties: {%s: {type: number}, note: {type: string}}}}}}}`, name, name == "v1alpha1", field)
	}
	crd = fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dials.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Dial, plural: dials}, versions: [%s, %s, %s]}}`,
		group, version("v1alpha1", "turns"), version("v1", "halves"), version("v2", "quarters"))
	return crd, `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: dial}
spec:
  watch: {apiVersion: ` + group + `/v1, kind: Dial}
  steps:
    - id: copy
      apply: {apiVersion: v1, kind: ConfigMap, data: {halves: "${string(self.spec.halves)}"}}
`, `
  admission:
    defaults: {spec: {note: plain}}
    checks: [{check: "${self.spec.halves * 0.5 < 10.0}", message: too far}]
  conversions:
    - {from: v1alpha1, to: v1, set: {spec: {halves: "${self.spec.?turns.optMap(n, n * 2.0)}"}}, remove: [spec.turns]}
    - {from: v1, to: v1alpha1, set: {spec: {turns: "${self.spec.?halves.optMap(n, n / 2.0)}"}}, remove: [spec.halves]}
    - {from: v1, to: v2, set: {spec: {quarters: "${self.spec.?halves.optMap(n, n * 2.0)}"}}, remove: [spec.halves]}
    - {from: v2, to: v1, set: {spec: {halves: "${self.spec.?quarters.optMap(n, n / 2.0)}"}}, remove: [spec.quarters]}
`
}

func dial(group, version, spec string) string {
	return fmt.Sprintf(`{apiVersion: %s/%s, kind: Dial, metadata: {name: d}, spec: {%s}}`, group, version, spec)
}

// Not one parent can be listed until this very process answers.
func TestStartBehindOwnConversions(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const group = "start.example.com"
	crd, plain, hooks := dials(group)
	k := e.Start(harness.Operator{Text: plain + hooks, Webhook: true, Probes: true})
	k.WaitReady()
	k.WaitLog("wait until Dial in " + group + "/v1 is served")
	e.Apply(crd)
	waitRefused(e, dial(group, "v2", "quarters: 40"), "too far")
	waitAccepted(e, dial(group, "v2", "quarters: 12"), harness.Has(`spec: {quarters: 12, note: plain}`))
	e.Apply(dial(group, "v2", "quarters: 12, note: kept"))
	e.Expect(group+"/v1alpha1/Dial", "d", harness.Has(`spec: {turns: 3, note: kept}`))
	e.Wait("ConfigMap", "d", harness.Has(`data: {halves: "6"}`))

	k.Kill()
	e.In(k.StateNamespace).Delete("Secret", secretName)
	e.Delete("ConfigMap", "d")
	k.Start()
	e.Wait("ConfigMap", "d", harness.Has(`data: {halves: "6"}`))
}

// It runs with just the permissions that the package says it needs.
func TestFollowsTheRules(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const group = "reload.example.com"
	crd, plain, hooks := dials(group)
	e.Apply(crd)
	state := e.NewNamespace()
	k := e.Start(harness.Operator{
		Text: plain, Webhook: true, StateNamespace: state.Namespace, Flags: []string{"--reload-delay=100ms"},
		User: e.User(permissions(t, plain+hooks, group, state.Namespace)),
	})
	k.WaitLog("watching")
	if secrets := state.Names("Secret", ""); len(secrets) > 0 || strings.Contains(k.Logs(), "serving webhooks") {
		t.Errorf("with no webhook it made %v, and said:\n%s", secrets, k.Logs())
	}

	k.SetRules(plain + hooks)
	far := dial(group, "v1", "halves: 20")
	waitRefused(e, far, "too far")
	e.Patch(crdKind, "dials."+group, `spec: {conversion: {strategy: None, webhook: null}}`)
	e.Wait(crdKind, "dials."+group, harness.Has(`spec: {conversion: {strategy: Webhook}}`))
	e.Delete(mutating, configuration(k))
	e.Wait(mutating, configuration(k))
	e.Kubectl("patch", validating, configuration(k), "--type=json", "-p", `[{"op": "add", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]`)
	e.Wait(validating, configuration(k), harness.Has(`webhooks: [{failurePolicy: Fail}]`))
	e.In(k.StateNamespace).Patch("Secret", secretName, `stringData: {tls.key: damaged}`)
	e.Eventually("a new CA", func() error {
		if made := strings.Count(k.Logs(), "made a new CA"); made != 2 {
			return fmt.Errorf("%d were made", made)
		}
		return nil
	})

	k.SetRules(plain + strings.Replace(hooks, "too far", "much too far", 1))
	waitRefused(e, far, "much too far")
	k.SetRules(plain)
	e.WaitGone(mutating, configuration(k))
	e.WaitGone(validating, configuration(k))
	e.Wait(crdKind, "dials."+group, harness.Has(`{metadata: {labels: null}, spec: {conversion: {strategy: None, webhook: null}}}`))
	if forbidden := k.Requests().Forbidden(); len(forbidden) > 0 {
		t.Errorf("it was refused:%s", forbidden)
	}
}

func permissions(t *testing.T, text, group, stateNamespace string) string {
	t.Helper()
	set, err := rule.Load([]source.File{{Name: "rule.yaml", Data: []byte(text)}}, rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil {
		t.Fatal(err)
	}
	rules := []map[string][]string{
		{"apiGroups": {group}, "resources": {"*"}, "verbs": {"*"}},
		{"apiGroups": {""}, "resources": {"configmaps", "events"}, "verbs": {"*"}},
	}
	for _, p := range webhook.Permissions(set.Rules, &schema.Catalog{}, stateNamespace) {
		rules = append(rules, map[string][]string{"apiGroups": {p.Group}, "resources": {p.Resource}, "resourceNames": p.ResourceNames, "verbs": p.Verbs})
	}
	data, err := json.Marshal(rules)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// No Service leads to a test's process, so this goes as far as what is registered and served.
func TestServiceAndLeftovers(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const group = "service.example.com"
	crd, plain, hooks := dials(group)
	e.Apply(crd)
	k := e.Start(harness.Operator{Text: plain + hooks, Flags: []string{"--webhook-bind-address=" + e.FreeAddress(), "--reload-delay=0"}})
	service := `{service: {name: kindred, port: 443, namespace: ` + k.StateNamespace + `}, url: null}`
	e.Wait(crdKind, "dials."+group, harness.Has(`spec: {conversion: {webhook: {clientConfig: `+service+`}}}`))
	registered := e.Wait(validating, configuration(k), harness.Has(`webhooks: [{clientConfig: `+service+`}]`))
	if err := handshake(k, bundleOf(registered), "kindred."+k.StateNamespace+".svc"); err != nil {
		t.Error(err)
	}
	k.QuietAfterRestart()

	k.Stop()
	k.SetRules(plain)
	k.Start()
	e.WaitGone(mutating, configuration(k))
	e.WaitGone(validating, configuration(k))
	e.Wait(crdKind, "dials."+group, harness.Has(`spec: {conversion: {strategy: None}}`))
}

// In a rollout, replicas with different rules overlap.
func TestReplicasDoNotFight(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	old := e.Start(harness.Operator{Text: guard, Webhook: true})
	waitRefused(e, badMap, "that is bad")
	old.Settle()
	old.Mark()
	e.Start(harness.Operator{Text: strings.Replace(guard, "that is bad", "that is worse", 1), Webhook: true, StateNamespace: old.StateNamespace})
	waitRefused(e, badMap, "that is worse")
	old.StaysQuiet()
}

func TestOnceRegistersNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: guard, Webhook: true, Flags: []string{"--once"}})
	if r := k.Wait(); r.Code != 0 || e.Find(validating, configuration(k)) != nil {
		t.Errorf("it failed, or left a webhook that nobody answers: %s", r)
	}
	if r := e.Kindred("run", "--rules", k.RulesFile, "--webhook-url=http://127.0.0.1:1"); r.Code != 2 || !strings.Contains(r.Stderr, "https://HOST") {
		t.Errorf("with a URL that is not https: %s", r)
	}
}
