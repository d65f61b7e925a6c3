package object

import "strings"

// Covers reports whether the set still holds every field of desired.
//
// A field that anyone else changes or removes leaves our managedFields entry.
// So if desired is what was last applied, and the entry covers it, applying it
// again would change nothing. No values are compared, which is why defaults,
// normalised quantities and mutating webhooks cause no loop.
func (s FieldSet) Covers(desired Object) bool {
	content := make(map[string]any, len(desired))
	for key, value := range desired {
		content[key] = value
	}
	delete(content, "apiVersion")
	delete(content, "kind")
	// The server tracks no other metadata, apart from references.
	metadata := desired.Map("metadata")
	content["metadata"] = map[string]any{
		"labels": metadata["labels"], "annotations": metadata["annotations"], "finalizers": metadata["finalizers"],
	}
	return s.coversMap(content)
}

func (s FieldSet) covers(desired any) bool {
	switch v := desired.(type) {
	case map[string]any:
		return s.coversMap(v)
	case []any:
		return s.coversList(v)
	}
	return true
}

func (s FieldSet) coversMap(desired map[string]any) bool {
	if liveKeys, atomic := s.find("", keyAtomic); atomic {
		field := liveKeys.index(len(desired))
		for key, value := range desired {
			// Built-in kinds do not store zero values.
			if _, ok := field(key); !ok && !isZero(value) {
				return false
			}
		}
		return true
	}
	field := s.index(len(desired))
	for key, value := range desired {
		below, owned := field(key)
		switch {
		case owned:
			if !below.covers(value) {
				return false
			}
		case isEmptyList(value):
			if _, taken := s.find(prefixTaken, key); taken {
				return false
			}
		case claims(value) && (s != "" || !isHollow(value)):
			return false
		}
	}
	return true
}

// index returns a lookup of fields that stays linear for large maps.
func (s FieldSet) index(lookups int) func(string) (FieldSet, bool) {
	if lookups <= 32 {
		return s.Field
	}
	members := map[string]FieldSet{}
	for key, below := range s.Members() {
		members[key] = below
	}
	return func(name string) (FieldSet, bool) {
		below, ok := members[prefixField+name]
		return below, ok
	}
}

func (s FieldSet) coversList(desired []any) bool {
	if _, atomic := s.find("", keyAtomic); atomic {
		return true
	}
	type entry struct {
		keys  map[string]any
		below FieldSet
	}
	var entries []entry
	values := map[string]bool{}
	for key, below := range s.Members() {
		if text, ok := strings.CutPrefix(key, "v:"); ok {
			if value, err := Decode([]byte(text)); err == nil {
				values[string(appendCanonical(nil, value))] = true
			}
		} else if keys := ItemKey(key); keys != nil {
			entries = append(entries, entry{keys, below})
		}
	}

	// An item may leave part of its key to a default, such as a port's protocol.
	// Items that give the whole key choose first, and each entry serves one item.
	matched := make([]bool, len(desired))
	for _, want := range []match{matchExact, matchDefaulted} {
		for i, item := range desired {
			fields, isMap := item.(map[string]any)
			if !isMap {
				matched[i] = values[string(appendCanonical(nil, item))]
				continue
			}
			for j := 0; j < len(entries) && !matched[i]; j++ {
				if e := entries[j]; matchKey(e.keys, fields) == want && e.below.coversMap(fields) {
					matched[i] = true
					entries = append(entries[:j], entries[j+1:]...)
				}
			}
		}
	}
	for _, ok := range matched {
		if !ok {
			return false
		}
	}
	return true
}

// ItemKey decodes a member key that names a list item, or returns nil.
func ItemKey(key string) map[string]any {
	text, ok := strings.CutPrefix(key, "k:")
	if !ok {
		return nil
	}
	value, _ := Decode([]byte(text)) // What is not a map names no item.
	keys, _ := value.(map[string]any)
	return keys
}

type match uint8

const (
	matchNone match = iota
	matchDefaulted
	matchExact
)

func matchKey(keys, item map[string]any) match {
	result := matchExact
	for name, want := range keys {
		got, ok := item[name]
		switch {
		case !ok:
			result = matchDefaulted
		case !Equal(got, want):
			return matchNone
		}
	}
	return result
}

// claims reports whether applying value puts anything into managedFields.
func claims(value any) bool {
	if m, ok := value.(map[string]any); ok {
		for _, item := range m {
			if claims(item) {
				return true
			}
		}
		return len(m) == 0
	}
	return value != nil && !isEmptyList(value)
}

func isEmptyList(value any) bool {
	list, ok := value.([]any)
	return ok && len(list) == 0
}

// isHollow reports whether value holds nothing but empty maps and lists.
func isHollow(value any) bool {
	m, ok := value.(map[string]any)
	for _, item := range m {
		if !isHollow(item) {
			return false
		}
	}
	return ok || value == nil || isEmptyList(value)
}

func isZero(value any) bool {
	return isHollow(value) || value == "" || value == false || value == int64(0) || value == 0.0
}
