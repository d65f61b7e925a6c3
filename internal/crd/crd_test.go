package crd_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

var ruleOptions = rule.Options{Actions: builtin.Actions().Syntax()}

// siteRule compiles a rule for Sites with these further keys, and returns it with its CRD.
func siteRule(t *testing.T, spec string) (*rule.Rule, object.Object) {
	t.Helper()
	text := "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: site}\nspec:\n  watch: {apiVersion: web.example.com/v1, kind: Site}" + spec
	set, err := rule.Load([]source.File{{Name: "r.yaml", Data: []byte(text)}}, ruleOptions)
	if err != nil {
		t.Fatal(err)
	}
	made, err := crd.For(set.Rules[0])
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules[0], made
}

func expectYAML(t *testing.T, what string, got any, want string) {
	t.Helper()
	var wanted any
	if err := yaml.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("%s:\n%s", what, diff)
	}
}

func TestTheStatusHasTheTypesOfItsExpressions(t *testing.T) {
	t.Parallel()
	const anything, anyObject = "{x-kubernetes-preserve-unknown-fields: true}", "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	for template, want := range map[string]string{
		`"${web.status.readyReplicas}"`:                       "{type: integer}",
		`"${self.spec.ratio}"`:                                "{type: number}",
		`"${outcome.ready ? self.metadata.generation : 0.5}"`: "{type: number}",
		`"${outcome.ready}"`:                                  "{type: boolean}",
		`"${now}"`:                                            "{type: string}",
		`"at ${params.size}"`:                                 "{type: string}",
		`"${string(db.status.host)}"`:                         "{type: string}",
		`"${self.metadata.labels}"`:                           "{type: object, additionalProperties: {type: string}}",
		`"${[1].map(i, {'i': i})}"`:                           "{type: array, items: {type: object, properties: {i: {type: integer}}}}",
		`{a: {b: 1}}`:                                         "{type: object, properties: {a: {type: object, properties: {b: {type: integer}}}}}",
		`"${outcome.ready ? {'a': 1} : {'b': 2}}"`:            "{type: object, properties: {a: {type: integer}, b: {type: integer}}}",
		`"${web.status}"`:                                     anyObject,
		`"${merge(db.status, {'a': 1})}"`:                     anyObject,
		`{a: 1, "${self.metadata.name}": x}`:                  anyObject,
		`"${db.status.host}"`:                                 anything,
		`"${params.size}"`:                                    anything,
		`"${outcome.ready ? 1 : dyn('none')}"`:                anything,
		`"${self.?status.?a.orValue(0)}"`:                     anything,
	} {
		r, made := siteRule(t, `
  schema: {spec: {ratio: float}}
  params: {size: 1}
  steps:
    - {id: web, get: {apiVersion: apps/v1, kind: Deployment, name: web}}
    - {id: db, get: {apiVersion: db.example.com/v1, kind: Database, name: db}}
  status: {a: `+template+"}")
		expectYAML(t, template, made.Maps("spec", "versions")[0].Get("schema", "openAPIV3Schema", "properties", "status", "properties", "a"), want)
		catalog, err := schema.NewCatalog([]source.Document{{Object: made}})
		if err != nil {
			t.Fatal(err)
		}
		if findings := lint.Check(r, catalog); findings.Count(lint.Error) > 0 {
			t.Errorf("%s does not fit its own CRD: %v", template, findings)
		}
	}
}

func TestARuleObjectMakesTheSameCRDAsItsFile(t *testing.T) {
	t.Parallel()
	r, made := siteRule(t, `
  schema:
    spec: {z: string | required=true, size: integer | required=true}
    scope: Cluster
    plural: sitez
    categories: [web]
    columns: {Zone: .spec.z, Size: .spec.size, AGE: .metadata.creationTimestamp, Ready: .status.up}
  status: {up: true}`)
	asObject, err := ruleobject.Load(ruleobject.Of(r), ruleOptions)
	if err != nil {
		t.Fatal(err)
	}
	again, err := crd.For(asObject)
	if diff := cmp.Diff(made, again); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if made.Name() != "sitez.web.example.com" || made.Text("spec", "scope") != "Cluster" || crd.MadeBy(made) != "site" {
		t.Errorf("the CRD is %v", made)
	}
	expectYAML(t, "columns", made.Maps("spec", "versions")[0].Get("additionalPrinterColumns"), `[
		{name: Ready, type: boolean, jsonPath: .status.up}, {name: Size, type: integer, jsonPath: .spec.size},
		{name: Zone, type: string, jsonPath: .spec.z}, {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}]`)
}

func TestARuleWithASchemaKeepsAReadyCondition(t *testing.T) {
	t.Parallel()
	for spec, want := range map[string]string{
		"\n  schema: {}": "Ready",
		"\n  schema: {}\n  conditions: [{type: Up}]":                "Up Ready",
		"\n  schema: {}\n  conditions: [{type: Ready}, {type: Up}]": "Ready Up",
		"\n  schema: {}\n  status: {conditions: []}":                "",
		"\n  status: {a: 1}":                                        "",
	} {
		r, _ := siteRule(t, spec)
		var types []string
		for _, condition := range r.Conditions {
			types = append(types, condition.Type)
		}
		if got := strings.Join(types, " "); got != want {
			t.Errorf("%s\nhas the conditions %q, want %q", spec, got, want)
		}
	}
}
