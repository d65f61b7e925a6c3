package object

import (
	"maps"
	"slices"
)

// Projection is the set of fields of a value that somebody reads. Lists are
// transparent: a path applies to each item. A nil Projection reads nothing.
type Projection struct {
	whole  bool
	fields map[string]*Projection
}

// Whole returns a projection that reads everything.
func Whole() *Projection { return &Projection{whole: true} }

// Add marks everything at and below path as read, and returns p.
func (p *Projection) Add(path ...string) *Projection {
	at := p
	for _, key := range path {
		if at.whole {
			return p
		}
		at = at.child(key)
	}
	at.whole, at.fields = true, nil
	return p
}

func (p *Projection) child(key string) *Projection {
	if p.fields == nil {
		p.fields = map[string]*Projection{}
	}
	if p.fields[key] == nil {
		p.fields[key] = &Projection{}
	}
	return p.fields[key]
}

// Merge adds what other reads, and returns p.
func (p *Projection) Merge(other *Projection) *Projection {
	switch {
	case other == nil || p.whole:
	case other.whole:
		p.Add()
	default:
		for key, sub := range other.fields {
			p.child(key).Merge(sub)
		}
	}
	return p
}

// At returns what is read at and below path, or nil if nothing is.
func (p *Projection) At(path ...string) *Projection {
	for _, key := range path {
		if p == nil || p.whole {
			break
		}
		p = p.fields[key]
	}
	return p
}

// IsWhole reports whether everything is read.
func (p *Projection) IsWhole() bool { return p != nil && p.whole }

// Overlaps reports whether some field is in both.
func (p *Projection) Overlaps(other *Projection) bool {
	switch {
	case p == nil || other == nil:
		return false
	case p.whole:
		return other.whole || len(other.fields) > 0
	case other.whole:
		return len(p.fields) > 0
	}
	for key, sub := range p.fields {
		if sub.Overlaps(other.fields[key]) {
			return true
		}
	}
	return false
}

// Apply returns the parts of value that are read. They are shared, not copied.
func (p *Projection) Apply(value any) any {
	if p == nil {
		return nil
	}
	if p.whole {
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(p.fields))
		for key, sub := range p.fields {
			if item, ok := v[key]; ok {
				kept[key] = sub.Apply(item)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(v))
		for i, item := range v {
			kept[i] = p.Apply(item)
		}
		return kept
	}
	return value
}

// Keys returns the names of the fields that are read, in order. It is empty
// when everything is. The empty key only marks a value whose presence is read, and is left out.
func (p *Projection) Keys() []string {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.fields)), func(key string) bool { return key == "" })
}
