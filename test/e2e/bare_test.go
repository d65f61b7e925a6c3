package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
)

// TestOnABareCluster gives one plane to the tests that install the examples'
// CRDs themselves, or need a Deployment's status to stand still.
func TestOnABareCluster(t *testing.T) {
	t.Parallel()
	bare := suite.Private(t, harness.Options{NoExamples: true, NoControllers: true})
	// First, as it ends by replacing the legacy CRD with the one that the others use.
	t.Run("the legacy agent CRD works as is", func(t *testing.T) { legacyAgents(t, bare.For(t)) })
	for name, test := range map[string]func(*testing.T, *harness.Env){
		"an Application costs three writes":  applicationCost,
		"a CRD among the rules is installed": crdAmongRules,
		"a new CRD's discovery is awaited":   lateDiscovery,
		"render prints what run sends":       renderAgreesWithRun,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, bare.For(t).NewNamespace())
		})
	}
}

func applicationCost(t *testing.T, e *harness.Env) {
	mustSucceed(t, runOnce(e, "--rules=rules/application.yaml", "--crd=examples/application/crd.yaml"))
	k := e.Start(harness.Operator{Rules: []string{"rules/application.yaml"}, Probes: true})
	k.WaitReady()
	k.Settle()
	k.Mark()

	e.ApplyFile("examples/application/sample.yaml")
	e.Wait("Application", "my-web-app", harness.Condition("DeploymentReady", "False"))
	k.Settle()
	// Lists and watches count too: all that it needs was open before.
	var sent []string
	for _, r := range k.Requests() {
		sent = append(sent, strings.TrimSuffix(r.Verb+" "+r.Resource+"/"+r.Subresource, "/"))
	}
	if got, want := strings.Join(sent, ", "), "patch deployments, patch services, patch applications/status"; got != want {
		t.Errorf("kindred sent %s, want %s:%s", got, want, k.Requests())
	}
	k.Quiet()
	k.QuietAfterRestart()
}

func legacyAgents(t *testing.T, e *harness.Env) {
	const kind, crdName = "YamtamAgent", "yamtamagents.yamtam.io"
	e.ApplyFile("examples/yamtam-agent/legacy/crd.yaml", "examples/yamtam-agent/sample.yaml")
	crd := e.Get("CustomResourceDefinition", crdName)
	e.Apply(`{apiVersion: yamtam.io/v1alpha1, kind: YamtamAgent, metadata: {name: empty}}`)

	k := e.Start(harness.Operator{Rules: []string{"rules/yamtam-agent.yaml"}})
	e.Wait(kind, "empty", harness.Has(`status: {phase: Failed, ready: false, message: "The agent has no spec: set spec.tier and spec.skills"}`))
	e.Wait(kind, "my-agent", harness.Has(`status: {phase: Pending, ready: false}`))
	e.WaitNames("Deployment", "", "my-agent")
	e.SetStatus("Deployment", "my-agent", `{observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}`)
	e.Wait(kind, "my-agent", harness.Has(`status: {phase: Running, ready: true, conditions: null, observedGeneration: null}`))
	if table := e.Kubectl("get", "ya", "my-agent"); !strings.Contains(table, "STATUS") || !strings.Contains(table, "Running") {
		t.Errorf("kubectl get ya prints:\n%s", table)
	}

	e.Patch(kind, "empty", `spec: {tier: fast, skills: []}`)
	e.Wait(kind, "empty", harness.Has(`status: {phase: Pending}`))
	e.WaitNames("Deployment", "", "empty", "my-agent")
	// The fields that the server drops are not written again and again.
	k.QuietAfterRestart()
	e.Expect("CustomResourceDefinition", crdName, harness.Unchanged(crd))

	// The new CRD is not forced over the old. Once someone applies it, it is used.
	k.Args = append(k.Args, "--crd", e.Path("examples/yamtam-agent/crd.yaml"))
	k.Restart()
	k.WaitLog(crdName, "left as it is")
	k.WaitReady()
	e.Expect("CustomResourceDefinition", crdName, harness.Unchanged(crd))
	e.ApplyFile("examples/yamtam-agent/crd.yaml")
	e.Wait(kind, "my-agent", harness.Ready(), harness.Has(`status: {observedGeneration: 1}`))
}

func crdAmongRules(t *testing.T, e *harness.Env) {
	args := []string{"--rules", e.Path("testdata/trial-crd.yaml"), "--rules", e.File("rule.yaml", trialRule(`
		  steps: [{id: one, value: 1}]
	`))}
	if result := runOnce(e, args[2:]...); result.Code != 1 || !strings.Contains(result.Stderr, "lab.example.org") {
		t.Errorf("with no CRD, want exit code 1 and the kind's group: %s", result)
	}
	mustSucceed(t, runOnce(e, args...))
	applyTrial(e, "first", `{}`)
	result := mustSucceed(t, runOnce(e, args...))
	e.Expect("Trial", "first", harness.Ready())
	if writes := result.Requests.Writes().To("customresourcedefinitions"); len(writes) > 0 {
		t.Errorf("a second start wrote the CRD again:%s", writes)
	}
}

// A server lists a kind in discovery a moment after its CRD is established.
func lateDiscovery(t *testing.T, e *harness.Env) {
	ownKind := strings.NewReplacer("lab.example.org", "late.example.org", "Trial", "Straggler", "trials", "stragglers").Replace
	// With --strict, kindred has asked discovery once before it installs the CRD.
	command := once(e, "--strict",
		"--crd", e.File("crd.yaml", ownKind(harness.ReadFile(t, "testdata/trial-crd.yaml"))),
		"--rules", e.File("rule.yaml", ownKind(trialRule(`
		  steps: [{id: one, value: 1}]
	`))))
	var misses atomic.Int32
	command.Proxy = func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/apis/late.example.org/v1" && misses.Add(-1) >= 0 {
				http.NotFound(w, r)
				return
			}
			server.ServeHTTP(w, r)
		})
	}
	misses.Store(5)
	mustSucceed(t, e.Exec(command))

	misses.Store(1000)
	if result := e.Exec(command); result.Code != 1 || !strings.Contains(result.Stderr, "is held up") {
		t.Errorf("with a kind that is never listed, want exit code 1 and the rule held up: %s", result)
	}
}
