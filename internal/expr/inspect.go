package expr

import (
	"slices"

	"yamtam.io/kindred/internal/source"
)

// Pos returns where the template starts.
func (t *Template) Pos() source.Pos {
	if t == nil {
		return source.Pos{}
	}
	return t.node.Pos
}

// Node returns what the template was compiled from.
func (t *Template) Node() *source.Node {
	if t == nil {
		return nil
	}
	return t.node
}

// Constant returns the JSON of a template with no expression in it: nil for a
// nil or null one. It must not be changed.
func (t *Template) Constant() (any, bool) {
	if t == nil {
		return nil, true
	}
	return t.constant, t.isConstant
}

// Keys returns, in the order of the file, the keys of a map whose keys are all literal.
func (t *Template) Keys() ([]string, bool) {
	if t == nil || t.node.Kind != source.Map || t.computedKeys {
		return nil, false
	}
	keys := make([]string, len(t.entries))
	for i, e := range t.entries {
		keys[i] = e.name()
	}
	return keys, true
}

// Field returns the value under a literal key of a map, or nil.
func (t *Template) Field(key string) *Template {
	for _, e := range t.Entries() {
		if e.Key.isConstant && e.name() == key {
			return e.Value
		}
	}
	return nil
}

// Entries returns the entries of a map in the order of the file, or nil.
func (t *Template) Entries() []Entry {
	if t == nil {
		return nil
	}
	return t.entries
}

// Elements returns the items of a list, or nil.
func (t *Template) Elements() []*Template {
	if t == nil {
		return nil
	}
	return t.items
}

// Parts returns the pieces of a string that holds expressions, or nil. A string
// of a single part has the type of its expression.
func (t *Template) Parts() []Part {
	if t == nil {
		return nil
	}
	return t.parts
}

// Expressions returns every ${...} in the template, in the order of the file.
func (t *Template) Expressions() []Expression {
	var all []Expression
	t.each(func(x *Expression) { all = append(all, *x) })
	return all
}

// Calls reports whether an expression in the template calls function.
func (t *Template) Calls(function string) bool {
	found := false
	t.each(func(x *Expression) { found = found || slices.Contains(x.calls, function) })
	return found
}

// IsRandom reports whether the template may give another result for the same variables.
func (t *Template) IsRandom() bool {
	found := false
	t.each(func(x *Expression) { found = found || slices.ContainsFunc(x.calls, isRandom) })
	return found
}

func (t *Template) each(visit func(*Expression)) {
	if t == nil || t.isConstant {
		return
	}
	for _, part := range t.parts {
		if part.Expression != nil {
			visit(part.Expression)
		}
	}
	for _, item := range t.items {
		item.each(visit)
	}
	for _, e := range t.entries {
		e.Key.each(visit)
		e.Value.each(visit)
	}
}
