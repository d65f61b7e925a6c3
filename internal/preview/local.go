package preview

import (
	"encoding/base64"
	"maps"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// applyLocally works out an apply that the server cannot be asked about. A nil
// stored makes it a creation. Only a custom kind is defaulted and validated.
func (w *world) applyLocally(kind object.Kind, stored, desired object.Object) (object.Object, error) {
	manager := w.owner.Manager()
	o := applyOver(stored, desired, manager)
	if object.IsSecret(kind.GroupKind()) && o["type"] == nil {
		o["type"] = "Opaque"
	}
	unknown, err := admit(w.Schema(kind), stored, o)
	switch {
	case err != nil:
		return nil, action.Failf(action.ReasonInvalid, "%w", action.Quote(o.ID().String()+" is invalid", err.Error()))
	case len(unknown) > 0:
		return nil, action.Failf(action.ReasonInvalid, "%s is invalid: %s", o.ID(), unknown[0])
	}
	// This entry is what proves a child to be the parent's.
	if !slices.ContainsFunc(o.Maps("metadata", "managedFields"), func(entry object.Object) bool { return entry["manager"] == manager }) {
		entries, _ := o.Get("metadata", "managedFields").([]any)
		o.Set(append(entries, map[string]any{"manager": manager, "operation": "Apply"}), "metadata", "managedFields")
	}
	return o, nil
}

// admit does to o, in place, what the server would on storing it over stored. The schema may be nil.
func admit(s *schema.Schema, stored, o object.Object) (warnings []string, err error) {
	metadata := o.Map("metadata").Clone()
	if warnings, err = s.Admit(o); err != nil {
		return warnings, err
	}
	if o["metadata"] = map[string]any(metadata); stored["status"] != nil {
		o["status"] = object.CloneValue(stored["status"])
	}
	if generation, counted := stored.Int("metadata", "generation"); stored == nil || (counted && !object.Equal(specOf(stored), specOf(o))) {
		metadata["generation"] = generation + 1
	}
	return warnings, nil
}

func specOf(o object.Object) map[string]any {
	spec := maps.Clone(o)
	delete(spec, "metadata")
	delete(spec, "status")
	return spec
}

func encodeStringData(secret object.Object) {
	plain := secret.Map("stringData")
	for key := range plain {
		secret.Set(base64.StdEncoding.EncodeToString([]byte(plain.Text(key))), "data", key)
	}
	delete(secret, "stringData")
}

// substitute returns a copy of o in which each string that is exactly from has become to.
func substitute(o object.Object, from, to string) object.Object {
	return rewrite(o, func(text string) string {
		if text == from {
			return to
		}
		return text
	})
}

// rewrite returns a copy of o with each string changed.
func rewrite(o object.Object, change func(string) string) object.Object {
	var walk func(any) any
	walk = func(value any) any {
		switch v := value.(type) {
		case string:
			return change(v)
		case map[string]any:
			for key, item := range v {
				v[key] = walk(item)
			}
		case []any:
			for i, item := range v {
				v[i] = walk(item)
			}
		}
		return value
	}
	o = o.Clone()
	walk(map[string]any(o))
	return o
}
