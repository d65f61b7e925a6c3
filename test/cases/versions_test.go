package cases

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/object"
)

// serve gives a kind of a group of its own exactly these versions, and stores the last.
func (c *fixture) serve(group, kind string, versions ...string) {
	c.T.Helper()
	var entries []string
	for i, version := range versions {
		entries = append(entries, fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}},
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, version, i == len(versions)-1))
	}
	plural := strings.ToLower(kind) + "s"
	if c.Find("CustomResourceDefinition", plural+"."+group) != nil {
		c.SetStatus("CustomResourceDefinition", plural+"."+group, "storedVersions: ["+versions[len(versions)-1]+"]")
	}
	c.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
		spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s}, versions: [%[4]s]}}`, plural, group, kind, strings.Join(entries, ", ")))
}

func TestOwnerReferencesFollowTheParentsVersion(t *testing.T) {
	c := prepare(t)
	const group = "parents.cases.test"
	spec := func(version string) string {
		return `
			watch: {apiVersion: ` + group + "/" + version + `, kind: Mover}
			steps:
			  - {id: plain, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: b}}}
			  - {id: once, createOnly: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: once}, data: {a: "${randomString(8)}"}}}
			  - {id: each, accumulate: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.spec.name}"}}}`
	}
	c.serve(group, "Mover", "v1", "v2")
	c.run(spec("v1"))
	for _, name := range []string{"first", "second"} {
		c.Apply("{apiVersion: " + group + "/v2, kind: Mover, metadata: {name: a}, spec: {name: " + name + "}}")
		c.Wait("ConfigMap", name)
	}
	c.Wait(group+"/v2/Mover", "a", ready())
	before := c.List("ConfigMap", children)
	c.rewrite(spec("v2"))
	for _, old := range before {
		moved := c.Wait("ConfigMap", old.Name(), sameUID(old), has("metadata: {ownerReferences: [{apiVersion: "+group+"/v2, controller: true}]}"))
		if !object.Equal(moved["data"], old["data"]) {
			t.Errorf("the data of %s went from %v to %v", old.Name(), old["data"], moved["data"])
		}
	}
	if len(before) != 4 {
		t.Errorf("want 4 children, got %d", len(before))
	}
	c.serve(group, "Mover", "v2")
	c.k.QuietAfterRestart()
}

func TestAChildIsUpdatedAfterItsOldVersionIsRemoved(t *testing.T) {
	c := prepare(t)
	const group = "children.cases.test"
	const kind = group + "/v2/Piece"
	spec := func(version string) string {
		return `steps: [{id: piece, readyWhen: "${true}", apply: {apiVersion: ` + group + "/" + version + `, kind: Piece, spec: "${self.spec}"}}]`
	}
	c.serve(group, "Piece", "v1", "v2")
	c.run(spec("v1")).put("a", "{size: 1, dropped: x}", ready())
	c.Patch(group+"/v1/Piece", "a", "spec: {theirs: x}")
	child := c.SetStatus(group+"/v1/Piece", "a", "seen: true")
	c.k.Stop()
	c.serve(group, "Piece", "v2")
	c.Eventually("applies to be refused", func() error {
		probe := &unstructured.Unstructured{Object: c.Object("{apiVersion: " + group + "/v2, kind: Piece, metadata: {name: a}}")}
		_, err := c.Resource(kind).Apply(t.Context(), "a", probe, metav1.ApplyOptions{FieldManager: "probe", DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return errors.New("one was accepted")
		}
		return nil
	})
	c.put("a", "{size: 2}")
	c.k.SetRules(rule(spec("v2")))
	if diff := c.Kindred("diff", "--rules", c.k.RulesFile, "--state-namespace", c.k.StateNamespace, "-n", c.Namespace); !strings.Contains(diff.Stdout, "-  dropped: x") {
		t.Errorf("diff does not show the change: %s", diff)
	}
	c.k.Start()
	c.Wait(kind, "a", sameUID(child), has("{spec: {size: 2, dropped: null, theirs: x}, status: {seen: true}}"))
	c.Wait("Thing", "a", ready())
	c.k.Quiet()
}
