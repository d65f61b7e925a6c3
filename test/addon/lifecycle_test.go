package addon_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
	"yamtam.io/kindred/test/lifecycle"
	"yamtam.io/kindred/test/plane"
)

// Each rule gets an add-on of its own, so that no other rule's permissions cover for it.
func TestLifecyclesNeedEveryGrantAndNoOther(t *testing.T) {
	t.Parallel()
	for _, scenario := range lifecycle.All() {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			flags := []string{"--rules", scenario.Rules}
			for _, crd := range scenario.CRDs {
				flags = append(flags, "--crd", crd)
			}
			// One after the other, as the first sees the parents in every namespace.
			t.Run("cluster", func(t *testing.T) { acrossCluster(suite.Env(t), scenario, flags) })
			t.Run("namespaced", func(t *testing.T) { withRolesAlone(suite.Env(t), scenario, flags) })
		})
	}
}

func withRolesAlone(e *harness.Env, scenario lifecycle.Scenario, flags []string) {
	flags = slices.Concat(flags, []string{"--namespaced", "--watch-namespace", e.Namespace})
	if scenario.AllNamespaces {
		result := e.Kindred(slices.Concat([]string{"manifests"}, flags, scenario.Flags(e.Namespace, ""))...)
		if result.Code != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "cannot run with Roles alone") {
			e.T.Errorf("want a refusal, got %s", result)
		}
		return
	}
	var in *installation
	scenario.Run(e, func(e *harness.Env, operator harness.Operator) *harness.Kindred {
		in = install(e, slices.Concat(flags, operator.Flags)...)
		return in.start("kindred", nil)
	})
	in.expectNoRefusal()
	if slices.ContainsFunc(in.grants(), func(g grant) bool { return g.namespace == "" }) {
		e.T.Error("there is a ClusterRole")
	}
}

func acrossCluster(e *harness.Env, scenario lifecycle.Scenario, flags []string) {
	var in *installation
	var proxy lossyProxy
	k := scenario.Run(e, func(e *harness.Env, operator harness.Operator) *harness.Kindred {
		in = install(e, slices.Concat(flags, operator.Flags)...)
		return in.start("kindred", proxy.wrap)
	})

	// A ledger is updated when its rule has changed. The stored revision does that here, as the files are broken.
	k.Stop()
	in.mount(map[string]any{scenario.Name + ".yaml": "spec: ["})
	in.Patch("ConfigMap", state.InventoryName(scenario.Name), `data: {ledger: '{"version": 1}'}`)
	k.Start()
	in.Wait("ConfigMap", state.InventoryName(scenario.Name), func(o object.Object) error {
		if ledger := o.Text("data", "ledger"); !strings.Contains(ledger, "parents") {
			return fmt.Errorf("the ledger is %s", ledger)
		}
		return nil
	})
	in.Wait("Secret", state.RolloutName(scenario.Name), func(secret object.Object) error {
		rollout, err := state.DecodeRollout(secret)
		if err == nil && rollout.LoadError == "" {
			err = errors.New("no error of loading is stored")
		}
		return err
	})
	checkOrphanedChildren(e, in, scenario, &proxy)
	k.Stop()
	in.expectNoRefusal()

	for _, g := range in.unused() {
		// It takes a long wait, which TestNamedGrantsAreEnough has.
		isSlow := g.verb == "get" && g.resource == "namespaces" && scenario.Name == "backup-policy"
		if !isSlow && !in.isCheckedOnAdmission(g, proxy.children()) {
			e.T.Errorf("nothing has needed the grant to %s", g)
		}
	}
}

// checkOrphanedChildren does what a scenario may leave out: a new parent's children lose their
// owner references, and then a reload makes the rule give the parent up.
func checkOrphanedChildren(e *harness.Env, in *installation, scenario lifecycle.Scenario, proxy *lossyProxy) {
	// The Namespaces of the shipped rules are kept, so only admission needs the grant to delete them.
	isPending := func(g grant) bool { return (g.verb == "delete" || g.verb == "get") && g.resource != "namespaces" }
	pending := slices.DeleteFunc(in.unused(), func(g grant) bool { return !isPending(g) })
	if len(pending) == 0 {
		return
	}
	e.SetPodState(kubelet.Auto)
	before := len(proxy.children())
	parent := e.ApplyFile("examples/" + scenario.Name + "/sample.yaml")
	for _, g := range pending {
		e.Eventually("a child for the grant to "+g.String(), func() error {
			for _, child := range proxy.children()[before:] {
				isWanted := g.verb == "get" || strings.HasPrefix(g.resource, strings.ToLower(child.Text("kind")))
				if isWanted && e.In(child.Namespace()).Find(plane.KindOf(child), child.Name()) != nil {
					return nil
				}
			}
			return fmt.Errorf("there is none among %d", len(proxy.children())-before)
		})
	}
	if slices.ContainsFunc(pending, func(g grant) bool { return g.verb == "get" }) {
		child := proxy.children()[before]
		home := e.In(child.Namespace())
		home.Wait(plane.KindOf(child), child.Name())
		home.Patch(plane.KindOf(child), child.Name(), `metadata: {ownerReferences: null}`)
		home.Wait(plane.KindOf(child), child.Name(), harness.Has(fmt.Sprintf(`metadata: {ownerReferences: [{uid: %q}]}`, parent.UID())))
	}

	rules, err := plane.Load(e.Path(scenario.Rules))
	harness.Must(e.T, err)
	rules[0].Set(false, "spec", "watch", "when")
	text, err := yaml.Marshal(rules[0])
	harness.Must(e.T, err)
	in.mount(map[string]any{scenario.Name + ".yaml": string(text)})
	e.Eventually("the children to be deleted", func() error {
		if left := slices.DeleteFunc(in.unused(), func(g grant) bool { return !isPending(g) }); len(left) > 0 {
			return fmt.Errorf("nothing has needed the grants to %v", left)
		}
		return nil
	})
	e.Delete(plane.KindOf(parent), parent.Name())
	e.WaitGone(plane.KindOf(parent), parent.Name())
}
