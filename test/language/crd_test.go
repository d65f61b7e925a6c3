package language

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

const crdKind = "CustomResourceDefinition"

// definer is a namespace in which a rule defines a kind, in a group of the test's own.
type definer struct {
	*harness.Env
	k         *harness.Kindred
	kind, crd string
	group     string
}

func newDefiner(t *testing.T, kind string) *definer {
	t.Helper()
	t.Parallel()
	group := strings.ToLower(kind) + ".crds.test"
	return &definer{Env: suite.Env(t), kind: kind, group: group, crd: strings.ToLower(kind) + "s." + group}
}

// rule has the fields given, a ConfigMap that is named after the parent and a suffix, and more lines of its spec.
func (d *definer) rule(fields, suffix string, more ...string) string {
	return fmt.Sprintf(`apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: definer}
spec:
  watch: {apiVersion: %s/v1, kind: %s}
  schema: {spec: {%s}}
  steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-%s"}}}]
  %s
`, d.group, d.kind, fields, suffix, strings.Join(more, "\n  "))
}

func (d *definer) start(operator harness.Operator) {
	d.T.Helper()
	operator.Flags = append(operator.Flags, "--reload-delay=50ms")
	d.k = d.Start(operator)
	d.Wait(crdKind, d.crd, harness.Condition("Established", "True"))
}

func (d *definer) rewrite(text string) {
	d.T.Helper()
	d.k.SetRules(text)
}

func (d *definer) parent(e *harness.Env, name, spec string) {
	d.T.Helper()
	e.Eventually("the kind is served", func() error {
		_, err := e.TryApply(e.Object(fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", d.group, d.kind, name, spec)))
		return err
	})
}

// hasFields checks the types of the fields under spec or status, written as in "a:string b:integer".
func hasFields(under, want string) harness.Check {
	return func(crd object.Object) error {
		for _, version := range crd.Maps("spec", "versions") {
			fields := version.Map("schema", "openAPIV3Schema", "properties", under, "properties").Clone()
			delete(fields, "conditions")
			isEqual := len(fields) == len(strings.Fields(want))
			for field := range strings.FieldsSeq(want) {
				name, typeName, _ := strings.Cut(field, ":")
				isEqual = isEqual && fields[name] != nil && fields.Text(name, "type") == typeName
			}
			if !isEqual {
				return fmt.Errorf("its %s has %v, not %s", under, fields, want)
			}
		}
		return nil
	}
}

func (d *definer) expectDiff(text string, code int, want string) {
	d.T.Helper()
	result := d.Kindred("diff", "--rules", d.File("next.yaml", text), "-n", d.Namespace, "--state-namespace", d.k.StateNamespace)
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, want) {
		d.T.Errorf("want diff to exit %d and say %q: %s", code, want, result)
	}
}

func TestASchemaChangeThatLosesStoredFieldsIsRefused(t *testing.T) {
	d := newDefiner(t, "Lossy1")
	const fields = "a: string, b: string, c: integer | default=1"
	first := d.rule(fields, "one", "status: {count: many}")
	d.start(harness.Operator{Text: first, Flags: []string{"--keep-last-good"}})
	d.parent(d.Env, "near", "a: x")
	// The process does not cover this namespace.
	far := d.NewNamespace()
	d.parent(far, "far", "b: x")
	d.Wait(d.kind, "near", harness.Has("status: {count: many}"))
	d.k.QuietAfterRestart()
	installed := d.Get(crdKind, d.crd)

	d.expectDiff(first, 0, "")
	d.expectDiff(strings.Replace(first, "schema: {", "schema: {scope: Cluster, ", 1), 2, "the scope is Namespaced")
	d.expectDiff(strings.Replace(first, "schema: {", "schema: {plural: others, ", 1), 2, "cannot become others")
	d.expectDiff(strings.Replace(first, "kind: "+d.kind, "kind: Other", 1), 2, "would be left with no rule")
	lossy := d.rule("a: string", "two")
	d.expectDiff(lossy, 2, "refused: spec.b would be dropped from "+far.Namespace+"/far;")
	d.rewrite(lossy)
	d.k.WaitLog("the old rules go on", "spec.b would be dropped from "+far.Namespace+"/far")
	d.k.Restart()
	d.k.WaitLog("the stored rules run", "spec.b")
	d.parent(d.Env, "later", "a: x")
	d.WaitNames("ConfigMap", "kindred.yamtam.io/rule", "later-one", "near-one")
	d.Expect(crdKind, d.crd, harness.Unchanged(installed))

	t.Log("A field that nobody has set may go, a status may change its type, and a version may follow another.")
	next := strings.Replace(d.rule("a: string, b: string, d: boolean", "two", "status: {count: 2}"), "/v1, kind: "+d.kind, "/v2, kind: "+d.kind, 1)
	d.expectDiff(next, 1, "CustomResourceDefinition")
	d.rewrite(next)
	d.Wait(d.kind, "near", harness.Has("status: {count: 2}"))
	d.Wait(crdKind, d.crd, hasFields("spec", "a:string b:string d:boolean"), hasFields("status", "count:integer"), harness.Has("status: {storedVersions: [v1, v2]}"))
	far.Expect(d.kind, "far", harness.Has("spec: {b: x}"))
	d.k.QuietAfterRestart()
}

func TestACRDHasTheFieldsOfBothRevisionsWhileBothRun(t *testing.T) {
	d := newDefiner(t, "Held1")
	const limit = "rollout: {maxDeletions: 0}"
	d.start(harness.Operator{Text: d.rule("a: string, old: string", "one", limit, "status: {was: x, both: x}"), Flags: []string{"--leader-elect"}})
	d.parent(d.Env, "p", "a: x")
	d.Wait(d.kind, "p", harness.Condition("Ready", "True"))
	next := func(rollout string) string {
		return d.rule("a: string, new: integer", "two", rollout, "status: {is: x, both: 1}")
	}
	d.rewrite(next(limit))
	_, revision, _ := strings.Cut(d.k.WaitLog("the change is held"), "set rollout.approve to ")
	wide := d.Expect(crdKind, d.crd, hasFields("spec", "a:string old:string new:integer"), hasFields("status", "was:string is:string both:"))

	t.Log("The old revision's field can still be used, and the accepted change is not refused for it later.")
	d.parent(d.Env, "p", "a: x, old: x")
	d.k.Restart()
	d.k.WaitLog("the change is held")
	d.Expect(crdKind, d.crd, harness.Unchanged(wide))
	d.rewrite(next(fmt.Sprintf("rollout: {maxDeletions: 0, approve: %q}", revision[:10])))
	d.k.WaitLog("keeps an earlier revision's fields", "spec.old would be dropped")
	d.Wait(d.kind, "p", harness.Has("{spec: {old: x}, status: {both: 1}}"))
	d.parent(d.Env, "p", "a: x")
	d.Wait(crdKind, d.crd, hasFields("spec", "a:string new:integer"), hasFields("status", "is:string both:integer"))
}

func TestAForeignCRDIsLeftAloneUntilItIsHandedOver(t *testing.T) {
	d := newDefiner(t, "Foreign1")
	foreign := d.Apply(fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %s}
		spec:
		  group: %s
		  scope: Namespaced
		  names: {kind: %s, plural: foreign1s}
		  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		d.crd, d.group, d.kind))
	foreign = d.Wait(crdKind, foreign.Name(), harness.Condition("Established", "True"))
	d.parent(d.Env, "p", "a: x, extra: x")
	d.start(harness.Operator{Text: d.rule("a: string", "one")})
	_, step, _ := strings.Cut(d.k.WaitLog("did not make the CRD"), "to hand it over: kubectl ")
	d.Wait("ConfigMap", "p-one")
	d.rewrite(d.rule("a: string", "two"))
	d.Wait("ConfigMap", "p-two")
	d.Expect(crdKind, d.crd, harness.Unchanged(foreign))
	if n := strings.Count(d.k.Logs(), "did not make the CRD"); n != 1 {
		t.Errorf("the log says it %d times", n)
	}

	step, _, _ = strings.Cut(step, `"`)
	d.Kubectl(strings.Fields(step)...)
	d.k.WaitLog("left as it is", "spec.extra would be dropped")
	d.parent(d.Env, "p", "a: x")
	d.Wait(crdKind, d.crd, hasFields("spec", "a:string"))

	t.Log("It stays the rule's under another name, and stays when the rule has gone.")
	d.rewrite(strings.Replace(d.rule("a: string, b: string", "two", "formerly: [definer]"), "{name: definer}", "{name: renamed}", 1))
	d.Wait(crdKind, d.crd, hasFields("spec", "a:string b:string"), harness.Has("metadata: {annotations: {kindred.yamtam.io/schema-of: renamed}}"))
}

func TestASchemaWithoutPermissions(t *testing.T) {
	d := newDefiner(t, "Denied1")
	grants := fmt.Sprintf(`{apiGroups: ["", %s], resources: ["*"], verbs: ["*"]}`, d.group)
	user := d.User("[" + grants + "]")
	once := func(text string, code int, want string, flags ...string) {
		t.Helper()
		result := d.Start(harness.Operator{Text: text, User: user, Flags: append(flags, "--once")}).Wait()
		if result.Code != code || !strings.Contains(result.Stderr, want) {
			t.Errorf("want the exit code %d and %q: %s", code, want, result)
		}
	}
	first := d.rule("a: string, b: string", "one")
	once(first, 1, "kindred lacks a permission")
	dry := d.Launch(harness.Command{Args: []string{"run", "--dry-run", "--rules", d.File("dry.yaml", first), "-n", d.Namespace}})
	dry.WaitLog("run would create a CRD")
	dry.Stop()
	if d.Find(crdKind, d.crd) != nil {
		t.Fatal("the CRD has been installed")
	}
	d.start(harness.Operator{Text: first, Flags: []string{"--suspend"}, Probes: true})
	d.k.WaitReady()
	d.k.Stop()
	once(d.rule("a: string", "one"), 0, "left as it is because kindred lacks a permission")
	once(d.rule("a: string, c: string", "one"), 1, "the cluster lacks the field spec.c")

	t.Log("An addition needs no look at the parents, and a removal is refused without one.")
	crds := fmt.Sprintf(`{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [%s], verbs: [get, patch]}`, d.crd)
	user = d.User(`[{apiGroups: [""], resources: ["*"], verbs: ["*"]}, ` + crds + "]")
	once(d.rule("a: string, b: string, c: string", "one"), 0, "updated a CRD", "--suspend")
	once(d.rule("a: string", "one"), 1, "cannot list all parents to check")
	user = d.User("[" + grants + ", " + crds + "]")
	once(d.rule("a: string", "one"), 0, "narrowed a CRD")
	d.Expect(crdKind, d.crd, hasFields("spec", "a:string"))
}

func TestTheAddOnInstallsTheCRDOfASchemaItself(t *testing.T) {
	d := newDefiner(t, "Addon1")
	text := d.rule("a: string, b: string", "one")
	result := d.Kindred("manifests", "--rules", d.File("rule.yaml", text))
	var grants []any
	for _, o := range d.Objects(result.Stdout) {
		if o["kind"] == crdKind {
			t.Error("kubectl would apply the CRD unchecked")
		}
		for _, grant := range o.Maps("rules") {
			if grant.Strings("resources")[0] == "customresourcedefinitions" && !object.Equal(grant["resourceNames"], []any{d.crd}) {
				t.Errorf("it grants %v", grant)
			}
			grants = append(grants, map[string]any(grant))
		}
	}
	encoded, err := json.Marshal(grants)
	if err != nil {
		t.Fatal(err)
	}
	d.start(harness.Operator{Text: text, User: d.User(string(encoded)), AllNamespaces: true, Flags: []string{"--keep-last-good"}})
	d.parent(d.Env, "p", "a: x")
	d.Wait(d.kind, "p", harness.Condition("Ready", "True"))
	d.rewrite(d.rule("a: string", "two"))
	d.Wait(crdKind, d.crd, hasFields("spec", "a:string"))
	if forbidden := d.k.Requests().Forbidden(); len(forbidden) > 0 {
		t.Errorf("kindred was refused:%s", forbidden)
	}
}
