package expr

import (
	"errors"

	"yamtam.io/kindred/internal/source"
)

// PartialJSON is JSON for a caller that leaves out each field that reads something absent. If the template is
// nothing but a call of a library, it does that for the fields of the library's template, and returns what they lacked.
func (t *Template) PartialJSON(vars Vars) (json any, missing []*MissingError, err error) {
	if t == nil || len(t.parts) != 1 {
		json, err = t.JSON(vars)
		return json, nil, err
	}
	r := newRun(vars)
	r.missing = &missing
	json, err = r.result(t)
	return json, missing, err
}

// partial is value, without the fields that read something absent. A map with no field left is absent too.
func (r *run) partial(t *Template, missing *[]*MissingError) (Value, error) {
	if len(t.parts) == 1 {
		r.missing = missing
		defer func() { r.missing = nil }()
	}
	if t.node.Kind != source.Map || t.isConstant || t.computedKeys {
		return r.value(t)
	}
	v, err := r.mapValue(t, func(field *Template) (Value, error) {
		v, err := r.partial(field, missing)
		if lacked, ok := errors.AsType[*MissingError](err); ok {
			*missing = append(*missing, lacked)
			return nil, nil
		}
		return v, err
	})
	if err != nil || length(v) == 0 {
		return nil, err
	}
	return v, nil
}
