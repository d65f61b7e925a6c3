package objects

import (
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

func definer(name, kind, fields, more string) string {
	return fmt.Sprintf(`apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: %s}
spec:
  watch: {apiVersion: defined.test/v1, kind: %s}
  schema: {spec: {%s}}
  status: {seen: "${self.spec.a}"}
  %s
`, name, kind, fields, more)
}

func installsTheCRDOfItsSchema(r running) {
	const crdKind, crd = "CustomResourceDefinition", "widgets.defined.test"
	r.Apply(definer("widget", "Widget", "a: string, b: string, c: string", ""))
	r.Wait("Rule", "widget", isRunning())
	r.Apply("{apiVersion: defined.test/v1, kind: Widget, metadata: {name: w}, spec: {a: one, b: kept}}")
	r.Wait("Widget", "w", harness.Has("status: {seen: one}"))
	installed := r.Get(crdKind, crd)

	r.Apply(definer("widget", "Widget", "a: string", ""))
	r.Wait("Rule", "widget", harness.NotReady("keeps running, because", "spec.b would be dropped from "+r.Namespace+"/w"))
	r.Patch("Widget", "w", "spec: {a: two}")
	r.Wait("Widget", "w", harness.Has("{spec: {b: kept}, status: {seen: two}}"))

	// Another rule changes it neither by defining the kind again, nor by claiming the name of the one that runs.
	const more = "a: string, b: string, c: string, d: string"
	r.Apply(strings.Replace(definer("second", "Widget", more, ""), "kind: Widget", "kind: Widget, selector: {matchLabels: {for: second}}", 1))
	r.Wait("Rule", "second", harness.Condition("Ready", "True", "did not make the CRD"))
	r.Apply(definer("third", "Widget", more, "formerly: [widget]"))
	r.Wait("Rule", "third", harness.NotReady("still loaded"))
	r.Expect(crdKind, crd, harness.Unchanged(installed))
	for _, name := range []string{"second", "third"} {
		r.Delete("Rule", name)
		r.WaitGone("Rule", name)
	}

	r.Apply(definer("widget", "Widget", "a: string, b: string", ""))
	r.Wait(crdKind, crd, func(o object.Object) error {
		if fields := o.Maps("spec", "versions")[0].Map("schema", "openAPIV3Schema", "properties", "spec", "properties"); len(fields) != 2 {
			return fmt.Errorf("it has %v", fields)
		}
		return nil
	})
	r.Delete("Rule", "widget")
	r.WaitGone("Rule", "widget")
	r.Expect("Widget", "w", harness.Has("spec: {b: kept}"))

	// With what manifests prints, the rule's own account installs it.
	result := r.Kindred("manifests", "--objects", "--state-namespace", r.k.StateNamespace, "--rules", r.File("gadget.yaml", definer("gadget", "Gadget", "a: string", "")))
	if result.Code != 0 || strings.Contains(result.Stdout, "kind: "+crdKind) {
		r.T.Fatalf("manifests gives %s", result)
	}
	r.Kubectl("apply", "--namespace", r.k.StateNamespace, "-f", r.File("objects.yaml", result.Stdout))
	r.Wait("Rule", "gadget", isRunning())
	if own := r.k.Requests().Writes().To("customresourcedefinitions").Where(func(q plane.Request) bool { return q.Name == "gadgets.defined.test" && q.As == "" }); len(own) > 0 {
		r.T.Errorf("kindred itself sent:%s", own)
	}
	r.Delete("Rule", "gadget")
	r.WaitGone("Rule", "gadget")

	// Where nobody may, the status says so.
	defer r.k.Start()
	r.k.Stop()
	k := r.Start(harness.Operator{
		AllNamespaces: true, StateNamespace: r.k.StateNamespace, Flags: []string{"--cluster-rules"},
		User: r.User(`[{apiGroups: ["", kindred.yamtam.io, defined.test], resources: ["*"], verbs: ["*"]}]`),
	})
	defer k.Stop()
	r.Apply(definer("gizmo", "Gizmo", "a: string", ""))
	r.Apply(definer("widget", "Widget", "a: string, b: string", ""))
	r.Wait("Rule", "gizmo", harness.NotReady("lacks a permission", "manifests --objects"))
	r.Wait("Rule", "widget", harness.Condition("Ready", "True", "left as it is because kindred lacks a permission"))
	for _, name := range []string{"gizmo", "widget"} {
		r.Delete("Rule", name)
		r.WaitGone("Rule", name)
	}
}
