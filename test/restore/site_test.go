package restore

import (
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/lifecycle"
	"yamtam.io/kindred/test/plane"
)

// A site is a namespace with one parent of each shipped rule; see patched_test.go for those that patch. The Tenant and the synced
// Secret live outside it, and are named after it.

func tenantOf(site string) string { return site + "-tenant" }

// sampleEdits make each sample quick to come up, and make it use the outside service.
var sampleEdits = map[string]string{
	"application":         `spec: {replicas: 1, exposePublic: true, host: shop.example.com}`,
	"backup-policy":       `spec: {schedule: "0 2 29 2 *"}`,
	"blue-green":          `spec: {replicas: 1, scaleDownDelay: 1h}`,
	"cat":                 `spec: {totalLives: 1}`,
	"migrate-then-deploy": `spec: {replicas: 1}`,
	"service-per-pod":     `spec: {replicas: 1}`,
	"yamtam-agent":        `spec: {replicas: 1}`,
}

// createParents makes the parents of some rules, or of all, in the site that is e's namespace.
func createParents(e *harness.Env, rules ...string) []object.Object {
	e.T.Helper()
	var parents []object.Object
	for _, scenario := range lifecycle.All() {
		// The janitor leaves nothing that a backup could hold.
		if scenario.Patches || scenario.Name == "janitor" || (len(rules) > 0 && !slices.Contains(rules, scenario.Name)) {
			continue
		}
		parent := e.Example(scenario.Name)
		if edit, ok := sampleEdits[scenario.Name]; ok {
			parent = object.Patched(parent, e.Object(edit))
		}
		parent.Set(e.Namespace, "metadata", "namespace")
		switch scenario.Name {
		case "tenant":
			parent.Set(tenantOf(e.Namespace), "metadata", "name")
		case "secret-sync":
			parent.Set(e.Namespace, "metadata", "name")
			parent.Set(syncNamespace, "metadata", "namespace")
			parent.Set("site="+e.Namespace, "metadata", "annotations", "secret-sync.example.com/namespaces")
		}
		parents = append(parents, e.ApplyObjects(parent))
	}
	return parents
}

// hasRuleStatus is false for the built-in kinds, whose status no shipped rule writes.
func hasRuleStatus(parent object.Object) bool {
	return !slices.Contains([]string{"Secret", "StatefulSet"}, parent.Text("kind"))
}

func waitReady(e *harness.Env, parents []object.Object) {
	e.T.Helper()
	for _, parent := range parents {
		if hasRuleStatus(parent) {
			e.In(parent.Namespace()).Wait(plane.KindOf(parent), parent.Name(), harness.Condition("Ready", "True"))
		}
	}
}

func waitOwned(e *harness.Env, child, parent object.Object) {
	e.T.Helper()
	owned := fmt.Sprintf(`metadata: {labels: {%s: %q}}`, object.LabelParentUID, parent.UID())
	e.In(child.Namespace()).Wait(plane.KindOf(child), child.Name(), harness.Has(owned))
}

// current reads an object again, from any cluster.
func current(e *harness.Env, o object.Object) object.Object {
	e.T.Helper()
	return e.In(o.Namespace()).Get(plane.KindOf(o), o.Name())
}

func password(e *harness.Env, site string) string {
	e.T.Helper()
	return e.In(tenantOf(site)).Get("Secret", "tenant-password").Text("data", "password")
}
