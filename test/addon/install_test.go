package addon_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// installation is an add-on on the plane. Its Env is in the add-on's namespace.
type installation struct {
	*harness.Env
	objects []object.Object
	account plane.User
	// volume stands for the ConfigMap in every pod.
	volume string
}

// install applies the manifests for some flags, in a new namespace.
func install(e *harness.Env, flags ...string) *installation {
	e.T.Helper()
	in := &installation{Env: e.NewNamespace(), volume: e.T.TempDir()}
	in.apply(in.manifests(flags...))
	var err error
	in.account, err = e.Plane.ServiceAccount(e.T.Context(), in.Namespace, "kindred")
	harness.Must(e.T, err)
	in.awaitGrants()
	in.mount(in.Get("ConfigMap", "kindred-rules").Map("data"))
	return in
}

func (in *installation) manifests(flags ...string) string {
	in.T.Helper()
	result := in.Kindred(append([]string{"manifests", "--namespace", in.Namespace, "--replicas=1"}, flags...)...)
	if result.Code != 0 {
		in.T.Fatal(result)
	}
	return result.Stdout
}

// apply leaves out the CRDs, which the plane has and other tests use.
func (in *installation) apply(manifests string) {
	in.T.Helper()
	objects, err := plane.Decode([]byte(manifests))
	harness.Must(in.T, err)
	in.objects = slices.DeleteFunc(objects, func(o object.Object) bool { return o.Text("kind") == "CustomResourceDefinition" })
	in.ApplyObjects(in.objects...)
}

// awaitGrants waits for the server's cache of RBAC, which is a moment behind.
func (in *installation) awaitGrants() {
	in.T.Helper()
	last := map[[2]string]grant{}
	for _, g := range in.grants() {
		last[[2]string{g.namespace, g.account}] = g
	}
	for _, g := range last {
		in.awaitGrant(g, true)
	}
}

func (in *installation) awaitGrant(g grant, allowed bool) {
	in.T.Helper()
	resource, subresource, _ := strings.Cut(g.resource, "/")
	in.WaitAccess("system:serviceaccount:"+in.Namespace+":"+cmp.Or(g.account, "kindred"), map[string]any{
		"namespace": g.namespace, "group": g.group, "resource": resource, "subresource": subresource, "name": g.name, "verb": g.verb,
	}, allowed)
}

// mount puts a ConfigMap's data into the volume.
func (in *installation) mount(data map[string]any) {
	in.T.Helper()
	files := map[string]string{}
	for key, text := range data {
		files[key] = fmt.Sprint(text)
	}
	harness.MountConfigMap(in.T, in.volume, files)
}

// start runs a Deployment's container. Only its addresses differ, as all share this machine's ports.
func (in *installation) start(deployment string, proxy func(http.Handler) http.Handler, flags ...string) *harness.Kindred {
	in.T.Helper()
	container := in.Get("Deployment", deployment).Maps("spec", "template", "spec", "containers")[0]
	command := harness.Command{Binary: builtImage(in.T).entrypoint(), Dir: builtImage(in.T).root, User: in.account, Proxy: proxy}
	expand := strings.NewReplacer("$$", "$", container.Maps("volumeMounts")[0].Text("mountPath"), in.volume)
	for _, arg := range container.Strings("args") {
		command.Args = append(command.Args, expand.Replace(arg))
	}
	command.Args = slices.Concat(command.Args, []string{"--metrics-bind-address=0", "--health-probe-bind-address=0"}, flags)
	for _, variable := range container.Maps("env") {
		command.Env = append(command.Env, variable.Text("name")+"="+variable.Text("value"))
	}
	k := in.Launch(command)
	k.StateNamespace = in.Namespace
	return k
}

func (in *installation) requests() plane.Requests {
	in.T.Helper()
	requests, err := in.Plane.Requests(in.account)
	harness.Must(in.T, err)
	return requests
}

func (in *installation) expectNoRefusal() {
	in.T.Helper()
	if refused := in.requests().Forbidden(); len(refused) > 0 {
		in.T.Errorf("the server refused:%s", refused)
	}
}
