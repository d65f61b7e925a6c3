package kro

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden files")

func importText(t *testing.T, text string) (*scaffold.Result, error) {
	t.Helper()
	return Import(t.Context(), source.File{Name: "in.yaml", Data: []byte(text)}, Options{Actions: builtin.Actions()})
}

// definition puts resources, which start on line 14, under a schema of a few fields.
func definition(resources ...string) string {
	return `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: app}
spec:
  schema:
    apiVersion: v1
    kind: App
    spec:
      name: string | default=ann
      wanted: boolean | default=false
      letters: '[]string | default=["a", "b", "c"]'
      none: '[]string | default=[]'
  resources:
    - ` + strings.Join(resources, "\n    - ") + "\n"
}

// configMap is a resource whose data has one value, and which may have more keys.
func configMap(id, value string, more ...string) string {
	keys := append([]string{"id: " + id}, more...)
	return fmt.Sprintf("{%s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}}", strings.Join(keys, ", "), strings.ToLower(id), value)
}

// passingTest runs the test that was written, and returns it.
func passingTest(t *testing.T, result *scaffold.Result) object.Object {
	t.Helper()
	dir := t.TempDir()
	for _, file := range result.Files() {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file := source.File{Name: filepath.Join(dir, scaffold.TestFile), Data: result.Test}
	report := ruletest.Run(t.Context(), file, ruletest.Options{Actions: builtin.Actions()})
	if report.Err != nil || len(report.Tests) != 1 || report.Tests[0].Failed() {
		t.Fatalf("the test does not pass: %+v\n%s\n%s", report, result.Rule, result.Test)
	}
	var problems source.Problems
	return object.Object(source.Parse(file, &problems)[0].JSON().(map[string]any)).Maps("tests")[0]
}

func TestDefinitionsGiveTheirGoldenFiles(t *testing.T) {
	for _, dir := range []string{"testdata/shop", "testdata/fleet"} {
		t.Run(dir, func(t *testing.T) {
			input, err := os.ReadFile(filepath.Join(dir, "definition.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			result, err := importText(t, string(input))
			if err != nil {
				t.Fatal(err)
			}
			passingTest(t, result)
			if got, most := lineCount(result.Rule), lineCount(input)*11/10; got > most {
				t.Errorf("the rule has %d lines, want at most %d", got, most)
			}
			for _, file := range append(result.Files(), source.File{Name: "notes.txt", Data: fmt.Appendln(nil, result.Notes.Err())}) {
				path := filepath.Join(dir, file.Name+".golden")
				if *rewrite {
					if err := os.WriteFile(path, file.Data, 0o600); err != nil {
						t.Fatal(err)
					}
				}
				want, _ := os.ReadFile(path)
				if diff := cmp.Diff(string(want), string(file.Data)); diff != "" {
					t.Errorf("%s differs; -rewrite rewrites it\n%s", path, diff)
				}
			}
		})
	}
}

func TestExpressionsKeepTheirValues(t *testing.T) {
	for _, c := range []struct {
		text string
		want any
	}{
		{`schema.spec ${"schema.spec " + schema.spec.name}`, "schema.spec schema.spec ann"},
		{`${"é☃" + schema.spec.name + "}" + schema.spec.name}`, "é☃ann}ann"},
		{"${ // schema\n schema\n  .spec.name }", "ann"},
		{`${{"schema": "x"}.schema}`, "x"},
		{`${schema.spec.letters.map(schema, schema + "!").join("")}`, "a!b!c!"},
		{`${schema.spec.letters.transformList(i, schema, string(i) + schema).join("")}`, "0a1b2c"},
		{`${cel.bind(schema, schema.spec.name, schema + schema)}`, "annann"},
		{`${schema.metadata.?labels.?team.orValue("none")}`, "none"},
		{`echo ${"${HOME:-/}"} $USER $(date)`, "echo ${HOME:-/} $USER $(date)"},
		{`$${schema.spec.name} $$${schema.spec.name} $${"${X}"}`, "$ann $$ann $${X}"},
		{`${json.marshal({"n": schema.spec.name})}`, `{"n":"ann"}`},
		{`${json.unmarshal('{"a": "b"}').a}`, "b"},
		{`${"%x".format([hash.sha256("")])}`, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
		{`${json.marshal({"a": {"x": 1}, "b": {"x": 1}}.merge({"a": {"y": 2}}))}`, `{"a":{"y":2},"b":{"x":1}}`},
		{`${json.marshal({"a": {"x": 1}}.deepMerge({"a": {"y": 2}}))}`, `{"a":{"x":1,"y":2}}`},
		{`${{"a": "1"}.merge({"a": schema.spec.name}).a}`, "ann"},
		{`${lists.setAtIndex(schema.spec.letters, 1, "x").join("")}`, "axc"},
		{`${lists.insertAtIndex(schema.spec.letters + ["d"], 2 + 2, "x").join("")}`, "abcdx"},
		{`${lists.removeAtIndex(lists.removeAtIndex(schema.spec.letters, 2), 0).map(l, l + "!").join("")}`, "b!"},
		{`${!schema.spec.wanted ? schema.spec.name : omit()}`, "ann"},
		{`${schema.spec.wanted ? schema.spec.name : omit()}`, nil},
	} {
		t.Run(c.text, func(t *testing.T) {
			result, err := importText(t, definition(configMap("config", c.text)))
			if err != nil {
				t.Fatal(err)
			}
			test := passingTest(t, result)
			if got := test.Get("expect", "children", "ConfigMap/config", "data", "value"); got != c.want || test.Text("expect", "state") != "ready" {
				t.Errorf("got %#v, want %#v\n%s\n%s", got, c.want, result.Rule, result.Test)
			}
		})
	}
}

func TestStepsStandAsResourcesWouldInKro(t *testing.T) {
	const settings = `{id: settings, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${first.metadata.name}-x"}}}`
	for name, c := range map[string]struct {
		resources []string
		steps     map[string]any
		note      string
	}{
		"a workload is ready once it exists": {
			resources: []string{`{id: job, template: {apiVersion: batch/v1, kind: Job, metadata: {name: job}}}`, configMap("after", "${job.metadata.name}")},
			steps:     map[string]any{"job": "ready", "after": "ready"},
		},
		"so is a custom object, whose scope is a guess": {
			resources: []string{`{id: db, template: {apiVersion: db.example.com/v1, kind: Database, metadata: {name: db}}}`, configMap("after", "${db.status.host}")},
			steps:     map[string]any{"db": "ready", "after": "waiting"},
			note:      "taken to be namespaced: Database",
		},
		"an empty collection that is excluded skips its dependents": {
			resources: []string{configMap("many", "${x}", `includeWhen: ["${schema.spec.wanted}"]`, `forEach: [{x: "${schema.spec.none}"}]`), configMap("after", "${string(size(many))}")},
			steps:     map[string]any{"manyIncluded": "skipped", "many": "skipped", "after": "skipped"},
		},
		"an empty collection that is included is ready": {
			resources: []string{configMap("many", "${x + z}", `forEach: [{x: "${schema.spec.letters}"}, {z: "${schema.spec.none + []}"}]`), configMap("after", "${string(size(many))}")},
			steps:     map[string]any{"many": "ready", "after": "ready"},
		},
		"conditions are joined without changing their sense": {
			resources: []string{configMap("first", "x", `includeWhen: ["${true || true}", "${schema.spec.wanted}"]`)},
			steps:     map[string]any{"first": "skipped"},
		},
		"a missing external object holds its dependents, and skips none": {
			resources: []string{configMap("first", "x"), settings, configMap("after", "x", `includeWhen: ["${has(settings.data)}"]`), configMap("other", "${settings.?data.?x.orValue('')}")},
			steps:     map[string]any{"first": "ready", "settings": "unready", "after": "waiting", "other": "waiting"},
		},
		"cluster-scoped children and other namespaces are in reach": {
			resources: []string{
				`{id: space, template: {apiVersion: v1, kind: Namespace, metadata: {name: far}}}`,
				`{id: far, template: {apiVersion: v1, kind: Secret, metadata: {name: far, namespace: "${space.metadata.name}"}, stringData: {a: b}}}`,
				`{id: all, externalRef: {apiVersion: v1, kind: Service, metadata: {selector: {}}}}`,
			},
			steps: map[string]any{"space": "ready", "far": "ready", "all": "ready"},
		},
		"reserved ids get others": {
			resources: []string{configMap("steps", "${self.metadata.name}"), configMap("self", "${schema.spec.name}"), configMap("selfResource", "x")},
			steps:     map[string]any{"stepsResource": "ready", "selfResource2": "ready", "selfResource": "ready"},
			note:      "in.yaml:15:12: `self` is a reserved word, so the rule calls it `selfResource2`",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := importText(t, definition(c.resources...))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.steps, passingTest(t, result).Get("expect", "steps")); diff != "" {
				t.Errorf("%s\n%s", diff, result.Rule)
			}
			if !strings.Contains(result.Notes.Error(), c.note) {
				t.Errorf("the notes lack %q:\n%v", c.note, result.Notes)
			}
		})
	}
}

func TestWhatCannotBeCarriedOverIsRefusedAtItsPlace(t *testing.T) {
	value := func(text string) string { return definition(configMap("config", text)) }
	for _, c := range []struct{ input, place, want string }{
		{value(`${random.seededString(8, schema.metadata.uid)}`), "14:104", "random.seededString has no equivalent"},
		{value(`${base64.encode(hash.sha256("a"))}`), "14:104", "hash.sha256 has no equivalent"},
		{value(`${[omit()][0]}`), "14:104", "omit() can be carried over only"},
		{value(`${"a"}-${omit()}`), "14:104", "omit() can be carried over only"},
		{value(`${self.spec.name}`), "14:104", "no resource or iterator `self`"},
		{value(`${["a"].map(self, schema.spec.name)[0]}`), "14:104", "give that variable another name"},
		{value(`${schema.}`), "14:104", "is not CEL"},
		{value(`${schema.spec.name`), "14:104", "has no closing }"},
		{value(`${schema.spec.nmae}`), "14:", "would not be valid"},
		{definition(configMap("a", "${b.metadata.name}"), configMap("b", "${a.metadata.name}")), "14:7", "in a circle: a, b, a"},
		{definition(configMap("a", "x"), configMap("a", "x")), "15:7", "cannot be an id"},
		{definition(configMap("a", "x", "deletionPolicy: Orphan")), "14:15", "`deletionPolicy` is not known"},
		{definition(configMap("a", "x", "includeWhen: [yes]")), "14:29", "expected one expression"},
		{definition(configMap("a", "x"), configMap("b", "x", `readyWhen: ["${has(a.data)}"]`)), "15:26", "may read only its own resource"},
		{definition(`{id: a, template: {apiVersion: v1, kind: Secret, metadata: {}}}`), "14:25", "needs `metadata.name`"},
		{definition(`{id: a, externalRef: {apiVersion: v1, kind: Secret, metadata: {}}}`), "14:28", "either `metadata.name` or"},
		{strings.Replace(value("x"), "default=ann", "sorted=true", 1), "9:", "sorted"},
		{value("x") + "---\n" + value("x"), "16:1", "a second definition"},
		{"kind: Site\n", "", "found no ResourceGraphDefinition"},
		{"{{- if .Values.on }}\nkind: ResourceGraphDefinition\n", "", "a Helm template"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := importText(t, c.input)
			problems, _ := errors.AsType[source.Problems](err)
			for _, problem := range problems {
				if strings.HasPrefix(problem.Error(), "in.yaml:"+c.place) && strings.Contains(problem.Message, c.want) {
					return
				}
			}
			t.Errorf("got %v, want %q at %s", err, c.want, c.place)
		})
	}
}

func TestStepsAdoptOnlyIfAsked(t *testing.T) {
	file := source.File{Name: "in.yaml", Data: []byte(definition(configMap("config", "x")))}
	for adopt, note := range map[bool]string{false: "import with --adopt", true: "take `adopt` out"} {
		result, err := Import(t.Context(), file, Options{Actions: builtin.Actions(), Adopt: adopt})
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(result.Rule), "adopt: true") != adopt || !strings.Contains(result.Notes.Error(), note) {
			t.Errorf("with Adopt %v, got\n%s\n%v", adopt, result.Rule, result.Notes)
		}
	}
}

func TestDefinitionsAreReadAsKubectlSavesThem(t *testing.T) {
	const saved = `{"apiVersion": "kro.run/v1alpha1", "kind": "ResourceGraphDefinition",
  "metadata": {"name": "app", "managedFields": [{"fieldsV1": {"f:spec": {".": {}}}}]}, "status": {"state": "Active"},
  "spec": {"schema": {"apiVersion": "v1", "kind": "App"}, "resources": [{"id": "a", "template": {"apiVersion": "v1", "kind": "ConfigMap",
    "metadata": {"name": "a"}, "data": {"on": "${'no'}", "a": "${'1'}", "b": "yes", "c": "1:30", "d": "010", "e": "null", "f": " x\n", "g": ""}}}]}}`
	want := map[string]any{"on": "${'no'}", "a": "${'1'}", "b": "yes", "c": "1:30", "d": "010", "e": "null", "f": " x\n", "g": ""}
	for name, input := range map[string]string{"JSON": saved, "List": `{"apiVersion": "v1", "kind": "List", "items": [` + saved + `]}`} {
		t.Run(name, func(t *testing.T) {
			result, err := importText(t, input)
			if err != nil {
				t.Fatal(err)
			}
			passingTest(t, result)
			var problems source.Problems
			rule := object.Object(source.Parse(source.File{Data: result.Rule}, &problems)[0].JSON().(map[string]any))
			if diff := cmp.Diff(want, rule.Maps("spec", "steps")[0].Get("apply", "data")); diff != "" {
				t.Error(diff)
			}
			if !strings.Contains(string(result.Rule), "      apply:\n        apiVersion: v1\n") {
				t.Errorf("the rule is not block YAML:\n%s", result.Rule)
			}
		})
	}
	if _, err := importText(t, `{"kind": "List", "items": [`+saved+`,`+saved+`]}`); err == nil || !strings.Contains(err.Error(), "a second definition") {
		t.Errorf("a List of two gives %v", err)
	}
}

func TestTheStatusHasNoValueUntilWhatItReadsIsThere(t *testing.T) {
	const status = `    status: {done: "${many.all(m, has(m.data))}", value: "${one.?data.?value.orValue('none')}", either: "${true ? 'x' : string(size(many))}"}`
	loop := func(list string) string { return `forEach: [{x: "${schema.spec.` + list + `}"}]` }
	many := func(more ...string) string {
		return strings.Replace(configMap("many", "${first.metadata.name}", more...), "name: many", `name: "${x}"`, 1)
	}
	one := configMap("one", "${first.metadata.name}")
	for name, c := range map[string]struct {
		first, many string
		done, value any
	}{
		"waiting": {configMap("first", "x", `readyWhen: ["${false}"]`), many(loop("letters")), nil, nil},
		"skipped": {configMap("first", "x", `includeWhen: ["${schema.spec.wanted}"]`), many(loop("letters")), nil, nil},
		"empty":   {configMap("first", "x"), many(loop("none")), true, "first"},
		"made":    {configMap("first", "x"), many(loop("letters")), true, "first"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := importText(t, strings.Replace(definition(c.first, c.many, one), "  resources:", status+"\n  resources:", 1))
			if err != nil {
				t.Fatal(err)
			}
			if strings.Contains(result.Notes.Error(), "status.") {
				t.Errorf("a field of the status fails: %v", result.Notes)
			}
			got := object.Object(passingTest(t, result).Get("expect", "status").(map[string]any))
			if got["done"] != c.done || got["value"] != c.value || got["either"] != "x" || got["state"] == "ERROR" {
				t.Errorf("got %v\n%s\n%s", got, result.Rule, result.Test)
			}
		})
	}
}

func TestWhatWorksDifferentlyIsNoted(t *testing.T) {
	for want, input := range map[string]string{
		"filter(...)[0] fails":           definition(configMap("a", "${schema.spec.letters.filter(l, l == 'a')[0]}")),
		"lack the label kro.run/node-id": definition(`{id: a, template: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}], selector: {kro.run/node-id: pods}}}}`),
		"lack the label kro.run/owned":   definition(`{id: a, externalRef: {apiVersion: v1, kind: Pod, metadata: {selector: {matchExpressions: [{key: kro.run/owned, operator: Exists}]}}}}`),
	} {
		result, err := importText(t, input)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(result.Notes.Error(), want) {
			t.Errorf("the notes lack %q:\n%v", want, result.Notes)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(definition(configMap("a", `$${"${X}"} ${schema.spec.letters.map(l, {l: l}.merge({})).size()}`)))
	f.Add(definition(configMap("a", "${x}", `forEach: [{x: "${[]}"}, {z: "${[1]}"}]`, `readyWhen: ["${each.a[0] == 1}"]`)))
	f.Add(definition(`&r {id: a, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: a}}}`, `{<<: *r, id: b}`))
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := importText(t, text); err == nil {
			passingTest(t, result)
		}
	})
}
