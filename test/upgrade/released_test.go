package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// installReleasedRBAC applies the account and the permissions that the released binary generates.
func installReleasedRBAC(e *harness.Env, folder string) {
	e.T.Helper()
	result := e.Exec(harness.Command{Binary: e.Released(), Args: []string{
		"manifests", "--rules", e.Path(folder + "/rule.yaml"), "--crd", e.Path("testdata/crd.yaml"), "--namespace", "state",
	}})
	if result.Code != 0 {
		e.T.Fatal(result)
	}
	for _, o := range e.Objects(result.Stdout) {
		if o.Text("kind") == "ServiceAccount" || strings.HasPrefix(o.Text("apiVersion"), "rbac.") {
			e.ApplyObjects(o)
		}
	}
}

func TestTakesTurnsWithTheReleasedBinary(t *testing.T) {
	const folder = "testdata/v1"
	e := newCluster(t)
	installReleasedRBAC(e, folder)
	services := &outside{}
	// Each replica has a token of its own, which tells their requests apart.
	startReplica := func(binary string) *harness.Kindred {
		replica := operator(e, folder, services)
		replica.Binary = binary
		replica.Flags = []string{"--leader-elect", "--leader-elect-lease-duration=8s"}
		var err error
		if replica.User, err = e.Plane.ServiceAccount(t.Context(), "state", "kindred"); err != nil {
			t.Fatal(err)
		}
		k := e.Start(replica)
		k.WaitReady()
		return k
	}
	lease := func() (holder, renewed string) {
		o := e.In("state").Get("Lease", "kindred")
		return o.Text("spec", "holderIdentity"), o.Text("spec", "renewTime")
	}
	// handOver has next stand by for longer than the Lease lasts, and then take over from leader.
	handOver := func(leader, next *harness.Kindred) {
		t.Helper()
		leader.Settle()
		calls := services.requests()
		holder, renewed := lease()
		for range 9 {
			e.Consistently("standing by", func() error {
				if writes := next.Requests().Writes(); len(writes) > 0 {
					return fmt.Errorf("the standby sent:%s", writes)
				}
				return nil
			})
		}
		if nowHolder, nowRenewed := lease(); nowHolder != holder || nowRenewed == renewed {
			t.Fatalf("the Lease of %s, renewed at %s, is now that of %s, renewed at %s", holder, renewed, nowHolder, nowRenewed)
		}
		leader.Stop()
		next.WaitLog("msg=leading")
		next.WaitLog("msg=watching")
		next.Settle()
		next.StaysQuiet()
		if got := services.requests(); !slices.Equal(got, calls) {
			t.Fatalf("the services had heard %q before the takeover, and %q after it", calls, got)
		}
	}
	waitReady := func(name string) {
		t.Helper()
		parent := e.Wait("Relic", name, harness.Condition("Routed", "True"))
		size, _ := parent.Int("spec", "size")
		e.WaitEvent(parent, "Seen", fmt.Sprint("size ", size))
	}

	e.Apply("{apiVersion: upgrade.example.com/v1, kind: Relic, metadata: {name: old}, spec: {size: 3}}")
	released := startReplica(e.Released())
	waitReady("old")
	current := startReplica("")
	handOver(released, current)

	// The old permissions must do for a repair and a change too.
	part := e.In("elsewhere").List("ConfigMap", "")[0]
	e.In("elsewhere").Delete("ConfigMap", part.Name())
	e.In("elsewhere").Wait("ConfigMap", part.Name(), harness.Replaces(part))
	e.Patch("Relic", "old", "spec: {size: 4}")
	waitReady("old")

	// A rollback takes over what this build wrote.
	released = startReplica(e.Released())
	handOver(current, released)

	// With no replica left, this build finds the cluster as the release left it.
	released.Stop()
	refused := current.Requests().Forbidden()
	current.Mark()
	current.Start()
	current.WaitLog("msg=watching")
	current.Settle()
	current.StaysQuiet()
	e.Delete("Relic", "old")
	e.WaitGone("Relic", "old")
	e.In("elsewhere").WaitNames("ConfigMap", "")
	e.In("state").WaitNames("Secret", "")
	if refused = append(refused, current.Requests().Forbidden()...); len(refused) > 0 {
		t.Errorf("the released RBAC refused:%s", refused)
	}
}
