package e2e

import (
	"os"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// One process runs these rules together, for parents at the edges of their CRDs.
func TestShippedRulesAtTheEdges(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	names := []string{"application", "backup-policy", "blue-green", "cat", "crd-resource", "migrate-then-deploy", "yamtam-agent"}
	var operator harness.Operator
	for _, name := range names {
		operator.Rules = append(operator.Rules, "rules/"+name+".yaml")
	}
	e.Start(operator)
	e.ApplyFile("examples/backup-policy/setup.yaml")
	sample := func(rule, name string) object.Object {
		parent := e.Example(rule)
		parent["metadata"] = map[string]any{"name": name}
		return parent
	}

	// As long as a name can be, with a digit first and a dot: unfit for a label or a Service.
	longest := 253
	if strings.HasPrefix(os.Getenv("KINDRED_KUBE_VERSION"), "1.31.") {
		// Its Deployment controller adds a hash to the name without shortening it.
		longest = 242
	}
	var parents []object.Object
	for _, rule := range names {
		name := "1." + rule
		parent := sample(rule, name+strings.Repeat("x", longest-len(name)))
		if parent.Get("spec", "replicas") != nil {
			parent.Set(int64(1), "spec", "replicas")
		}
		if rule == "cat" {
			parent.Set(int64(1), "spec", "totalLives")
		}
		parents = append(parents, e.ApplyObjects(parent))
	}
	for name, schedule := range map[string]string{"often": "*/15 * * * *", "weekdays": "30 23 * * 1-5", "never": "61 * * * *"} {
		policy := sample("backup-policy", name)
		policy.Set(schedule, "spec", "schedule")
		e.ApplyObjects(policy)
	}
	e.Apply(`{apiVersion: example.cats.io/v1alpha1, kind: Cat, metadata: {name: ghost}, spec: {totalLives: 0}}`)

	e.Wait("Cat", "ghost", harness.Ready(), harness.Has(`status: {phase: Completed, currentLife: 0}`))
	e.Wait("BackupPolicy", "often", harness.Ready())
	e.Wait("BackupPolicy", "weekdays", harness.Ready())
	e.Wait("BackupPolicy", "never", harness.NotReady("not a cron schedule"), harness.Has(`status: {phase: Failed}`))
	for _, parent := range parents {
		e.Wait(plane.KindOf(parent), parent.Name(), harness.Ready())
		e.Delete(plane.KindOf(parent), parent.Name())
	}
	for _, parent := range parents {
		e.WaitGone(plane.KindOf(parent), parent.Name())
	}
}
