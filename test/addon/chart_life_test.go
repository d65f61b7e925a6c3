package addon_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/webhook"
	"yamtam.io/kindred/test/harness"
)

func (in *installation) helm(args ...string) string {
	in.T.Helper()
	result := in.Exec(helmCommand(in.T, append(args, "--namespace="+in.Namespace)...))
	if result.Code != 0 {
		in.T.Fatal(result)
	}
	return result.Stdout
}

// installChart makes the installation a Helm release, with the account and the roles of that.
func (in *installation) installChart(chart string, flags ...string) {
	in.T.Helper()
	in.helm(append([]string{"install", "kindred", chart}, flags...)...)
	var err error
	in.account, err = in.Plane.ServiceAccount(in.T.Context(), in.Namespace, "kindred")
	harness.Must(in.T, err)
	awaitAnswer(in.Env, "yes", in.account.Name, "watch rules.kindred.yamtam.io -A")
	awaitAnswer(in.Env, "yes", in.account.Name, "create leases")
}

// awaitAnswer waits until kubectl auth can-i gives an answer, as the server's cache of RBAC is a moment behind.
func awaitAnswer(e *harness.Env, want, user, question string) {
	e.T.Helper()
	e.Eventually(user+": can-i "+question, func() error {
		result := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: strings.Fields("auth can-i --as=" + user + " " + question)})
		if answer, _, _ := strings.Cut(strings.TrimSpace(result.Stdout), " "); answer != want {
			return errors.New(result.String())
		}
		return nil
	})
}

// startRelease runs the container of the chart's Deployment, and waits until its readiness probe passes.
func (in *installation) startRelease(flags ...string) *harness.Kindred {
	in.T.Helper()
	container := in.Get("Deployment", "kindred").Maps("spec", "template", "spec", "containers")[0]
	probes := in.FreeAddress()
	args := slices.Concat(container.Strings("args"), []string{"--metrics-bind-address=0", "--health-probe-bind-address=" + probes}, flags)
	k := in.Launch(harness.Command{Args: args, User: in.account})
	in.Eventually("the pod to be ready", func() error {
		request, err := http.NewRequestWithContext(in.T.Context(), http.MethodGet, "http://"+probes+container.Text("readinessProbe", "httpGet", "path"), nil)
		harness.Must(in.T, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		harness.Must(in.T, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
	return k
}

// olderChart returns a copy of the chart whose CRDs have another name for a column.
func olderChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS(chartDir)))
	path := filepath.Join(dir, "generated/crds.yaml")
	harness.Must(t, os.WriteFile(path, bytes.ReplaceAll(readFile(t, path), []byte("name: Age\n"), []byte("name: Older\n")), 0o644))
	return dir
}

// The steps are those of docs/install.md. The plane is the test's own, as the chart runs every rule of a cluster.
func TestChartFromTheAddonToUninstall(t *testing.T) {
	t.Parallel()
	e := suite.Private(t, harness.Options{NoExamples: true})
	rules := e.File("guard.yaml", `
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: guard}
		spec:
		  watch: {apiVersion: v1, kind: ConfigMap, namespaces: [`+e.Namespace+`], selector: guarded=yes}
		  steps:
		    - {id: account, apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${self.metadata.name}"}}}
		  admission:
		    defaults: {data: {size: small}}
		    checks: [{check: "${self.data.size == 'small'}", message: too large}]`)
	attempts := 0
	writeLarge := func() error {
		attempts++
		_, err := e.TryApply(e.Object(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, labels: {guarded: "yes"}}, data: {size: large}}`, attempts)))
		return err
	}
	isRefused := func() error {
		if err := writeLarge(); err == nil || !strings.Contains(err.Error(), "too large") {
			return errors.Join(errors.New("the check does not refuse it"), err)
		}
		return nil
	}
	addParent := func(name string) object.Object {
		e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, labels: {guarded: "yes"}}, data: {size: small}}`)
		return e.Wait("ServiceAccount", name)
	}
	// No Service leads anywhere on this plane.
	address := e.FreeAddress()
	serve := []string{"--webhook-bind-address=" + address, "--webhook-url=https://" + address}

	t.Log("the rule runs from a file")
	in := install(e, "--rules", rules)
	k := in.start("kindred", nil, serve...)
	child := addParent("first")
	e.Eventually("a refusal", isRefused)

	t.Log("it moves to the chart")
	k.Stop()
	in.Kubectl("delete", "-f", e.File("addon.yaml", in.manifests("--rules", rules)), "-l", "app.kubernetes.io/name=kindred")
	in.installChart(olderChart(t), "--set=replicas=0")
	e.Kubectl("wait", "--for=condition=Established", "crd/rules.kindred.yamtam.io", "crd/namespacedrules.kindred.yamtam.io")
	objects := e.Kindred("manifests", "--objects", "--namespace", in.Namespace, "--rules", rules)
	if objects.Code != 0 {
		t.Fatal(objects)
	}
	e.Kubectl("apply", "-f", e.File("objects.yaml", objects.Stdout))
	k = in.startRelease(serve...)
	addParent("second")
	e.Wait("Rule", "guard", harness.Condition("Ready", "True"))
	e.Expect("ServiceAccount", "first", harness.Unchanged(child))
	e.Eventually("a refusal", isRefused)
	in.expectNoRefusal()
	expectChartRights(in, e.Namespace)

	t.Log("an upgrade changes the CRDs, and leaves the webhooks alone")
	kinds, configuration := []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}, webhook.ConfigurationName(in.Namespace)
	registered := map[string]object.Object{}
	for _, kind := range kinds {
		registered[kind] = e.Get(kind, configuration)
	}
	hasOlderCRD := func() bool {
		return strings.Contains(flow(t, e.Get("CustomResourceDefinition", "rules.kindred.yamtam.io")["spec"]), `"Older"`)
	}
	wasOlder := hasOlderCRD()
	// This plane lacks the Prometheus Operator's CRDs.
	in.helm("upgrade", "kindred", e.Path("deploy/chart"), "--values", e.File("values.yaml", everyValue), "--set=alerts.enabled=false,serviceMonitor.enabled=false")
	if !wasOlder || hasOlderCRD() {
		t.Errorf("the CRD was the older one: %t; it is now: %t", wasOlder, hasOlderCRD())
	}
	in.WaitNames("Deployment", "", "kindred", "kindred-1")
	for _, kind := range kinds {
		e.Expect(kind, configuration, harness.Unchanged(registered[kind]))
	}

	t.Log("an uninstall takes the webhooks away, though the pod still runs")
	stored := func() []string {
		return slices.Concat(in.Names("ConfigMap", ""), in.Names("Secret", "owner!=helm"))
	}
	before := stored()
	k.Mark()
	in.helm("uninstall", "kindred")
	k.WaitLog("cannot set up the webhooks", configuration)
	for _, kind := range kinds {
		if e.Find(kind, configuration) != nil {
			t.Errorf("the %s is still there", kind)
		}
	}
	k.Kill()
	e.Eventually("a write to be let through", writeLarge)
	in.WaitNames("Deployment", "")
	e.Expect("Rule", "guard", harness.Has(`metadata: {deletionTimestamp: null}`))
	e.Expect("CustomResourceDefinition", "namespacedrules.kindred.yamtam.io", harness.Has(`metadata: {deletionTimestamp: null}`))
	e.Expect("ServiceAccount", "first", harness.Unchanged(child))
	if after := stored(); !slices.Equal(before, after) || !slices.Contains(after, webhook.SecretName) {
		t.Errorf("the state was %v, and is %v", before, after)
	}

	t.Log("a new release finds the CRDs, and is ready with no rule")
	in.installChart(e.Path("deploy/chart"))
	e.Delete("Rule", "guard")
	e.WaitGone("Rule", "guard")
	// The killed process has not let go of its Lease.
	in.Delete("Lease", "kindred")
	in.startRelease(serve...)
}

// expectChartRights checks what kindred and a namespace's admin may not do.
func expectChartRights(in *installation, team string) {
	in.T.Helper()
	for _, question := range []string{
		"list configmaps -n " + team,
		"get secrets -n " + team,
		"create serviceaccounts -n " + team,
		"impersonate serviceaccounts/default",
		"impersonate groups/system:masters -A",
		"create pods",
		"patch customresourcedefinitions/rules.kindred.yamtam.io -A",
		"patch mutatingwebhookconfigurations/another -A",
		"create rules.kindred.yamtam.io -A",
	} {
		awaitAnswer(in.Env, "no", in.account.Name, question)
	}

	e := in.In(team)
	e.Kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=alice")
	awaitAnswer(e, "yes", "alice", "create namespacedrules.kindred.yamtam.io")
	awaitAnswer(e, "no", "alice", "patch namespacedrules.kindred.yamtam.io --subresource=status")
	awaitAnswer(e, "no", "alice", "create rules.kindred.yamtam.io -A")
}
