package kro

import (
	"regexp"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/schema"
)

// sampleOf returns a parent with every field that has no default, as kro's expressions mostly take optional fields for granted.
func sampleOf(r *rule.Rule, t *schema.Type, wanted []wantedField) object.Object {
	sample := object.Object{
		"apiVersion": r.Watch.GroupVersion.String(), "kind": r.Watch.Kind,
		"metadata": map[string]any{"name": "example"},
		"spec":     filled("spec", t.Field("spec")),
	}
	for _, field := range wanted {
		if field.root != rule.VarSelf || len(field.path) < 2 || field.path[1].isIndex {
			continue
		}
		// Only the expressions tell what a map or an object without a schema should hold.
		isLabel := field.path[0].key == "metadata" && slices.Contains([]string{"labels", "annotations"}, field.path[1].key)
		if isLabel || (field.path[0].key == "spec" && isOpen(t, field.path)) {
			field.addTo(sample, t)
		}
	}
	return sample
}

// isOpen reports whether a path leads through keys that the schema does not name, and through no default.
func isOpen(t *schema.Type, path []pathStep) bool {
	for i, step := range path {
		if t == nil || (i > 1 && t.Default != nil) {
			return false
		}
		if !step.isIndex && t.Fields[step.key] == nil {
			return t.Field(step.key) != nil
		}
		t = step.typeIn(t)
	}
	return false
}

func filled(name string, t *schema.Type) any {
	switch {
	case t == nil:
		return map[string]any{}
	case t.Shape == schema.Object:
		fields := map[string]any{}
		for name, field := range t.Fields {
			hasDefault := field.Default != nil && (field.Shape != schema.Object || !object.IsEmpty(field.Default))
			if hasDefault {
				continue
			}
			if value := filled(name, field); field.Default == nil || !object.IsEmpty(value) {
				fields[name] = value
			}
		}
		return fields
	case t.Shape == schema.List && t.MinLength == nil && t.MaxLength == nil:
		return []any{filled(name, t.Element)}
	case t.Shape == schema.Boolean:
		return true
	case t.Shape == schema.String && t.Pattern+t.Format == "" && t.Enum == nil && t.MinLength == nil && t.MaxLength == nil:
		return textFor(name)
	}
	return scaffold.Value(t)
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// textFor makes up a text that suits a field's name, and differs from that of other fields.
func textFor(field string) string {
	name := notInNames.ReplaceAllString(strings.ToLower(field), "")
	switch {
	case strings.Contains(name, "cidr"):
		return "10.0.0.0/16"
	case strings.Contains(name, "dns"), strings.Contains(name, "domain"), strings.Contains(name, "host"):
		return name + ".example.com"
	case name == "":
		return "example"
	}
	return "example-" + name
}
