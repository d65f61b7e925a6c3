package language

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// imported is what `helm create` writes, and the operator that `kindred import` makes of it.
type imported struct {
	*harness.Env
	program, dir string
	env          []string
}

// importCreated makes a chart, whose name also gives the parents' kind, and installs its CRD.
func importCreated(t *testing.T, name string) *imported {
	program := harness.Tool(t, "helm")
	c := &imported{Env: suite.Env(t), program: program, dir: t.TempDir()}
	c.env = []string{harness.PathWith(filepath.Dir(program))}
	for _, kind := range []string{"CACHE", "CONFIG", "DATA"} {
		c.env = append(c.env, "HELM_"+kind+"_HOME="+c.dir)
	}
	c.helm("", "create", name)
	c.run("", "", "import", name, "--dir", "operator")
	c.Apply(c.run("", "", "crd", "--rules", c.rule()))
	return c
}

func (c *imported) rule() string { return filepath.Join(c.dir, "operator", "rule.yaml") }

// run runs a program, by default kindred, which must succeed.
func (c *imported) run(program, stdin string, args ...string) string {
	c.T.Helper()
	result := c.Exec(harness.Command{Binary: program, Args: args, Stdin: stdin, Env: c.env, Dir: c.dir})
	if result.Code != 0 {
		c.T.Fatal(result)
	}
	return result.Stdout
}

func (c *imported) helm(values string, args ...string) string {
	c.T.Helper()
	return c.run(c.program, values, append(args, "--namespace="+c.Namespace)...)
}

// expectAsHelmGives checks that a parent's children are those of `helm template`, and hold all that it prints.
func (c *imported) expectAsHelmGives(chart, release, values string) {
	c.T.Helper()
	var want, got []string
	for _, o := range c.decode(c.helm(values, "template", release, chart, "--values=-", "--skip-tests")) {
		want = append(want, o.Text("kind")+"/"+o.Name())
		text, _ := json.Marshal(o)
		c.Expect(o.Text("kind"), o.Name(), harness.Has(string(text)))
	}
	for _, kind := range []string{"Service", "ServiceAccount", "Deployment", "HorizontalPodAutoscaler", "Ingress", "Pod"} {
		for _, name := range c.Names(kind, object.LabelRule+"="+chart) {
			got = append(got, kind+"/"+name)
		}
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		c.T.Errorf("the children are %v, and Helm gives %v", got, want)
	}
}

func (c *imported) decode(text string) []object.Object {
	objects, err := plane.Decode([]byte(text))
	if err != nil {
		c.T.Fatal(err)
	}
	return objects
}

// startAddon runs kindred as the printed add-on does: with its account, its arguments and its volume's files.
func (c *imported) startAddon() *harness.Kindred {
	t := c.T
	own, volume := c.NewNamespace(), t.TempDir()
	printed := map[string]object.Object{}
	for _, o := range c.decode(c.run("", "", "manifests", "--rules", c.rule(), "--namespace", own.Namespace)) {
		printed[o.Text("kind")] = o
		own.ApplyObjects(o)
	}
	pod, config := printed["Deployment"].Map("spec", "template", "spec"), own.Get("ConfigMap", "kindred-rules")
	for _, item := range pod.Maps("volumes")[0].Maps("configMap", "items") {
		data, _ := base64.StdEncoding.DecodeString(config.Text("binaryData", item.Text("key")))
		path := filepath.Join(volume, item.Text("path"))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, append(data, config.Text("data", item.Text("key"))...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	own.LetOwnNewKinds("kindred")
	account, err := c.Plane.ServiceAccount(t.Context(), own.Namespace, "kindred")
	if err != nil {
		t.Fatal(err)
	}
	return c.Start(harness.Operator{Rules: []string{volume}, Env: c.env, User: account, StateNamespace: own.Namespace, AllNamespaces: true, Probes: true})
}

func TestAnImportedChartGivesWhatHelmDoes(t *testing.T) {
	t.Parallel()
	c := importCreated(t, "shopfront")
	k := c.startAddon()

	// The null takes a default away, and the schema lists neither the annotation, the limits nor the probe's period.
	const values = `{replicaCount: 2, livenessProbe: null, readinessProbe: {periodSeconds: 7}, image: {tag: 2}, ingress: {enabled: true},
  podAnnotations: {example.com/a.b: "${x}"}, resources: {limits: {cpu: 500m}}}`
	c.Apply("{apiVersion: charts.example.com/v1, kind: Shopfront, metadata: {name: shop}, spec: " + values + "}")
	c.Wait("Shopfront", "shop", harness.Condition("Ready", "True"))
	c.expectAsHelmGives("shopfront", "shop", values)
	c.Expect("Deployment", "shop-shopfront", harness.Has("spec: {template: {spec: {containers: [{livenessProbe: null, readinessProbe: {periodSeconds: 7}}]}}}"))
	k.Quiet()
	k.QuietAfterRestart()

	// The cluster has no HTTPRoute, which is a fault only once a parent asks for one.
	if _, body := k.Probe("/readyz"); strings.Contains(body+k.Logs(), "HTTPRoute") {
		t.Errorf("/readyz says %s, and the log:\n%s", body, k.Logs())
	}
	c.Patch("Shopfront", "shop", "spec: {ingress: {enabled: false}}")
	c.WaitGone("Ingress", "shop-shopfront")
	c.Patch("Shopfront", "shop", "spec: {httpRoute: {enabled: true}}")
	c.Wait("Shopfront", "shop", harness.Condition("Ready", "False", "HTTPRoute"))
	if _, err := c.TryApply(c.Object("{apiVersion: charts.example.com/v1, kind: Shopfront, metadata: {name: odd}, spec: {replicaCount: many}}")); err == nil {
		t.Error("the schema took a word for a number")
	}
}

func TestAHelmReleaseIsAdoptedWithNoRestart(t *testing.T) {
	t.Parallel()
	const name, values = "blog-journal", "{replicaCount: 2, podLabels: {tier: front}}"
	c := importCreated(t, "journal")
	c.helm(values, "install", "blog", "journal", "--values=-")
	before := c.Wait("Deployment", name, harness.Has("status: {readyReplicas: 2}"))
	pods := c.List("Pod", "")
	service := c.Get("Service", name)

	// These are the manual's steps.
	text, err := os.ReadFile(c.rule())
	if err == nil {
		err = os.WriteFile(c.rule(), []byte(strings.Replace(string(text), "# adopt: true", "adopt: true", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	k := c.Start(harness.Operator{Rules: []string{c.rule()}, Env: c.env})
	c.Apply("{apiVersion: charts.example.com/v1, kind: Journal, metadata: {name: blog}, spec: " + c.helm("", "get", "values", "blog", "--output=json") + "}")
	c.Wait("Journal", "blog", harness.Condition("Ready", "True"))
	c.Kubectl("delete", "secret", "--namespace", c.Namespace, "--selector", "owner=helm,name=blog")
	if releases := strings.TrimSpace(c.helm("", "list", "--short")); releases != "" {
		t.Errorf("Helm still lists %s", releases)
	}

	c.expectAsHelmGives("journal", "blog", values)
	k.Quiet()
	after := c.Get("Deployment", name)
	// A Deployment's own generation rises with any new annotation, such as kindred's. Its revision rises only with a rollout.
	for _, path := range [][]string{{"metadata", "uid"}, {"metadata", "annotations", "deployment.kubernetes.io/revision"}, {"spec"}} {
		if !object.Equal(before.Get(path...), after.Get(path...)) {
			t.Errorf("the Deployment's %v was %v, and is %v", path, before.Get(path...), after.Get(path...))
		}
	}
	c.Expect("Service", name, harness.Has(fmt.Sprintf("{metadata: {uid: %s}, spec: {clusterIP: %s}}", service.Text("metadata", "uid"), service.Text("spec", "clusterIP"))))
	if len(pods) != 2 || len(c.Names("Pod", "")) != 2 || len(c.Names("ReplicaSet", "")) != 1 {
		t.Errorf("there were %d Pods; now there are %v, of %v", len(pods), c.Names("Pod", ""), c.Names("ReplicaSet", ""))
	}
	for _, pod := range pods {
		c.Expect("Pod", pod.Name(), harness.Unchanged(pod))
	}

	// What Helm set is now the parent's to take away.
	c.Patch("Journal", "blog", "spec: {podLabels: null}")
	c.Wait("Deployment", name, harness.Has("spec: {template: {metadata: {labels: {tier: null}}}}"))
}
