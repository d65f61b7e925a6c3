// Package scaffold makes the files that a rule's author starts from: a rule, a
// sample and a test for a CRD or a new kind, and the JSON Schema for editors. It writes nothing itself.
package scaffold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// Request says what to start from.
type Request struct {
	CRD source.Document
	// CRDPath is where the test finds the CRD, from its own folder.
	CRDPath string
	// Sample is made up from the schema if it is nil.
	Sample object.Object
}

// plan is what the files are written from.
type plan struct {
	object.Kind
	RuleVersion, Name, Parent, CRDPath string
	Data                               []dataEntry
	Generation, Conditions             bool
}

// dataEntry is one key of the starting rule's ConfigMap.
type dataEntry struct{ Key, Expression, Value string }

// Files returns rule.yaml, sample.yaml and test.yaml.
func Files(request Request) ([]source.File, error) {
	catalog, err := schema.NewCatalog([]source.Document{request.CRD})
	if err != nil {
		return nil, err
	}
	kind, err := kindOf(catalog, request.CRD.Object, request.Sample)
	if err != nil {
		return nil, err
	}
	s := catalog.Schema(kind.GroupVersionKind)
	sample, admitted, err := validSample(kind, s, request.Sample)
	if err != nil {
		return nil, err
	}
	status := s.Type().Field("status")
	p := plan{
		Kind: kind, RuleVersion: rule.APIVersion, Name: strings.ToLower(kind.Kind), Parent: sample.Name(), CRDPath: request.CRDPath,
		Data:       dataOf(s.Type(), admitted),
		Generation: hasShape(status.Field("observedGeneration"), schema.Integer),
		Conditions: hasConditions(status.Field("conditions")),
	}
	text, err := source.Marshal(map[string]any(sample))
	if err != nil {
		return nil, err
	}
	result := Result{Rule: p.ruleFile(), Sample: text, Test: p.testFile()}
	return result.Files(), nil
}

// kindOf picks the sample's version, or else the stored one, or else any that is served.
func kindOf(catalog *schema.Catalog, crd, sample object.Object) (object.Kind, error) {
	kinds := slices.DeleteFunc(catalog.Named(crd.Text("spec", "names", "kind")), func(kind object.Kind) bool {
		return kind.Group != crd.Text("spec", "group") || (sample != nil && kind.GroupVersionKind != sample.GVK())
	})
	if len(kinds) == 0 && sample != nil {
		return object.Kind{}, fmt.Errorf("the sample is a %s of %s, which %s does not serve", sample.Text("kind"), sample.Text("apiVersion"), crd.Name())
	}
	if len(kinds) == 0 {
		return object.Kind{}, fmt.Errorf("%s serves no version", crd.Name())
	}
	for _, version := range crd.Maps("spec", "versions") {
		for _, kind := range kinds {
			if version["storage"] == true && kind.Version == version.Text("name") {
				return kind, nil
			}
		}
	}
	return kinds[0], nil
}

// validSample returns a sample, and what the server would make of it.
func validSample(kind object.Kind, s *schema.Schema, given object.Object) (sample, admitted object.Object, err error) {
	candidates := []object.Object{given}
	if given == nil {
		candidates = []object.Object{sampleOf(kind, s.Type(), true), sampleOf(kind, s.Type(), false)}
	}
	for _, sample = range candidates {
		admitted = sample.Clone()
		if _, err = s.Admit(admitted); err == nil {
			return sample, admitted, nil
		}
	}
	if given != nil {
		return nil, nil, fmt.Errorf("the sample is not valid: %w", err)
	}
	return nil, nil, fmt.Errorf("cannot generate a sample %s that the CRD accepts (%w): write one, and give it with -f", kind.Kind, err)
}

func hasShape(t *schema.Type, shape schema.Shape) bool {
	return t != nil && (t.Shape == shape || t.Shape == schema.Any)
}

func hasConditions(t *schema.Type) bool {
	if !hasShape(t, schema.List) || t.Shape == schema.Any {
		return hasShape(t, schema.List)
	}
	name := t.Element.Field("type")
	return hasShape(name, schema.String) && hasShape(t.Element.Field("status"), schema.String) &&
		(len(name.Enum) == 0 || slices.Contains(name.Enum, any("Ready")))
}

// dataOf picks a few fields of the sample's spec, to show how they are read.
func dataOf(t *schema.Type, sample object.Object) []dataEntry {
	const most = 4
	data := []dataEntry{{"parent", "self.metadata.name", sample.Name()}}
	spec := sample.Map("spec")
	for _, name := range slices.Sorted(maps.Keys(spec)) {
		field := t.Field("spec").Field(name)
		if len(data) == most || field == nil || name == "parent" || !expr.IsIdentifier(name) || expr.IsReserved(name) {
			continue
		}
		always := slices.Contains(t.Required, "spec") && !field.Nullable && (field.Default != nil || slices.Contains(t.Field("spec").Required, name))
		path := "self.?spec.?" + name
		if always {
			path = "self.spec." + name
		} else if slices.Contains(t.Required, "spec") {
			path = "self.spec.?" + name
		}
		switch value := spec[name].(type) {
		case string:
			data = append(data, dataEntry{name, path, value})
		case int64, bool:
			if always && field.Shape != schema.Number {
				data = append(data, dataEntry{name, "string(" + path + ")", fmt.Sprint(value)})
			}
		}
	}
	return data
}
