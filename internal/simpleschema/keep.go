package simpleschema

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// KeepAll changes a schema so that the API server prunes nothing from what it describes. Objects keep the
// fields that they do not list, and a null stays wherever a field is not required and has no default.
func KeepAll(s *apiextensionsv1.JSONSchemaProps) {
	switch {
	case s == nil:
	case s.Items != nil:
		KeepAll(s.Items.Schema)
	case s.AdditionalProperties != nil:
		KeepAll(s.AdditionalProperties.Schema)
		s.AdditionalProperties.Schema.Nullable = s.AdditionalProperties.Schema.Default == nil
	case s.Type == "object":
		s.XPreserveUnknownFields = new(true)
		for name, field := range s.Properties {
			KeepAll(&field)
			field.Nullable = field.Default == nil && !slices.Contains(s.Required, name)
			s.Properties[name] = field
		}
	}
}
