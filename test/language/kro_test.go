package language

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

// importShop imports the importer's own example under a kind of its own, and returns the rule's path.
func importShop(t *testing.T, e *harness.Env, kind string, flags ...string) string {
	t.Helper()
	text, err := os.ReadFile("../../internal/importer/kro/testdata/shop/definition.yaml")
	if err != nil {
		t.Fatal(err)
	}
	name := strings.ToLower(kind)
	own := strings.NewReplacer("kind: Shop", "kind: "+kind, "shop.kro.run", name, "[shp]", "[]").Replace(string(text))
	dir := t.TempDir()
	args := append([]string{"import", e.File("definition.yaml", own), "--dir", dir}, flags...)
	if result := e.Kindred(args...); result.Code != 0 {
		t.Fatal(result)
	}
	return filepath.Join(dir, "rule.yaml")
}

func TestAnImportedRuleWaitsSkipsAndDeletesAsKroDoes(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.SetPodState(kubelet.Hold)
	e.Start(harness.Operator{Rules: []string{importShop(t, e, "Shop")}})
	e.Wait("CustomResourceDefinition", "shops.import.example.com", harness.Condition("Established", "True"))
	e.Apply(`{apiVersion: import.example.com/v1, kind: Shop, metadata: {name: s}, spec: {image: "shop:1"}}`)

	// The cache reads only the database's name, and still waits until that is ready.
	e.Wait("Shop", "s", harness.Has("status: {state: IN_PROGRESS, address: null}"), harness.Condition("Ready", "False", "phase"))
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule=shop", "s-database")
	if e.Find("Deployment", "s") != nil {
		t.Fatal("the Deployment has not waited for the database")
	}
	// The Deployment has no readyWhen, so it is ready although its Pod never starts.
	e.Patch("ConfigMap", "s-database", "data: {phase: up, address: db.local}")
	e.Wait("Shop", "s", harness.Has("status: {state: ACTIVE, address: db.local, cache: s-cache}"), harness.Condition("Ready", "True"))
	e.Expect("Deployment", "s", harness.Has(`spec: {template: {spec: {containers: [{args: ["cd ${HOME}\nserve --database db.local\n"]}]}}}`))

	// The warmer has no includeWhen of its own.
	slowToLeave(e, "ConfigMap", "s-warmer", "s-cache")
	e.Patch("Shop", "s", "spec: {cache: {enabled: false}}")
	leaveInOrder(e, "ConfigMap", []string{"s-warmer", "s-cache"}, func(int) {})
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule=shop", "s-database")
	e.Wait("Shop", "s", harness.Has("status: {state: ACTIVE, cache: null}"))

	e.Patch("Shop", "s", "spec: {cache: {enabled: true}}")
	e.Wait("ConfigMap", "s-warmer")
	order := []string{"s-warmer", "s-cache", "s-database"}
	slowToLeave(e, "ConfigMap", order...)
	e.Delete("Shop", "s")
	leaveInOrder(e, "ConfigMap", order, func(i int) {
		e.Wait("Shop", "s", harness.Has("status: {state: DELETING}"), harness.Condition("Ready", "False", order[i]))
	})
	e.WaitGone("Shop", "s")
}

// This follows "Taking over live objects" in docs/migrating.md.
func TestAnImportedRuleTakesOverLiveObjectsAsTheManualSays(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const crd = "stores.import.example.com"
	rule := importShop(t, e, "Store", "--adopt")
	apply := func(text string) {
		// An older kubectl takes a file that starts with a brace for JSON.
		file := e.File("live.yaml", "---\n"+text)
		e.Kubectl("apply", "-n", e.Namespace, "--server-side", "--field-manager=earlier-operator", "-f", file)
	}
	apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + crd + `},
  spec: {group: import.example.com, scope: Namespaced, names: {kind: Store, plural: stores}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, required: [image], properties: {image: {type: string},
        cache: {type: object, default: {}, properties: {enabled: {type: boolean, default: true}, megabytes: {type: integer, default: 64}}}}},
      status: {type: object, properties: {state: {type: string}, address: {type: string}, cache: {type: string}, conditions: {type: array, items: {type: object, properties: {
        type: {type: string}, status: {type: string}, reason: {type: string}, message: {type: string},
        lastTransitionTime: {type: string}, observedGeneration: {type: integer}}}}}}}}}}]}}`)
	e.Wait("CustomResourceDefinition", crd, harness.Condition("Established", "True"))
	parent := e.Apply(`{apiVersion: import.example.com/v1, kind: Store, metadata: {name: s, finalizers: [kro.run/finalizer]}, spec: {image: "shop:1"}}`)
	e.SetStatus("Store", "s", `{state: IN_PROGRESS, conditions: [
  {type: InstanceManaged, status: "True", reason: Managed, message: managed, lastTransitionTime: "2030-01-01T00:00:00Z", observedGeneration: 1},
  {type: Ready, status: "False", reason: NotReady, message: "", lastTransitionTime: "2030-01-01T00:00:00Z", observedGeneration: 1}]}`)
	// kro's children have no owner. Those of most other operators are controlled by the parent.
	apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: s-database, labels: {kro.run/owned: "true"}}, data: {schema: schema.sql, phase: up, address: db}}`)
	apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: s, ownerReferences: [{apiVersion: import.example.com/v1, kind: Store, name: s, uid: %s, controller: true}]},
  spec: {selector: {matchLabels: {shop: s}}, template: {metadata: {labels: {shop: s}},
    spec: {containers: [{name: web, image: "shop:1", args: ["cd ${HOME}\nserve --database db\n"]}]}}}}`, parent.UID()))
	before := e.Get("Deployment", "s")

	diff := e.Kindred("diff", "--rules", rule, "-n", e.Namespace, "--state-namespace", e.Namespace)
	if !strings.Contains(diff.Stdout, "change Deployment") || strings.Contains(diff.Stdout, "containers:") {
		t.Errorf("before the handover, diff gives: %s", diff)
	}

	e.Kubectl("annotate", "--overwrite", "crd", crd, "kindred.yamtam.io/schema-of=store")
	e.Start(harness.Operator{Rules: []string{rule}})
	e.Wait("Store", "s", harness.Has("status: {state: ACTIVE, address: db}"), harness.Condition("Ready", "True"), harness.Condition("InstanceManaged", "True"))
	e.Expect("ConfigMap", "s-database", harness.Has(`metadata: {labels: {kro.run/owned: "true", kindred.yamtam.io/rule: store}}`))
	after := e.Expect("Deployment", "s", harness.Has(fmt.Sprintf("metadata: {uid: %s, labels: {kindred.yamtam.io/rule: store}, ownerReferences: [{uid: %s}]}", before.UID(), parent.UID())))
	if was, is := fmt.Sprint(before["spec"]), fmt.Sprint(after["spec"]); was != is {
		t.Errorf("the Deployment's spec has changed from %s to %s", was, is)
	}

	// The earlier field manager does not stand in the way of a change.
	e.Patch("Store", "s", `spec: {image: "shop:2"}`)
	e.Wait("Deployment", "s", harness.Has(`spec: {template: {spec: {containers: [{image: "shop:2"}]}}}`))

	e.Kubectl("patch", "-n", e.Namespace, crd, "s", "-p", `[{"op": "test", "path": "/metadata/finalizers/0", "value": "kro.run/finalizer"}, {"op": "remove", "path": "/metadata/finalizers/0"}]`, "--type=json")
	e.Delete("Store", "s")
	e.WaitGone("Store", "s")
	e.WaitGone("ConfigMap", "s-database")
}
