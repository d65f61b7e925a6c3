package crd

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"yamtam.io/kindred/internal/schema"
)

type props = apiextensionsv1.JSONSchemaProps

// statusSchema describes a status with these fields and conditions. It sets no limits, as one refused field would cost the whole status.
func statusSchema(written *schema.Type) props {
	status := propsOf(written)
	condition := &props{Type: "object", Required: []string{"type"}, Properties: map[string]props{
		"type": {Type: "string"}, "status": {Type: "string"}, "reason": {Type: "string"}, "message": {Type: "string"},
		"lastTransitionTime": {Type: "string"}, "observedGeneration": {Type: "integer"},
	}}
	conditions := props{Type: "array", XListType: new("map"), XListMapKeys: []string{"type"}, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: condition}}
	switch own := written.Fields["conditions"]; {
	case own != nil && own.Shape != schema.List:
		conditions = propsOf(&schema.Type{Shape: schema.Any})
	case own != nil || written.PreserveUnknown:
		// Conditions that the template gives may have any fields, and no type.
		conditions = propsOf(&schema.Type{Shape: schema.List, Element: &schema.Type{Shape: schema.Any}})
	}
	status.Properties["conditions"] = conditions
	return status
}

func propsOf(t *schema.Type) props {
	switch t.Shape {
	case schema.Any:
		return props{XPreserveUnknownFields: new(true)}
	case schema.List:
		item := propsOf(t.Element)
		// A list that is copied from unchecked data may hold null, which the server would refuse.
		item.Nullable = t.Element.Shape == schema.Any
		return props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
	case schema.Map:
		return props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(propsOf(t.Element))}}
	case schema.Object:
		object := props{Type: "object", Properties: map[string]props{}}
		for name, field := range t.Fields {
			object.Properties[name] = propsOf(field)
		}
		if t.PreserveUnknown {
			object.XPreserveUnknownFields = new(true)
		}
		return object
	default:
		return props{Type: string(t.Shape)}
	}
}
