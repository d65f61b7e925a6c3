package scaffold

import (
	"bytes"
	"encoding/json"

	"yamtam.io/kindred/internal/rule"
)

// jsonSchema is the part of JSON Schema, draft 7, that editors need of a rules file.
type jsonSchema struct {
	Dialect      string                 `json:"$schema,omitempty"`
	Title        string                 `json:"title,omitempty"`
	Description  string                 `json:"description,omitempty"`
	Type         []string               `json:"type,omitempty"`
	Const        string                 `json:"const,omitempty"`
	Enum         []string               `json:"enum,omitempty"`
	Pattern      string                 `json:"pattern,omitempty"`
	MinLength    int                    `json:"minLength,omitempty"`
	Minimum      *int                   `json:"minimum,omitempty"`
	Required     []string               `json:"required,omitempty"`
	Properties   map[string]*jsonSchema `json:"properties,omitempty"`
	Others       json.RawMessage        `json:"additionalProperties,omitempty"`
	Dependencies map[string]*jsonSchema `json:"dependencies,omitempty"`
	Items        *jsonSchema            `json:"items,omitempty"`
	OneOf        []*jsonSchema          `json:"oneOf,omitempty"`
	AnyOf        []*jsonSchema          `json:"anyOf,omitempty"`
	If           *jsonSchema            `json:"if,omitempty"`
	Then         *jsonSchema            `json:"then,omitempty"`
	Else         *jsonSchema            `json:"else,omitempty"`
}

const (
	expressionPattern = `\$\{`
	durationPattern   = `^\+?(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$`
)

// JSONSchema returns the schema of one document of a rules file, from the shapes that the parser checks.
func JSONSchema(actions []rule.Syntax) ([]byte, error) {
	document := schemaOf(rule.Grammar(actions))
	document.Properties["apiVersion"].Const = rule.APIVersion
	document.Properties["kind"].Enum = []string{rule.Kind, rule.NamespacedKind}
	spec := document.Properties["spec"]
	spec.Properties["watch"].OneOf = []*jsonSchema{{Required: []string{"resource"}}, {Required: []string{"kind"}}}
	for _, steps := range []*jsonSchema{spec.Properties["steps"], spec.Properties["finalizer"].Properties["steps"]} {
		step := steps.Items
		step.Dependencies = map[string]*jsonSchema{"as": {Required: []string{"forEach"}}}
		for _, action := range actions {
			hasAction := &jsonSchema{Required: []string{action.Key.Name}}
			step.OneOf = append(step.OneOf, hasAction)
			for _, option := range action.Options {
				if step.Dependencies[option.Name] == nil {
					step.Dependencies[option.Name] = &jsonSchema{}
				}
				owners := step.Dependencies[option.Name]
				owners.AnyOf = append(owners.AnyOf, hasAction)
			}
		}
	}
	library := schemaOf(rule.LibraryGrammar())
	library.Properties["apiVersion"].Const = rule.APIVersion
	return encode(&jsonSchema{
		Dialect: "http://json-schema.org/draft-07/schema#",
		Title:   "kindred rule",
		// A CRD may stand among the rules.
		If:   hasKind("CustomResourceDefinition"),
		Else: &jsonSchema{If: hasKind(rule.LibraryKind), Then: library, Else: document},
	})
}

func hasKind(kind string) *jsonSchema {
	return &jsonSchema{Required: []string{"kind"}, Properties: map[string]*jsonSchema{"kind": {Const: kind}}}
}

func encode(s *jsonSchema) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(s)
	return out.Bytes(), err
}

func schemaOf(shape rule.Shape) *jsonSchema {
	s := &jsonSchema{}
	switch shape.Type {
	case rule.Any:
	case rule.Word:
		s.Type = []string{"string"}
		s.MinLength = 1
	case rule.Text:
		s.Type = []string{"string", "number", "boolean"}
	case rule.Bool:
		s.Type = []string{"boolean"}
	case rule.Count:
		s.Type = []string{"integer"}
		s.Minimum = new(0)
	case rule.Duration:
		s.Type = []string{"string"}
		s.Pattern = durationPattern
	case rule.Test:
		s.Type = []string{"boolean", "string"}
		s.Pattern = expressionPattern
	case rule.List:
		s.Type = []string{"array", "null"}
		s.Items = schemaOf(*shape.Elem)
	case rule.Dict:
		s.Type = []string{"object", "null"}
		if shape.Elem.Type != rule.Any {
			// Strings, numbers and maps of them always encode.
			s.Others, _ = encode(schemaOf(*shape.Elem))
		}
	case rule.Record:
		s.Type = []string{"object"}
		s.Properties = map[string]*jsonSchema{}
		s.Others = json.RawMessage("false")
		for _, key := range shape.Keys {
			s.Properties[key.Name] = schemaOf(key.Shape)
			s.Properties[key.Name].Description = key.Doc
			if key.Required {
				s.Required = append(s.Required, key.Name)
			}
		}
		if len(s.Required) == 0 {
			s.Type = append(s.Type, "null")
		}
	}
	if shape.Word != "" {
		s.Type = append(s.Type, "string")
		s.Pattern = "^" + shape.Word + "$"
	}
	if shape.Computed {
		s.Type = append(s.Type, "string")
		s.Pattern = expressionPattern
	}
	return s
}
