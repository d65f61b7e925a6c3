package language

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const helmRule = `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: charted}
spec:
  watch: {apiVersion: cases.test/v1, kind: Thing}
  conditions: [{type: Ready}]
  steps:
    - id: chart
      helm: {chart: ./web, values: "${self.spec}"}
    - id: objects
      forEach: ${chart}
      anyNamespace: true
      kinds:
        - {apiVersion: v1, kind: ConfigMap}
        - {apiVersion: v1, kind: Secret}
        - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
        - {apiVersion: helm.test/v1, kind: Gadget}
      apply: ${item}
`

const helmTemplates = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: config
  labels:
data:
  edition: first
  size: {{ .Values.size | quote }}
  served: {{ .Capabilities.APIVersions.Has "cases.test/v1/Thing" | quote }}
  version: {{ .Capabilities.KubeVersion.Minor | quote }}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ .Values.password | default (randAlpha 20) | quote }} } }
---
{apiVersion: helm.test/v1, kind: Gadget, metadata: {name: gadget}}
{{- if .Values.extras }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
{{- end }}
`

const helmCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.helm.test}
spec:
  group: helm.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestHelmKeepsAChartsObjects(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	program := harness.Tool(t, "helm")
	dir, write := newFolder(t)
	runs := func() int {
		data, _ := os.ReadFile(filepath.Join(dir, "runs"))
		return len(data)
	}
	// This stands in front of Helm to count its runs, and to see that it gets no kubeconfig.
	write("bin/helm", "#!/bin/sh\necho >>'"+dir+"/runs'\n[ -z \"$KUBECONFIG\" ] && exec '"+program+"' \"$@\"\n")
	write("rule.yaml", helmRule)
	write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	write("web/crds/gadget.yaml", helmCRD)
	write("web/templates/all.yaml", helmTemplates)
	env := []string{harness.PathWith(filepath.Join(dir, "bin"))}
	k := e.Start(harness.Operator{Rules: []string{dir}, Env: env, Flags: []string{"--reload-delay=100ms", "--keep-last-good"}})

	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: shop}, spec: {size: 1, password: hunter22, extras: true}}")
	e.Wait("Thing", "shop", harness.Condition("Ready", "True"))
	config := e.Expect("ConfigMap", "config", harness.Has(`data: {size: "1", served: "true"}`))
	if minor := config.Text("data", "version"); !strings.Contains(e.Kubectl("get", "--raw=/version"), `"minor": "`+minor+`"`) {
		t.Errorf("the chart saw Kubernetes 1.%s", minor)
	}
	e.Expect("Gadget", "gadget")
	k.QuietAfterRestart()

	// A repair needs no new output. Other tests add CRDs, which this chart asks about, so it is first made not to.
	edited := strings.NewReplacer("first", "second", ".Capabilities.APIVersions.Has", "print").Replace(helmTemplates)
	write("web/templates/all.yaml", edited)
	config = e.Wait("ConfigMap", "config", harness.Has("data: {edition: second}"))
	k.Settle()
	before := runs()
	e.Delete("ConfigMap", "config")
	config = e.Wait("ConfigMap", "config", harness.Replaces(config))
	if runs() != before {
		t.Errorf("helm ran %d times for the same input", runs()-before)
	}

	write("web/templates/all.yaml", strings.Replace(edited, "stringData: {", "stringData: {token: swordfish, ", 1))
	diff := e.Exec(harness.Command{Args: []string{"diff", "--rules", dir + "/rule.yaml", "-f", e.File("thing.yaml",
		"{apiVersion: cases.test/v1, kind: Thing, metadata: {name: shop}, spec: {size: 1, password: hunter23, extras: true}}")}, Env: env})
	if text := diff.String(); !strings.Contains(text, "Secret") || strings.Contains(text, "swordfish") || strings.Contains(text, "aHVudGVy") {
		t.Errorf("diff does not mask the Secret:\n%s", text)
	}
	login := e.Wait("Secret", "login", harness.Has("data: {token: c3dvcmRmaXNo}"))

	// Without the password the chart makes one up. Nothing changes, whatever else is edited, also after a restart.
	e.Patch("Thing", "shop", "spec: {password: null, size: 2, extras: false}")
	e.Wait("Thing", "shop", harness.Condition("Ready", "False", "stringData.password of Secret login"))
	k.Restart()
	k.WaitLog("stringData.password of Secret login")
	e.Expect("Secret", "login", harness.Unchanged(login))
	e.Expect("ConfigMap", "config", harness.Unchanged(config))
	e.Expect("ConfigMap", "extra")

	e.Patch("Thing", "shop", "spec: {password: hunter22}")
	e.WaitGone("ConfigMap", "extra")
	e.Delete("Thing", "shop")
	e.WaitGone("Thing", "shop")
	if kept := e.Expect("ConfigMap", "kept"); kept.Get("metadata", "ownerReferences") != nil {
		t.Errorf("the kept child has an owner: %v", kept)
	}
	if crd := e.Expect("CustomResourceDefinition", "gadgets.helm.test"); crd.Get("metadata", "deletionTimestamp") != nil {
		t.Error("the chart's CRD is being deleted")
	}
}

// newFolder returns a temporary folder, and a function that writes a file in it. The files may be run as scripts.
func newFolder(t *testing.T) (dir string, write func(name, text string)) {
	t.Helper()
	dir = t.TempDir()
	return dir, func(name, text string) {
		t.Helper()
		file := filepath.Join(dir, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		// It is written outside the folder, so that a running kindred never reads half of it.
		staged := filepath.Join(t.TempDir(), "new")
		harness.Must(t, os.WriteFile(staged, []byte(text), 0o700))
		harness.Must(t, os.Rename(staged, file))
	}
}
