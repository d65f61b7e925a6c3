package chart_test

import (
	"context"
	"encoding/base64"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/action/helm"
	"yamtam.io/kindred/internal/cli"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/test/tool"
)

func TestMain(m *testing.M) {
	if err := tool.AddToPath(context.Background(), "helm"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

type files = map[string]string

func write(t *testing.T, dir string, content files) string {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func newChart(t *testing.T, dir string, content files) string {
	all := files{"Chart.yaml": "{apiVersion: v2, name: my-shop, version: 1.0.0}", "templates/config.yaml": manifest("v1", "ConfigMap")}
	maps.Copy(all, content)
	return write(t, dir, all)
}

func manifest(apiVersion, kind string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata:\n  name: one\n"
}

func optional(text string) string { return "{{- if .Values.more }}\n" + text + "{{- end }}\n" }

// kindred runs a command that must end with a certain code.
func kindred(t *testing.T, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := cli.Execute(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &errs}, builtin.Actions()); got != code {
		t.Fatalf("kindred %v exits %d:\n%s%s", args, got, &out, &errs)
	}
	return out.String(), errs.String()
}

// importInto returns the rule, the test and the notes, once the rule has passed validate and its test.
func importInto(t *testing.T, chart, dir string) string {
	t.Helper()
	_, all := kindred(t, 0, "import", chart, "--dir", dir)
	kindred(t, 0, "validate", "--rules", filepath.Join(dir, "rule.yaml"))
	kindred(t, 0, "test", dir)
	for _, name := range []string{"rule.yaml", "test.yaml"} {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		all += string(data)
	}
	return all
}

// expectTexts takes a text that starts with ! as one that must be absent.
func expectTexts(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bare, isAbsent := strings.CutPrefix(text, "!"); strings.Contains(output, bare) == isAbsent {
			t.Errorf("expected %q of the output", text)
		}
	}
	if t.Failed() {
		t.Log(output)
	}
}

func TestImport(t *testing.T) {
	const hook = "  annotations:\n    \"helm.sh/hook\": "
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"kinds": {files{
			"values.yaml":            "monitor: {api: monitoring.example.com/v1}",
			"templates/_helpers.tpl": `{{ define "api" }}{{ if .Values.old }}policy/v1beta1{{ else }}{{ print "policy/v1" }}{{ end }}{{ end }}`,
			"templates/more.yaml": optional(manifest(`{{ include "api" . }}`, "PodDisruptionBudget") + "---\n" +
				manifest("apps/v1", `{{ if eq .Values.mode "Odd" }}DaemonSet{{ else }}StatefulSet{{ end }}`) + "---\n" +
				manifest("{{ .Values.monitor.api }}", `{{ .Values.kind | default "Monitor" }}`) + "spec:\n  target:\n    apiVersion: v1\n    kind: Pod\n---\n" +
				manifest("{{ .Values.unset }}", "HorizontalPodAutoscaler") + "---\n" + manifest("policy/v1beta1", "PodSecurityPolicy")),
			"templates/list.yaml":            optional("apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Service\n"),
			"templates/extra.yaml":           "{{/*\nkind: Job\n*/}}\n{{ range .Values.extra }}\n---\n{{ toYaml . }}\n{{ end }}",
			"templates/test.yaml":            manifest("v1", "Pod") + hook + "test",
			"templates/hook.yaml":            optional(manifest("batch/v1", "Job") + hook + "pre-install\n"),
			"charts/db/Chart.yaml":           "{apiVersion: v2, name: db, version: 1.0.0}",
			"charts/db/templates/claim.yaml": optional(manifest("v1", "PersistentVolumeClaim") + "---\n" + manifest("storage.k8s.io/v1", "StorageClass")),
		}, []string{
			"kind: MyShop", "policy/v1, kind: PodDisruptionBudget", "!apiVersion: policy/v1beta1", "kind: DaemonSet", "kind: StatefulSet", "!Odd",
			"monitoring.example.com/v1, kind: Monitor", "autoscaling/v2, kind: HorizontalPodAutoscaler", "kind: Service}", "!kind: List", "!kind: Pod}", "!kind: Job",
			"  - {apiVersion: v1, kind: PersistentVolumeClaim", "# - {apiVersion: storage.k8s.io/v1", "# anyNamespace: true", "db: object", "global: object",
			"extra.yaml:6:1: this may print objects of any kind", "no longer serves PodSecurityPolicy", "test.yaml:6:1: this test hook", "hook.yaml:7:1: kindred runs no hook",
			"!  hooks: skip", "ConfigMap/one: {}",
		}},
		"RBAC": {files{"templates/role.yaml": manifest("rbac.authorization.k8s.io/v1", "ClusterRole")}, []string{
			"# - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}", "role.yaml:2:1: ClusterRole is commented out", "by default", "uncomment it and `anyNamespace`", "objects: failed",
		}},
		"a hook, a lookup and a CRD": {files{
			"templates/hook.yaml": manifest("batch/v1", "Job") + hook + "test,post-install",
			"templates/look.yaml": "\n{{ $_ := lookup \"v1\" \"Secret\" \"\" \"now\" }}" + optional("{{ .Release.IsUpgrade }}"),
			"templates/far.yaml":  manifest("v1", "Secret") + "  namespace: other",
			"crds/gadget.yaml":    manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
		}, []string{
			"  hooks: skip", "this hook never runs", "look.yaml:2:1: `lookup` finds nothing", "!`now`", "`.Release.IsUpgrade` is always",
			"\n      anyNamespace: true", "so the rule says `anyNamespace: true`", "Secret/other/one: {}", "CustomResourceDefinition/one: {}", "crds: these CRDs",
		}},
		"random output": {files{"templates/secret.yaml": manifest("v1", "Secret") + "stringData: {key: {{ randAlpha 20 }} }"}, []string{
			"secret.yaml:5:1: `randAlpha` gives another result", "stringData.key of Secret one", "chart: failed", "!  hooks: skip", "kind: Secret}",
		}},
		"a required value": {files{"templates/host.yaml": `{{ required "give a host" .Values.host }}`}, []string{"give a host", "chart: failed"}},
		"values.schema.json": {files{
			"values.yaml": "{size: 1, either: 1, far: word, other: true}",
			"values.schema.json": `{"required": ["size"], "definitions": {"tree": {"type": "object", "properties": {"leaf": {"type": "boolean"}, "next": {"$ref": "#/definitions/tree"}}}},
			"properties": {"size": {"type": "integer", "minimum": 1, "default": 5, "description": "How \"big\" | wide"}, "either": {"type": ["integer", "string"]},
			"mode": {"type": ["string", "null"], "enum": ["a", "b"]}, "far": {"$ref": "other.json"}, "tree": {"$ref": "#/definitions/tree"}}}`,
		}, []string{
			`size: integer | minimum=1 description="How \"big\" | wide"`, "either: any", `mode: string | enum="a,b"`, "far: any", "other: boolean", "leaf: boolean", "next: object",
			"!default=", "!required=", "Helm checks the rest",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectTexts(t, importInto(t, newChart(t, t.TempDir(), c.files), t.TempDir()), c.want...)
		})
	}
}

func TestValuesReachTheChartAsTheyAreWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	importInto(t, newChart(t, t.TempDir(), files{
		"values.yaml": `{probe: {path: /}, image: {name: a, pull: Always}, none: null, text: "", map: {}, list: [], maxSurge: 1, ratio: 1, args: one,
  "a.b/c": x, "${odd}": x, "": x, "true": x, "a: b": x}`,
		"templates/config.yaml": manifest("v1", "ConfigMap") + `data: {values: {{ toJson .Values | quote }}, isText: "{{ kindIs "string" .Values.args }}"}`,
	}), dir)
	write(t, dir, files{"parent.yaml": `{apiVersion: charts.example.com/v1, kind: MyShop, metadata: {name: shop}, spec: {probe: null, image: {pull: null, more: 1},
  none: [1], text: 1, map: [a], list: {a: b}, maxSurge: 25%, ratio: 0.5, args: [a], "a.b/c": 1, "${odd}": 2, unlisted: {a: 1}}}`})
	out, _ := kindred(t, 0, "render", "--rules", filepath.Join(dir, "rule.yaml"), "-f", filepath.Join(dir, "parent.yaml"))
	expectTexts(t, strings.Join(strings.Fields(out), " "), `{"":"x","${odd}":2,"a.b/c":1,"a: b":"x","args":["a"],"image":{"more":1,"name":"a"},"list":{"a":"b"},`+
		`"map":["a"],"maxSurge":"25%","none":[1],"ratio":0.5,"text":1,"true":"x","unlisted":{"a":1}}`)
}

func TestWhereTheChartGoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	chart := newChart(t, filepath.Join(dir, "charts", "shop"), nil)
	_, refusal := kindred(t, 1, "import", chart, "--dir", filepath.Join(chart, "operator"))
	expectTexts(t, refusal, "give --dir a folder outside it")
	expectTexts(t, importInto(t, chart, dir), "chart: ./charts/shop\n")

	read, err := helm.Read(chart)
	if err != nil {
		t.Fatal(err)
	}
	archive := filepath.Join(write(t, t.TempDir(), files{"shop.tgz": string(read.Archive())}), "shop.tgz")
	expectTexts(t, importInto(t, archive, t.TempDir()), "chart: ./charts/my-shop.tgz\n")
}

func TestABrokenChartIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"\n{{ if }}", "\n{{ .Values.a.b }}"} {
		dir := filepath.Join(t.TempDir(), "out")
		_, refusal := kindred(t, 1, "import", newChart(t, t.TempDir(), files{"templates/bad.yaml": text}), "--dir", dir)
		expectTexts(t, refusal, "templates/bad.yaml:2")
		if _, err := os.Stat(dir); err == nil {
			t.Error("something was written")
		}
	}
}

func revisionOf(t *testing.T, path string) string {
	t.Helper()
	read, err := source.Read([]string{path}, nil, source.RulesLimit)
	if err != nil {
		t.Fatal(err)
	}
	set, err := rule.Load(read, rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules[0].Revision
}

func ruleWith(name, chart string) string {
	return "{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: " + name + "}, spec: {watch: {apiVersion: v1, kind: Pod}, steps: [{id: chart, helm: {chart: " + chart + "}}]}}"
}

func TestTheAddonCarriesAChartAtTheSameRevision(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{"./charts/shop", "../../shop"} {
		dir := write(t, filepath.Join(t.TempDir(), "a", "b"), files{"rule.yaml": ruleWith("shop", reference)})
		newChart(t, filepath.Join(dir, reference), nil)
		out, notes := kindred(t, 0, "manifests", "--rules", dir)
		expectTexts(t, notes+out, "WITH_HELM=true", "mountPath: /tmp", "emptyDir")
		documents, err := source.Objects([]source.File{{Name: "out", Data: []byte(out)}})
		if err != nil {
			t.Fatal(err)
		}
		printed := map[string]object.Object{}
		for _, document := range documents {
			printed[object.Object(document.Object).Text("kind")] = document.Object
		}
		root, pod := t.TempDir(), printed["Deployment"].Map("spec", "template", "spec")
		container := pod.Maps("containers")[0]
		for _, item := range pod.Maps("volumes")[0].Maps("configMap", "items") {
			archive, _ := base64.StdEncoding.DecodeString(printed["ConfigMap"].Text("binaryData", item.Text("key")))
			if !filepath.IsLocal(item.Text("path")) {
				t.Fatalf("%v leaves the volume", item)
			}
			write(t, root+container.Maps("volumeMounts")[0].Text("mountPath"), files{item.Text("path"): string(archive) + printed["ConfigMap"].Text("data", item.Text("key"))})
		}
		if inside, outside := revisionOf(t, root+strings.TrimPrefix(container.Strings("args")[1], "--rules=")), revisionOf(t, dir); inside != outside {
			t.Errorf("with %s, the revision is %s in the pod and %s outside", reference, inside, outside)
		}
	}
}

func TestTheAddonSaysWhatItCannotCarry(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	large, small := write(t, t.TempDir(), files{"large.yaml": ruleWith("large", "chart")}), write(t, t.TempDir(), files{"small.yaml": ruleWith("small", "chart")})
	newChart(t, filepath.Join(large, "chart"), files{"noise": string(noise)})
	newChart(t, filepath.Join(small, "chart"), nil)

	out, notes := kindred(t, 0, "manifests", "--rules", large)
	expectTexts(t, notes+out, "mount its folder or archive into the Deployment at /etc/kindred/rules/chart,", "!binaryData", "mountPath: /tmp")
	_, refusal := kindred(t, 1, "manifests", "--rules", large, "--rules", small)
	expectTexts(t, refusal, "small.yaml:1:1", "in the way of another chart")
	_, refusal = kindred(t, 1, "manifests", "--objects", "--rules", small)
	expectTexts(t, refusal, "a rule object cannot use `helm`")
}
