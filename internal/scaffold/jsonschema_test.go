package scaffold_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// judge returns what an editor would say of a file.
func judge(t *testing.T) func(source.File) error {
	compiler := jsonschema.NewCompiler()
	data := must(scaffold.JSONSchema(builtin.Actions().Syntax()))
	if err := compiler.AddResource("rule.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(data)))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("rule.json"))
	return func(file source.File) error {
		var ps source.Problems
		for _, doc := range source.Parse(file, &ps) {
			if err := schema.Validate(doc.JSON()); err != nil {
				return err
			}
		}
		return ps.Err()
	}
}

func TestTheSchemaAcceptsTheShippedRulesAndTheyNameIt(t *testing.T) {
	t.Parallel()
	validate := judge(t)
	for _, file := range must(source.Read([]string{"../../rules", "../../examples/application/webhooks/rule.yaml", "../../examples/cat/crd.yaml"}, nil, source.RulesLimit)) {
		if err := validate(file); err != nil {
			t.Errorf("%s: %v", file.Name, err)
		}
		path := must(filepath.Rel(filepath.Dir(file.Name), "../../docs/rule.schema.json"))
		if want := "# yaml-language-server: $schema=" + path; filepath.Base(file.Name) != "crd.yaml" && file.Line(1) != want {
			t.Errorf("%s does not start with %q", file.Name, want)
		}
	}
}

func TestTheSchemaAgreesWithTheParserOnLibraries(t *testing.T) {
	t.Parallel()
	validate := judge(t)
	for spec, valid := range map[string]bool{
		"templates: {a: {value: 1}, b: {args: [x], value: {k: ['${x}']}}}": true,
		"templates: {a: {args: [], value: false}}":                         true,
		"templates: {}": true,

		"":                                      false,
		"templates: [a]":                        false,
		"templates: {a: 1}":                     false,
		"templates: {a: {args: [x]}}":           false,
		"templates: {a: {args: x, value: 1}}":   false,
		"templates: {a: {args: [1], value: 1}}": false,
		"templates: {a: {arg: [x], value: 1}}":  false,
		"templates: {}, steps: []":              false,
	} {
		file := source.File{Name: "f", Data: []byte("{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {" + spec + "}}")}
		_, parserErr := rule.LoadLibrary(file)
		if schemaErr := validate(file); (schemaErr == nil) != valid || (parserErr == nil) != valid {
			t.Errorf("%s\nthe schema says %v\nthe parser says %v", spec, schemaErr, parserErr)
		}
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	t.Parallel()
	validate := judge(t)
	const watch, apply = "watch: {apiVersion: v1, kind: Pod}, ", "apply: {apiVersion: v1, kind: Secret}"
	for spec, valid := range map[string]bool{
		watch + "steps: null":                                        true,
		watch + "steps: [{id: a, when: false, value: 1}]":            true,
		watch + "steps: [{id: a, forEach: '${[1]}', value: 1}]":      true,
		watch + "steps: [{id: a, keep: true, " + apply + "}]":        true,
		watch + "finalizer: {timeout: 1m30s}, retries: 0":            true,
		watch + "endpoints: {a: {url: 'http://a.invalid', rate: 5}}": true,

		"watch: {apiVersion: v1}":                             false,
		"steps: []":                                           false,
		watch + "step: []":                                    false,
		watch + "steps: [{id: a}]":                            false,
		watch + "steps: [{value: 1}]":                         false,
		watch + "steps: [{id: a, value: 1, " + apply + "}]":   false,
		watch + "steps: [{id: a, keep: true, value: 1}]":      false,
		watch + "steps: [{id: a, as: b, value: 1}]":           false,
		watch + "steps: [{id: a, when: has(self), value: 1}]": false,
		watch + "steps: [{id: a, forEach: self, value: 1}]":   false,
		watch + "finalizer: {timeout: soon}":                  false,
		watch + "finalizer: {steps: [{id: a}]}":               false,
		watch + "retries: -1":                                 false,
		watch + "endpoints: {a: {uri: x}}":                    false,
	} {
		file := source.File{Name: "f", Data: []byte("{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: r}, spec: {" + spec + "}}")}
		_, parserErr := rule.Load([]source.File{file}, rule.Options{Actions: builtin.Actions().Syntax()})
		if schemaErr := validate(file); (schemaErr == nil) != valid || (parserErr == nil) != valid {
			t.Errorf("%s\nthe schema says %v\nthe parser says %v", spec, schemaErr, parserErr)
		}
	}
}
