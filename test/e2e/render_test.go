package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/lifecycle"
	"yamtam.io/kindred/test/plane"
)

// renderAgreesWithRun needs a plane on which no child's status moves, so that
// run gets no further than render can see.
func renderAgreesWithRun(t *testing.T, bare *harness.Env) {
	for _, scenario := range lifecycle.All() {
		t.Run(scenario.Name, func(t *testing.T) {
			e := bare.For(t).NewNamespace()
			if scenario.Patches {
				patchedAgreesWithRun(t, e, scenario)
				return
			}
			example := "examples/" + scenario.Name
			rules := append(scenario.Flags(e.Namespace, ""), "--rules", scenario.Rules)
			for _, crd := range scenario.CRDs {
				rules = append(rules, "--crd", crd)
			}
			render := append([]string{"render", "-f", example + "/sample.yaml", "-n", e.Namespace}, rules...)
			if _, err := os.Stat(e.Path(example + "/setup.yaml")); err == nil {
				e.Kubectl("apply", "-f", example+"/setup.yaml")
				render = append(render, "--observed", example+"/setup.yaml")
			}
			printed := mustSucceed(t, e.Kindred(render...)).Stdout

			// The first run installs the CRD that the sample needs.
			mustSucceed(t, runOnce(e, rules...))
			if parent := e.ApplyObjects(e.Example(scenario.Name)); parent.Namespace() != "" {
				e = e.In(parent.Namespace())
			}
			// A dry run cannot make a Namespace and fill it, so the tenant's comes after run.
			accept := func() {
				if printed == "" {
					return
				}
				e.Kubectl("apply", "--dry-run=server", "--validate=strict", "-f", e.File("children.yaml", printed))
			}
			if scenario.Name == "tenant" {
				defer accept()
			} else {
				accept()
			}

			var sent children
			run := once(e, rules...)
			run.Proxy = sent.record
			mustSucceed(t, e.Exec(run))
			var rendered []object.Object
			if printed != "" {
				rendered = e.Objects(printed)
			}
			if got, want := asText(t, sent.all()), asText(t, rendered); got != want {
				t.Errorf("run sent:\n%s\nrender printed:\n%s", got, want)
			}
		})
	}
}

// patchedAgreesWithRun gives render the live objects, and compares what it prints with what run makes of them.
func patchedAgreesWithRun(t *testing.T, e *harness.Env, scenario lifecycle.Scenario) {
	sample := e.Example(scenario.Name)
	sample.Set(e.Namespace+"-sample", "metadata", "name")
	sample.Set("true", "metadata", "labels", e.Namespace)
	parent := e.ApplyObjects(sample)
	target := parent
	switch scenario.Name {
	case "reloader":
		e.ApplyFile("examples/reloader/setup.yaml")
	case "pull-secret":
		e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: registry}}`)
		target = e.In(parent.Name()).Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: theirs}]}`)
	}
	observed := append(e.List("Secret", ""), e.List("ConfigMap", "")...)
	if target.ID() != parent.ID() {
		observed = append(observed, target)
	}
	save := func(name string, value any) string {
		text, err := yaml.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return e.File(name, string(text))
	}
	rules := append(scenario.Flags(e.Namespace, ""), "--rules", scenario.Rules)
	render := []string{"render", "--patched", "-f", save("parent.yaml", parent),
		"--observed", save("observed.yaml", object.Object{"apiVersion": "v1", "kind": "List", "items": append([]object.Object{}, observed...)})}
	printed := e.Objects(mustSucceed(t, e.Kindred(append(render, rules...)...)).Stdout)
	if len(printed) == 0 {
		t.Fatal("render printed nothing")
	}
	mustSucceed(t, runOnce(e, rules...))
	shown := func(o object.Object) string {
		o = simulate.WithoutBookkeeping(o)
		delete(o.Map("metadata"), "generation")
		return asText(t, []object.Object{o})
	}
	got, want := shown(e.In(target.Namespace()).Get(plane.KindOf(target), target.Name())), shown(printed[len(printed)-1])
	if got != want || got == shown(target) {
		t.Errorf("run made:\n%s\nrender printed:\n%s", got, want)
	}
}

// children collects the children that pass through a proxy.
type children struct {
	mu      sync.Mutex
	objects []object.Object
}

func (c *children) record(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if sent, _ := plane.Decode(body); len(sent) == 1 && sent[0].Text("metadata", "labels", object.LabelParentUID) != "" {
			c.mu.Lock()
			c.objects = append(c.objects, sent[0])
			c.mu.Unlock()
		}
		server.ServeHTTP(w, r)
	})
}

func (c *children) all() []object.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.objects)
}

// asText returns objects as YAML, without what ties a child to a live parent
// and without a generated password.
func asText(t *testing.T, objects []object.Object) string {
	t.Helper()
	var documents []string
	for _, o := range objects {
		object.RemoveOwnershipLabels(o)
		metadata := o.Map("metadata")
		delete(metadata, "ownerReferences")
		delete(metadata, "resourceVersion")
		for _, field := range []string{"labels", "annotations"} {
			if len(metadata.Map(field)) == 0 {
				delete(metadata, field)
			}
		}
		if o.Text("data", "password") != "" {
			o.Set("random", "data", "password")
		}
		text, err := yaml.Marshal(o)
		if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, string(text))
	}
	slices.Sort(documents)
	return strings.Join(documents, "---\n")
}
