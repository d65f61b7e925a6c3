package e2e

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/addon"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// labelInstallation says which test's kindred a rule object is for, as they all share one plane.
const labelInstallation = "test.example.com/installation"

// chart is kindred's account with the rights that the chart gives it. Its Env is in the state namespace.
type chart struct {
	*harness.Env
	account plane.User
}

// installChart applies the objects that the chart's templates are generated from, but for the pods.
func installChart(e *harness.Env) chart {
	e.T.Helper()
	in := chart{Env: e.NewNamespace()}
	shared := addon.NewChart(addon.Input{Namespace: in.Namespace}).Shared
	in.ApplyObjects(slices.Concat(ruleobject.CRDs(builtin.Actions().Syntax()), shared)...)
	awaitRoles(e, shared)
	var err error
	if in.account, err = e.Plane.ServiceAccount(e.T.Context(), in.Namespace, "kindred"); err != nil {
		e.T.Fatal(err)
	}
	return in
}

func (in chart) label(rule object.Object) {
	rule.Set(in.Namespace, "metadata", "labels", labelInstallation)
}

// start runs kindred with the chart's defaults. It is shown only the rule objects that have its label.
func (in chart) start(e *harness.Env, allNamespaces bool) *harness.Kindred {
	e.T.Helper()
	return e.Start(harness.Operator{
		Flags: []string{"--cluster-rules", "--strict", "--max-deletions=0"},
		User:  in.account, StateNamespace: in.Namespace, AllNamespaces: allNamespaces, Webhook: true,
		Proxy: func(server http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if resource := path.Base(r.URL.Path); resource == "rules" || resource == "namespacedrules" {
					query := r.URL.Query()
					query.Set("labelSelector", labelInstallation+"="+in.Namespace)
					r.URL.RawQuery = query.Encode()
				}
				server.ServeHTTP(w, r)
			})
		},
	})
}

func objectManifests(e *harness.Env, flags ...string) harness.Result {
	e.T.Helper()
	result := e.Kindred(append([]string{"manifests", "--objects"}, flags...)...)
	if result.Code != 0 {
		e.T.Fatal(result)
	}
	return result
}

// awaitRoles waits for the server's cache of RBAC, which is a moment behind.
func awaitRoles(e *harness.Env, objects []object.Object) {
	e.T.Helper()
	for _, binding := range objects {
		i := slices.IndexFunc(objects, func(o object.Object) bool {
			return o.Text("kind") == binding.Text("roleRef", "kind") && o.Name() == binding.Text("roleRef", "name") && o.Namespace() == binding.Namespace()
		})
		if i < 0 {
			continue
		}
		subject := binding.Maps("subjects")[0]
		for _, policy := range objects[i].Maps("rules") {
			resource, subresource, _ := strings.Cut(policy.Strings("resources")[0], "/")
			e.WaitAccess("system:serviceaccount:"+subject.Text("namespace")+":"+subject.Text("name"), map[string]any{
				"namespace": binding.Namespace(), "group": policy.Strings("apiGroups")[0], "resource": resource, "subresource": subresource,
				"name": append(policy.Strings("resourceNames"), "")[0], "verb": policy.Strings("verbs")[0],
			}, true)
		}
	}
}

func expectNoRefusal(e *harness.Env, k *harness.Kindred) {
	e.T.Helper()
	requests, err := e.Plane.Requests(k.User)
	if err != nil || len(requests.Forbidden()) > 0 {
		e.T.Errorf("the server refused:%s\n(error: %v)", requests.Forbidden(), err)
	}
}

// newAdmin returns a user who has the built-in role admin in e's namespace, and nothing else.
func newAdmin(e *harness.Env) plane.User {
	e.T.Helper()
	user, err := e.Plane.NewUser(e.T.Context())
	if err != nil {
		e.T.Fatal(err)
	}
	e.Kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user="+user.Name)
	e.WaitAccess(user.Name, map[string]any{"namespace": e.Namespace, "group": object.Domain, "resource": "namespacedrules", "verb": "create"}, true)
	e.WaitAccess(user.Name, map[string]any{"namespace": e.Namespace, "resource": "serviceaccounts", "verb": "impersonate"}, true)
	return user
}

// applyAs applies manifests with kubectl, and waits for their roles.
func applyAs(e *harness.Env, user plane.User, manifests string) {
	e.T.Helper()
	if result := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: []string{"apply", "-f", "-"}, Stdin: manifests, User: user}); result.Code != 0 {
		e.T.Fatal(result)
	}
	awaitRoles(e, e.Objects(manifests))
}

func TestANamespacesAdminInstallsARuleAlone(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	in := installChart(e)
	admin := newAdmin(e)
	version := func(child string) string {
		return e.File("team.yaml", `
			apiVersion: kindred.yamtam.io/v1
			kind: Rule
			metadata: {name: team, labels: {`+labelInstallation+`: `+in.Namespace+`}}
			spec:
			  watch: {apiVersion: v1, kind: ConfigMap, selector: team=yes}
			  rollout: {maxDeletions: 1}
			  params: {key: unset}
			  steps:
			    - {id: token, get: {apiVersion: v1, kind: Secret, name: token}}
			    - {id: child, apply: {apiVersion: v1, kind: `+child+`, metadata: {annotations: {key: "${params.key} ${token.data.value}"}}}}
			    - {id: note, event: {reason: Seen, message: seen}}`)
	}
	install := func(flags ...string) {
		t.Helper()
		result := objectManifests(e, append(flags, "--namespaced", "-n", e.Namespace, "--state-namespace", in.Namespace, "--set=team.key=set")...)
		if result.Stderr != "" {
			t.Errorf("there is something left for a cluster's admin:\n%s", result.Stderr)
		}
		applyAs(e, admin, result.Stdout)
	}

	old := version("ServiceAccount")
	install("--rules", old)
	e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {value: b25l}}`)
	parent := e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: "yes"}}}`)
	k := in.start(e, true)
	made := harness.Has(`metadata: {annotations: {key: set b25l}}`)
	e.Wait("ServiceAccount", "app", made)
	e.WaitEvent(parent, "Seen")
	e.Wait("NamespacedRule", "team", harness.Condition("Ready", "True"))

	// The process starts again so that no request can come before the server knows the new roles.
	k.Stop()
	install("--rules", version("Secret"), "--previous", old)
	k.Start()
	e.Wait("Secret", "app", made)
	e.WaitGone("ServiceAccount", "app")
	expectNoRefusal(e, k)
}

func TestWhatAClustersAdminPastesCompletesATeamsRule(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	in := installChart(e)
	result := objectManifests(e, "--namespaced", "-n", e.Namespace, "--state-namespace", in.Namespace,
		"--rules", "rules/crd-resource.yaml", "--crd", "examples/crd-resource/crd.yaml")
	applyAs(e, newAdmin(e), result.Stdout)
	e.Patch("NamespacedRule", "crd-resource", `metadata: {labels: {`+labelInstallation+`: `+in.Namespace+`}}`)

	_, command, _ := strings.Cut(result.Stderr, "ask a cluster admin to run:\n")
	script := "kubectl() { '" + e.Plane.Binaries.Kubectl + "' \"$@\"; }\n" + command
	if pasted := e.Exec(harness.Command{Binary: "/bin/sh", Stdin: script}); pasted.Code != 0 || !strings.Contains(pasted.Stdout, ":granted created") {
		t.Fatalf("%s\n%s", command, pasted)
	}
	e.WaitAccess("system:serviceaccount:"+e.Namespace+":kindred-rule-crd-resource",
		map[string]any{"namespace": e.Namespace, "group": "crd.example.com", "resource": "crdresources", "verb": "list"}, true)
	k := in.start(e, true)
	e.ApplyFile("examples/crd-resource/sample.yaml")
	e.Wait("CRDResource", "example", harness.Condition("Ready", "True"), harness.Has(`status: {bar: hello}`))
	expectNoRefusal(e, k)
}

func TestAnObjectsWebhooksGetWhatTheChartLacks(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	in := installChart(e)
	objects := e.Objects(objectManifests(e, "-n", in.Namespace, "--rules", "test/addon/testdata/hooked.yaml").Stdout)
	in.label(objects[len(objects)-1])
	e.ApplyObjects(objects...)
	awaitRoles(e, objects)
	k := in.start(e, true)
	attempt := 0
	e.Eventually("a default, in the other version", func() error {
		attempt++
		name := fmt.Sprint("h", attempt)
		if _, err := e.TryApply(e.Object(`{apiVersion: addon.example.com/v1, kind: Hook, metadata: {name: ` + name + `}, spec: {}}`)); err != nil {
			return err
		}
		converted, err := e.Plane.Get(t.Context(), "addon.example.com/v1beta1/Hook", e.Namespace, name)
		if err != nil {
			return err
		}
		return harness.Has(`spec: {length: 1}`)(converted)
	})
	expectNoRefusal(e, k)
}

func TestTheRoleAdminHoldsWhatManifestsCountsOn(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.Wait("ClusterRole", "admin", func(role object.Object) error {
		for resource, verbs := range addon.HeldByAdmin() {
			for _, verb := range verbs {
				if !slices.ContainsFunc(role.Maps("rules"), func(policy object.Object) bool {
					return slices.Contains(policy.Strings("apiGroups"), resource.Group) &&
						slices.Contains(policy.Strings("resources"), resource.Resource) && slices.Contains(policy.Strings("verbs"), verb)
				}) {
					return fmt.Errorf("it may not %s %s", verb, resource)
				}
			}
		}
		return nil
	})
}
