package language

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

// importShop imports the importer's own example under a kind of its own, and returns the rule's path.
func importShop(t *testing.T, e *harness.Env, kind string) string {
	t.Helper()
	text, err := os.ReadFile("../../internal/importer/kro/testdata/shop/definition.yaml")
	if err != nil {
		t.Fatal(err)
	}
	name := strings.ToLower(kind)
	own := strings.NewReplacer("kind: Shop", "kind: "+kind, "shop.kro.run", name, "[shp]", "[]").Replace(string(text))
	dir := t.TempDir()
	if result := e.Kindred("import", e.File("definition.yaml", own), "--dir", dir); result.Code != 0 {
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
