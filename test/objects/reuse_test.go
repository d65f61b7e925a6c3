package objects

import (
	"testing"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

func TestALaterNamespaceInheritsNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	team := e.NewNamespace()
	service := newOutsideService(t, "")
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robot},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: robot}]}`
	makes := func(name string) string {
		return `steps: [{id: make, apply: {apiVersion: v1, kind: Secret, metadata: {name: ` + name + `}}}]`
	}
	team.Apply(binding)
	k := e.Start(harness.Operator{Probes: true, Flags: []string{
		"--cluster-rules", "--max-deletions=0", "--namespace=" + team.Namespace, "--allow-endpoint=" + service.Listener.Addr().String(),
	}})
	k.WaitReady()
	first := map[string]string{"broken": makes("first-broken"), "changed": makes("first-changed"), "calls": callsTo(service)}
	for name, spec := range first {
		applyTeamParent(team, name, name)
		applyTeamRule(team, name, name, spec)
	}
	for name := range first {
		team.Wait("NamespacedRule", name, isRunning(), hasParents(1, 0, 0))
	}
	// The rule goes before its parent, as it may with the namespace, and so leaves a record.
	team.Delete("NamespacedRule", "calls")
	k.WaitLog("has been deleted", team.Namespace+"/calls")
	e.Delete("Namespace", team.Namespace)
	e.WaitGone("Namespace", team.Namespace)

	e.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + team.Namespace + `}}`)
	// The server's own cache may still hold the old namespace, as terminating.
	team.Eventually("the new namespace to take objects", func() error {
		_, err := team.TryApply(team.Object(binding))
		return err
	})
	for name := range first {
		applyTeamParent(team, name, name)
	}
	applyTeamRule(team, "broken", "broken", "typo: true")
	applyTeamRule(team, "changed", "changed", makes("second"))
	applyTeamRule(team, "calls", "calls", callsTo(service))
	applyTeamRule(team, "heir", "calls", "formerly: [calls], "+callsTo(service))
	team.Wait("NamespacedRule", "broken", harness.NotReady("the rule does not run", "typo"))
	team.Wait("NamespacedRule", "changed", isRunning(), hasParents(1, 0, 0))
	team.WaitNames("Secret", "", "second")
	team.Wait("NamespacedRule", "calls", harness.NotReady("does not run: metadata.name", "earlier namespace", "kindred release"))
	team.Wait("NamespacedRule", "heir", harness.NotReady("does not run: spec.formerly", "earlier namespace"))
	if records := e.In(k.StateNamespace).Names("Secret", state.LabelRecordOf+"="+rule.StoredName(team.Namespace, "calls")); len(records) != 1 {
		t.Errorf("the records that owe an undo are %v", records)
	}

	team.Delete("NamespacedRule", "heir")
	team.Delete("NamespacedRule", "calls")
	if result := e.Kindred("release", team.Namespace+"/calls", "--state-namespace="+k.StateNamespace); result.Code != 0 {
		t.Fatalf("release: %s", result)
	}
	applyTeamRule(team, "calls", "calls", callsTo(service))
	team.Wait("NamespacedRule", "calls", isRunning(), hasParents(1, 0, 0))
}
