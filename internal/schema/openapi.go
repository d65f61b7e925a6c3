package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"yamtam.io/kindred/internal/object"
)

// FromOpenAPI returns the schemas of the custom kinds in a server's document for
// one group and version, /openapi/v3/apis/<group>/<version>, by kind. They keep
// no description and no reference to doc.
func FromOpenAPI(doc []byte) (map[string]*Schema, error) {
	var parsed struct {
		OpenAPI    string `json:"openapi"`
		Components struct {
			Schemas map[string]json.RawMessage `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(doc, &parsed); err != nil {
		return nil, fmt.Errorf("invalid OpenAPI document: %w", err)
	}
	if !strings.HasPrefix(parsed.OpenAPI, "3.") {
		return nil, errors.New("not an OpenAPI v3 document")
	}
	schemas := map[string]*Schema{}
	for name, raw := range parsed.Components.Schemas {
		var root object.Object
		if err := kjson.Unmarshal(raw, (*map[string]any)(&root)); err != nil {
			return nil, fmt.Errorf("invalid OpenAPI schema %s: %w", name, err)
		}
		kinds := root.Maps("x-kubernetes-group-version-kind")
		if len(kinds) != 1 || IsBuiltinGroup(kinds[0].Text("group")) || strings.HasSuffix(reference(root.Map("properties", "metadata")), ".ListMeta") {
			continue
		}
		simplify(root)
		data, err := json.Marshal(root)
		if err != nil {
			return nil, fmt.Errorf("invalid OpenAPI schema %s: %w", name, err)
		}
		schemas[kinds[0].Text("kind")] = newSchema(data, serving{})
	}
	return schemas, nil
}

// reference returns the name of the schema that s stands for, or "".
func reference(s object.Object) string {
	if all := s.Maps("allOf"); len(all) == 1 && s["$ref"] == nil {
		s = all[0]
	}
	return s.Text("$ref")
}

// simplify turns a published schema back into one that a CRD could hold. For a
// CRD, only metadata is a reference; any other belongs to an aggregated API,
// whose pruning and defaults its schema does not tell, so it may hold anything.
func simplify(s object.Object) {
	if ref := reference(s); ref != "" {
		clear(s)
		if strings.HasSuffix(ref, ".ObjectMeta") {
			s["type"] = "object"
		} else {
			s["x-kubernetes-preserve-unknown-fields"] = true
		}
		return
	}
	delete(s, "description")
	delete(s, "example")
	delete(s, "externalDocs")
	properties := s.Map("properties")
	for name := range properties {
		simplify(properties.Map(name))
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if below := s.Map(key); below != nil {
			simplify(below)
		}
	}
}
