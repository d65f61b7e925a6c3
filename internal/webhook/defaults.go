package webhook

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// addition is one operation of a JSON patch.
type addition struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// defaults returns the patch that fills the parent in. A default that reads
// something absent is left out, with a warning: the schema has not been enforced
// yet, and will name a required field better. A generated name is not there yet either.
func (w *write) defaults() (patch []addition, warnings []string, err error) {
	values, err := fields(w.rule.Admission.Defaults, map[string]any(w.parent), func(t *expr.Template) (any, error) {
		value, lacked, err := t.PartialJSON(w.vars)
		if missing, ok := errors.AsType[*expr.MissingError](err); ok {
			lacked = append(lacked, missing)
			err = nil
		}
		for _, missing := range lacked {
			warnings = append(warnings, w.redactor.Scrub("a default is left out, as "+missing.Field+" is not set"))
		}
		return value, err
	})
	if err != nil {
		return nil, nil, err
	}
	return additions("", map[string]any(w.parent), values), slices.Compact(warnings), nil
}

// fields renders a template field by field, passing over what is settled by a
// value in have. A map all of whose fields are left out is left out too.
func fields(t *expr.Template, have any, render func(*expr.Template) (any, error)) (any, error) {
	existing, isMap := have.(map[string]any)
	if have != nil && !isMap {
		return nil, nil
	}
	keys, _ := t.Keys()
	if len(keys) == 0 {
		return render(t)
	}
	values := map[string]any{}
	for _, key := range keys {
		value, err := fields(t.Field(key), existing[key], render)
		if err != nil {
			return nil, err
		}
		if value != nil {
			values[key] = value
		}
	}
	if len(values) == 0 {
		return nil, nil
	}
	return values, nil
}

func additions(pointer string, have, values any) (patch []addition) {
	if have == nil && values != nil {
		return []addition{{Op: "add", Path: pointer, Value: object.CloneValue(values)}}
	}
	existing, isMap := have.(map[string]any)
	if !isMap {
		return nil
	}
	wanted, _ := values.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		escaped := strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
		patch = append(patch, additions(pointer+"/"+escaped, existing[key], wanted[key])...)
	}
	return patch
}
