package preview

import (
	"slices"

	"yamtam.io/kindred/internal/object"
)

// Values are hidden in two ways. Those of the Secrets that the passes saw are
// scrubbed wherever they turn up. But a child may hold an earlier value, or one
// made from it, so the fields into which the rule puts any are hidden whole.

func (pc *planClient) learn(secrets ...object.Object) {
	if pc.met == nil {
		pc.met = &object.Redactor{}
		pc.redactors = append(pc.redactors, pc.met)
	}
	for _, secret := range secrets {
		pc.met.Learn(secret)
	}
}

func (pc *planClient) scrub(text string) string {
	if pc.scrubAbove != nil {
		text = pc.scrubAbove(text)
	}
	for _, redactor := range pc.redactors {
		text = redactor.Scrub(text)
	}
	return text
}

// shown returns an identity that is fit to print.
func (pc *planClient) shown(id object.ID, secret *object.Projection) object.ID {
	if pc.readsSecret || secret.At("metadata", "name").IsWhole() {
		id.Name = pc.scrub(id.Name)
	}
	return id
}

// masker hides values in two forms of an object, and still shows which of them differ.
type masker struct{ scrub func(string) string }

func (pc *planClient) masker() masker { return masker{pc.scrub} }

// objects returns masked copies. Either object may be nil.
func (m masker) objects(before, after object.Object, secret *object.Projection) (maskedBefore, maskedAfter object.Object) {
	one := func(o, other object.Object, suffix string) object.Object {
		if o == nil {
			return nil
		}
		masked, _ := m.value(map[string]any(o), map[string]any(other), secret, suffix).(map[string]any)
		// What names the object is no secret, even if a Secret happens to hold the same word.
		for _, path := range [...][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
			if text := o.Text(path...); text != "" {
				if len(path) > 1 && secret.At(path...).IsWhole() {
					text = m.scrub(text)
				}
				object.Object(masked).Set(text, path...)
			}
		}
		return masked
	}
	return one(before, after, " (before)"), one(after, before, " (after)")
}

func (m masker) value(value, other any, secret *object.Projection, suffix string) any {
	switch v := value.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		masked := make(map[string]any, len(v))
		for key, item := range v {
			masked[key] = m.value(item, others[key], secret.At(key), suffix)
		}
		return masked
	case []any:
		others, _ := other.([]any)
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = m.value(item, counterpart(item, i, others), secret, suffix)
		}
		return masked
	}
	masked := m.leaf(value, secret)
	if other != nil && !object.Equal(value, other) && object.Equal(masked, m.leaf(other, secret)) {
		return plain(masked) + suffix
	}
	return masked
}

func (m masker) leaf(value any, secret *object.Projection) any {
	if secret.IsWhole() {
		return object.Hidden
	}
	if text, isText := value.(string); isText {
		return m.scrub(text)
	}
	return value
}

// counterpart finds a list's item in another form of the list: by name if it has one, or else by place.
func counterpart(item any, place int, others []any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		return object.Object(fields).Text("name") + object.Object(fields).Text("type")
	}
	if name := nameOf(item); name != "" && (place >= len(others) || nameOf(others[place]) != name) {
		place = slices.IndexFunc(others, func(other any) bool { return nameOf(other) == name })
	}
	if place < 0 || place >= len(others) {
		return nil
	}
	return others[place]
}
