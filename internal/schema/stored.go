package schema

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"yamtam.io/kindred/internal/object"
)

// Misfit is a field of a stored object that a schema would drop or refuse.
type Misfit struct {
	Field string
	// Reason is empty if the field would be dropped.
	Reason string
}

// Misfits returns, sorted, what would become of a stored object under this schema. The status counts like any other field.
func (s *Schema) Misfits(stored object.Object) ([]Misfit, error) {
	shared, err := s.validator()
	if err != nil {
		return nil, err
	}
	v := *shared
	v.inlineStatus = true
	o := stored.Clone()
	unknown, err := prune(o, v.root, true)
	if err != nil {
		return nil, err
	}
	defaulting.Default(map[string]any(o), v.root)
	var misfits []Misfit
	for _, path := range append(unknown, lostNulls(stored["spec"], o["spec"], field.NewPath("spec"))...) {
		misfits = append(misfits, Misfit{Field: path})
	}
	for _, err := range v.errorsOf(o) {
		reason := strings.TrimPrefix(err.Detail, err.Field+" in body ")
		if err.Type == field.ErrorTypeRequired && reason == "" {
			reason = "it is required"
		}
		misfits = append(misfits, Misfit{Field: strings.TrimPrefix(err.Field, "<nil>"), Reason: cmp.Or(reason, err.Type.String())})
	}
	slices.SortFunc(misfits, func(a, b Misfit) int { return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Reason, b.Reason)) })
	return slices.Compact(misfits), nil
}

// lostNulls returns the fields whose null has been dropped or replaced by a default. A chart, for one, tells null from absent.
func lostNulls(stored, read any, path *field.Path) (lost []string) {
	switch stored := stored.(type) {
	case map[string]any:
		fields, isKept := read.(map[string]any)
		if !isKept {
			return nil
		}
		for name, value := range stored {
			now, isThere := fields[name]
			if value == nil && (!isThere || now != nil) {
				lost = append(lost, path.Child(name).String())
			}
			lost = append(lost, lostNulls(value, now, path.Child(name))...)
		}
	case []any:
		items, _ := read.([]any)
		for i := range min(len(stored), len(items)) {
			lost = append(lost, lostNulls(stored[i], items[i], path.Index(i))...)
		}
	}
	return lost
}
