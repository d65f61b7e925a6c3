package addon_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/webhook"
	"yamtam.io/kindred/test/harness"
)

func TestBaseIsInStep(t *testing.T) {
	t.Parallel()
	want, err := exec.Command("make", "-s", "--no-print-directory", "-C", "../..", "print-manifests", "KINDRED="+suite.Binary(t)).Output()
	harness.Must(t, err)
	if diff := cmp.Diff(string(readFile(t, "../../deploy/kindred.yaml")), string(want)); diff != "" {
		t.Errorf("deploy/kindred.yaml is out of date; run make manifests:\n%s", diff)
	}
}

func TestDeployAndUndeploy(t *testing.T) {
	t.Parallel()
	// No kindred runs here, and the base's CRDs are the plane's own.
	e := suite.Env(t)
	system := e.In("kindred-system")
	run := func(target string) (stderr string) {
		t.Helper()
		result := e.Exec(harness.Command{Binary: "make", Env: []string{"PATH=" + os.Getenv("PATH")}, Args: []string{
			target, "IMG=registry.example.com/kindred:v1", "KUBECTL=" + e.Plane.Binaries.Kubectl,
		}})
		if result.Code != 0 || strings.Contains(result.Stderr, "PodSecurity") {
			t.Fatalf("make %s: %s", target, result)
		}
		return result.Stderr
	}
	run("deploy")
	// The real controllers make the Pods, which the level would refuse.
	e.Expect("Namespace", system.Namespace, harness.Has(`metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`))
	system.Wait("Deployment", "kindred", harness.Has(`status: {readyReplicas: 2}`))
	system.Wait("PodDisruptionBudget", "kindred", harness.Has(`status: {expectedPods: 2, disruptionsAllowed: 1}`))
	pod := system.List("Pod", "")[0]
	for _, check := range []string{
		`spec: {containers: [{image: "registry.example.com/kindred:v1", securityContext: {readOnlyRootFilesystem: true}}]}`,
		fmt.Sprintf(`metadata: {labels: %s}`, flow(t, system.Get("Service", "kindred").Get("spec", "selector"))),
	} {
		harness.Must(t, harness.Has(check)(pod))
	}
	laxer := object.Object{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "laxer"}, "spec": pod.Clone()["spec"]}
	delete(laxer.Map("spec"), "securityContext")
	if _, err := system.TryApply(laxer); err == nil || !strings.Contains(err.Error(), "restricted") {
		t.Errorf("the level is not in force: a laxer Pod gave %v", err)
	}

	crds := e.Names("CustomResourceDefinition", "")
	system.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: a-record}}`)
	// These stand for what a kindred with webhooks registers, here and in another namespace.
	configurations := []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
	own, other := webhook.ConfigurationName(system.Namespace), webhook.ConfigurationName(e.Namespace)
	for _, kind := range configurations {
		for _, name := range []string{own, other} {
			e.Apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %s, metadata: {name: %s}}`, kind, name))
		}
	}
	if stderr := run("undeploy"); strings.Contains(stderr, "warning") {
		t.Errorf("with no conversions, make undeploy says %s", stderr)
	}
	for _, kind := range configurations {
		e.WaitGone(kind, own)
		e.Expect(kind, other)
	}
	e.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
	  metadata: {name: strays.undeploy.example.com, labels: {kindred.yamtam.io/webhooks: kindred-system}},
	  spec: {group: undeploy.example.com, scope: Namespaced, names: {kind: Stray, plural: strays},
	    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}],
	    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: kindred-system, name: kindred}}}}}}`)
	if stderr := run("undeploy"); !strings.Contains(stderr, "the CRD strays.undeploy.example.com still calls kindred") {
		t.Errorf("with a conversion left, make undeploy says %q", stderr)
	}
	for _, kind := range []string{"Deployment", "Service", "ServiceAccount", "ConfigMap", "PodDisruptionBudget", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"} {
		system.WaitNames(kind, "app.kubernetes.io/instance=kindred-system")
	}
	alive := harness.Has(`metadata: {deletionTimestamp: null}`)
	for _, name := range crds {
		e.Expect("CustomResourceDefinition", name, alive)
	}
	e.Expect("Namespace", system.Namespace, alive)
	system.Expect("Secret", "a-record")
}

func flow(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	harness.Must(t, err)
	return string(data)
}

func TestNamedGrantsAreEnough(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	vault := e.NewNamespace()
	const greeting = "$(GOMEMLIMIT) costs $$5"
	in := install(e, "--rules", e.Path("testdata/named.yaml"), "--shards=2",
		"--set=named.home="+e.Namespace, "--set=named.vault="+vault.Namespace, "--set=named.greeting="+greeting)
	in.start("kindred", nil)
	in.start("kindred-1", nil)

	vault.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {value: b25l}}`)
	e.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, labels: {named: "yes"}}}`)
	e.Wait("ConfigMap", "settings", harness.Has(fmt.Sprintf(`data: {token: b25l, greeting: %q}`, greeting)))
	e.Wait("RoleBinding", "app")
	e.Delete("ServiceAccount", "app")

	// A finalizer step that waits is given up if the namespace is going, which only a read can tell.
	e.Eventually("the namespace to be read", func() error {
		if len(in.requests().Reads().To("namespaces")) == 0 {
			return errors.New("it has not been")
		}
		return nil
	})
	in.WaitNames("Lease", "", "kindred-0-of-2", "kindred-1-of-2")
	in.expectNoRefusal()
	for _, g := range []grant{
		{namespace: vault.Namespace, resource: "secrets", name: "other", verb: "list"},
		{namespace: e.Namespace, resource: "configmaps", name: "other", verb: "patch"},
		{namespace: vault.Namespace, resource: "configmaps", name: "settings", verb: "patch"},
	} {
		in.awaitGrant(g, false)
	}
}

// The steps are those of "Upgrade" in docs/operations.md.
func TestUpgradeToFewerPermissions(t *testing.T) {
	t.Parallel()
	for name, account := range map[string]string{"as kindred": "", "as the rule's account": "serviceAccountName: shrink"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upgradeToFewerPermissions(suite.Env(t), account)
		})
	}
}

func upgradeToFewerPermissions(e *harness.Env, account string) {
	version := func(steps string) string {
		return e.File("shrink.yaml", `
			apiVersion: kindred.yamtam.io/v1
			kind: Rule
			metadata: {name: shrink}
			spec:
			  watch: {apiVersion: v1, kind: ServiceAccount, selector: shrink=yes}
			  steps: [`+steps+`]
			  `+account)
	}
	flags := func(more ...string) []string { return append(more, "--namespaced", "--watch-namespace", e.Namespace) }
	parent := func(name string) object.Object {
		return e.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + name + `, labels: {shrink: "yes"}}}`)
	}
	old := version(`{id: old, apply: {apiVersion: v1, kind: LimitRange}}, {id: note, event: {reason: Seen, message: seen}}`)
	in := install(e, flags("--rules", old)...)
	k := in.start("kindred", nil)
	e.WaitEvent(parent("early"), "Seen")
	e.Wait("LimitRange", "early")
	in.awaitGrant(grant{namespace: e.Namespace, resource: "limitranges", verb: "create"}, account == "")

	next := version(`{id: fresh, apply: {apiVersion: v1, kind: ConfigMap}}`)
	in.apply(in.manifests(flags("--rules", next, "--previous", old)...))
	in.awaitGrants()
	in.mount(in.Get("ConfigMap", "kindred-rules").Map("data"))
	e.Wait("ConfigMap", "early")
	e.WaitGone("LimitRange", "early")
	in.WaitNames("Secret", "", "kindred-rollout-shrink")
	in.expectNoRefusal()

	// What the rule once did is still in its ledger, and must not hold it up.
	in.apply(in.manifests(flags("--rules", next)...))
	in.awaitGrant(grant{namespace: in.Namespace, resource: "secrets", verb: "list"}, false)
	k.Stop()
	late := parent("late")
	k.Args = append(k.Args, "--once")
	k.Start()
	if result := k.Wait(); result.Code != 0 || len(e.Events(late)) > 0 {
		e.T.Errorf("%s\nEvents: %q", result, e.Events(late))
	}
	e.Expect("ConfigMap", "late")
}
