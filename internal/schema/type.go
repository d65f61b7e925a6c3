package schema

import (
	"maps"
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// Shape is the JSON type of a value.
type Shape string

// The shapes of a Type.
const (
	Object  Shape = "object" // named Fields
	Map     Shape = "map"    // any keys, each holding an Element
	List    Shape = "list"
	String  Shape = "string" // also date-times and bytes: see Type.Format
	Integer Shape = "integer"
	Number  Shape = "number"
	Boolean Shape = "boolean"
	// IntOrString is also what a CRD calls a quantity.
	IntOrString Shape = "int-or-string"
	// Quantity accepts a string or any number, and is read back as a string.
	Quantity Shape = "quantity"
	Any      Shape = "any"
)

// Type describes the values that a field may hold. Types are shared and must
// not be changed. A built-in type may contain itself, as a CRD's schema does: a
// walk that no value guides must remember the pointers that it has seen.
type Type struct {
	Shape Shape
	// Name is that of a built-in Object, such as "PodSpec".
	Name   string
	Fields map[string]*Type
	// Required is sorted. For built-in types it is what the API declares, and
	// the server defaults or does without some of these.
	Required []string
	// Element is the type of a List's items or a Map's values.
	Element *Type
	// PreserveUnknown lets an Object hold any other field besides its Fields.
	PreserveUnknown bool
	// Format refines a scalar: date-time, byte, int32 and so on.
	Format string
	// Enum lists the allowed values, if not all are.
	Enum []any
	// OpenEnum is set for a built-in Enum: the server also takes "" for the
	// default, and a later release may take more.
	OpenEnum bool

	// The rest is known only for custom kinds, and Description only from a CRD.
	Description string
	Nullable    bool
	Default     any
	Pattern     string
	Bounds
}

// Bounds limits a value. Nil is no limit.
type Bounds struct {
	Minimum, Maximum, MultipleOf       *float64
	ExclusiveMinimum, ExclusiveMaximum bool
	// MinLength and MaxLength count characters, items or keys.
	MinLength, MaxLength *int64
}

// Field returns the type found under a key: one of Fields, the Element, or Any
// where unknown fields are kept. It returns nil if there can be no such key, or
// if t is nil.
func (t *Type) Field(key string) *Type {
	switch {
	case t == nil:
		return nil
	case t.Fields[key] != nil:
		return t.Fields[key]
	case t.Element != nil:
		return t.Element
	case t.PreserveUnknown || t.Shape == Any:
		return &Type{Shape: Any}
	}
	return nil
}

// FieldNames returns the keys of Fields, sorted.
func (t *Type) FieldNames() []string {
	if t == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(t.Fields))
}

func typeOf(s *structural.Structural) *Type {
	if s == nil {
		return &Type{Shape: Any}
	}
	t := &Type{Shape: Shape(s.Type), Description: s.Description, Nullable: s.Nullable, Default: s.Default.Object}
	switch {
	case s.XIntOrString:
		t.Shape = IntOrString
	case s.Type == "array":
		t.Shape, t.Element = List, typeOf(s.Items)
	case len(s.Properties) == 0 && s.AdditionalProperties != nil && s.AdditionalProperties.Bool:
		t.Shape, t.Element = Map, typeOf(s.AdditionalProperties.Structural)
	case s.Type == "object" || len(s.Properties) > 0 || s.XEmbeddedResource:
		t.setFields(s)
	case s.Type == "":
		t.Shape = Any
	}
	if v := s.ValueValidation; v != nil {
		t.setConstraints(v)
	}
	return t
}

func (t *Type) setFields(s *structural.Structural) {
	t.Shape, t.Fields = Object, make(map[string]*Type, len(s.Properties))
	t.PreserveUnknown = s.XPreserveUnknownFields || s.AdditionalProperties != nil && s.AdditionalProperties.Bool
	for name, property := range s.Properties {
		t.Fields[name] = typeOf(&property)
	}
	if s.XEmbeddedResource {
		t.Fields["apiVersion"], t.Fields["kind"], t.Fields["metadata"] = &Type{Shape: String}, &Type{Shape: String}, objectMeta()
	}
}

func (t *Type) setConstraints(v *structural.ValueValidation) {
	t.Format, t.Pattern, t.Required = v.Format, v.Pattern, slices.Sorted(slices.Values(v.Required))
	for _, value := range v.Enum {
		t.Enum = append(t.Enum, value.Object)
	}
	t.Bounds = Bounds{
		Minimum: v.Minimum, Maximum: v.Maximum, MultipleOf: v.MultipleOf,
		ExclusiveMinimum: v.ExclusiveMinimum, ExclusiveMaximum: v.ExclusiveMaximum,
		MinLength: v.MinLength, MaxLength: v.MaxLength,
	}
	switch t.Shape {
	case List:
		t.MinLength, t.MaxLength = v.MinItems, v.MaxItems
	case Object, Map:
		t.MinLength, t.MaxLength = v.MinProperties, v.MaxProperties
	}
}
