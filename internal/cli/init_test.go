package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func checkStarter(t *testing.T, dir, crd string) {
	t.Helper()
	rule := filepath.Join(dir, "rule.yaml")
	callKindred(t, "", "validate", "--rules", rule, "--crd", crd).wants(0, "1 rule: no findings", "")
	callKindred(t, "", "test", dir).wants(0, "1 passed, 0 failed", "")
	callKindred(t, "", "render", "--rules", rule, "--crd", crd, "-f", filepath.Join(dir, "sample.yaml"), "--status").wants(0, "kind: ConfigMap", "")
}

func TestInitPassesForEveryShippedCRD(t *testing.T) {
	t.Parallel()
	crds, _ := filepath.Glob("../../examples/*/crd.yaml")
	if len(crds) < 8 {
		t.Fatalf("the CRDs are only %v", crds)
	}
	for _, crd := range append(crds, "../../examples/application/webhooks/crd.yaml", "../../examples/yamtam-agent/legacy/crd.yaml") {
		t.Run(strings.TrimPrefix(crd, "../../examples/"), func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), "new")
			callKindred(t, "", "init", "--crd", crd, "--dir", dir).wants(0, "test.yaml\n", "kindred test")
			checkStarter(t, dir, crd)
		})
	}
}

func thingCRD(schema string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}\n" +
		"spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Thing, plural: things}\n" +
		"  versions:\n  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, " + schema + "}}}\n"
}

func TestInitPassesForOddSchemas(t *testing.T) {
	t.Parallel()
	const open = "x-kubernetes-preserve-unknown-fields: true"
	needs := func(field string) string {
		return "required: [spec], properties: {spec: {type: object, required: [a], properties: {a: {" + field + "}}}}"
	}
	for name, schema := range map[string]string{
		"all preserved":   open,
		"spec preserved":  "properties: {spec: {type: object, " + open + "}, status: {type: object, " + open + "}}",
		"no spec":         "required: [data], properties: {data: {type: object, additionalProperties: {type: string}}}",
		"nothing":         "description: empty",
		"a scalar spec":   "properties: {spec: {type: string}}",
		"a pattern":       needs(`type: string, minLength: 12, pattern: '^v[0-9]+\.[0-9]{2}(-rc|-beta)?$'`),
		"a short string":  needs("type: string, maxLength: 2"),
		"a format":        needs("type: string, format: date-time"),
		"an awkward enum": needs(`type: string, enum: ["no", "a: b"]`),
		"a default":       needs(`type: string, default: "two\nlines ${x}"`),
		"bounds":          needs("type: integer, minimum: 10, exclusiveMinimum: true, multipleOf: 5"),
		"a fraction":      needs("type: number, minimum: 0, maximum: 1, exclusiveMinimum: true, exclusiveMaximum: true"),
		"a negative":      needs("type: integer, maximum: -3"),
		"a set":           needs("type: array, minItems: 3, x-kubernetes-list-type: set, items: {type: string}"),
		"int or string":   needs("x-kubernetes-int-or-string: true"),
		"odd keys":        "properties: {spec: {type: object, properties: {in: {type: string}, a-b: {type: string}, 'on': {type: string}}}}",
		"either or":       "properties: {spec: {type: object, properties: {a: {type: string}, b: {type: string}}, x-kubernetes-validations: [{rule: '!has(self.a) || !has(self.b)'}]}}",
		"odd conditions":  "properties: {status: {type: object, properties: {conditions: {type: array, items: {type: string}}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			callKindred(t, thingCRD(schema), "init", "--crd", "-", "--dir", dir).wants(0, "crd.yaml\n", "*")
			checkStarter(t, dir, filepath.Join(dir, "crd.yaml"))
		})
	}
}

func TestInitAsksForASampleThatItCannotMakeUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	crd := putFile(t, dir, "crd.yaml", thingCRD(`required: [spec], properties: {spec: {type: object, properties: {a: {type: string}}, x-kubernetes-validations: [{rule: "self.a == 'magic'"}]}}`))
	callKindred(t, "", "init", "--crd", crd, "--dir", dir).wants(1, "", "give it with -f")
	const text = "# mine\n{apiVersion: example.com/v1, kind: Thing, metadata: {name: mine}, spec: {a: magic}}\n"
	sample := putFile(t, dir, "sample.yaml", text)
	callKindred(t, "", "init", "--crd", crd, "--dir", dir, "-f", sample).wants(0, "rule.yaml", "*")
	if checkStarter(t, dir, crd); contentOf(t, sample) != text {
		t.Error("the sample was rewritten")
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mine := putFile(t, dir, "test.yaml", "mine")
	callKindred(t, "", "init", "--crd", "../../examples/cat/crd.yaml", "--dir", dir).wants(1, "", "test.yaml exists")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || contentOf(t, mine) != "mine" {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestInitChoosesAmongSeveralCRDs(t *testing.T) {
	t.Parallel()
	crds, dir := thingCRD("description: x")+"---\n"+contentOf(t, "../../examples/cat/crd.yaml"), t.TempDir()
	callKindred(t, crds, "init", "--crd", "-", "--dir", dir).wants(2, "", "Thing, Cat: choose one with --kind")
	callKindred(t, crds, "init", "--crd", "-", "--dir", dir, "--kind", "cat").wants(0, "rule.yaml", "*")
	if rule := contentOf(t, filepath.Join(dir, "rule.yaml")); !strings.Contains(rule, "resource: cats") {
		t.Error(rule)
	}
}

func TestInitWritesAWholeOperator(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]string{"web-site": "WebSite", "WebApp": "WebApp", "no": "No"} {
		dir := t.TempDir()
		rules := filepath.Join(dir, "rule.yaml")
		callKindred(t, "", "init", name, "--group", "web.example.com", "--dir", dir).wants(0, "test.yaml\n", "kindred run")
		callKindred(t, "", "validate", "--rules", rules).wants(0, "no findings", "")
		callKindred(t, "", "test", dir).wants(0, "1 passed", "")
		callKindred(t, "", "crd", "--rules", rules).wants(0, kind+"List", "")
		callKindred(t, "", "init", name, "--dir", dir).wants(1, "", "rule.yaml exists")
	}
	dir := t.TempDir()
	callKindred(t, "", "init", "--dir", dir).wants(2, "", "a name or --crd")
	callKindred(t, "", "init", "9lives", "--dir", dir).wants(2, "", "cannot name a kind")
	callKindred(t, "", "init", "site", "--group", "web", "--dir", dir).wants(2, "", "cannot be an API group")
	callKindred(t, "", "init", "site", "--group", "apps.k8s.io", "--dir", dir).wants(2, "", "is reserved")
	callKindred(t, "", "init", "site", "--kind", "Site", "--dir", dir).wants(2, "", "need --crd")
}
