package lint

import (
	"slices"

	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// fromSchema returns the type of a field as an expression reads it: JSON's
// types stay, so that a date-time or a quantity is a string.
func fromSchema(s *schema.Type) typ {
	if s == nil {
		return dyn()
	}
	k := kindDyn
	switch s.Shape {
	case schema.Object, schema.Map:
		k = kindMap
	case schema.List:
		k = kindList
	case schema.String, schema.Quantity:
		k = kindString
	case schema.Integer:
		k = kindInt
	case schema.Number:
		k = kindDouble
	case schema.Boolean:
		k = kindBool
	case schema.IntOrString:
		return union(plain(kindInt), plain(kindString)).withCertainty(uncertain)
	case schema.Any:
	}
	return of(form{kind: k, schema: s})
}

func fromLiteral(value any, pos source.Pos) typ {
	f := form{literal: value, pos: pos}
	switch v := value.(type) {
	case bool:
		f.kind = kindBool
	case int64:
		f.kind = kindInt
	case float64:
		f.kind, f.isWhole = kindDouble, v == float64(int64(v))
	case string:
		f.kind = kindString
	default:
		return typ{}
	}
	return of(f)
}

// fromParam returns the type of a parameter. Its value is only a default.
func fromParam(n *source.Node) typ {
	f := form{kind: kindMap, pos: n.Pos, settable: true}
	switch n.Kind {
	case source.Scalar:
		if n.Value == nil {
			return dyn()
		}
		scalar := fromLiteral(n.Value, n.Pos)
		scalar.members[0].literal = nil
		return scalar
	case source.List:
		f.kind = kindList
		for _, item := range n.Items {
			f.element = union(f.element, fromParam(item))
		}
	case source.Map:
		for _, entry := range n.Fields {
			f.fields = append(f.fields, field{name: entry.Key, pos: entry.Pos, typ: fromParam(entry.Value)})
		}
	}
	if f.hasNoStructure() {
		f.element = dyn()
	}
	return of(f)
}

// elements returns a list's items, or what a map holds besides its fields.
func (f *form) elements() typ {
	switch s := f.schema; {
	case f.kind == kindDyn:
		return dyn()
	case s == nil:
		return f.element
	case s.Element != nil || s.PreserveUnknown:
		return fromSchema(s.Element)
	}
	return typ{}
}

func (f *form) allFields() []field {
	if f.schema == nil {
		return f.fields
	}
	var fields []field
	for _, name := range f.schema.FieldNames() {
		fields = append(fields, field{name: name, typ: fromSchema(f.schema.Fields[name]), mayLack: !slices.Contains(f.schema.Required, name)})
	}
	return fields
}

func (f *form) fieldNames() []string {
	names := f.schema.FieldNames()
	for _, entry := range f.fields {
		names = append(names, entry.name)
	}
	return names
}

// addIndexed adds a field to a form that has positions.
func (f *form) addIndexed(entry field) {
	f.positions[entry.name] = len(f.fields)
	f.fields = append(f.fields, entry)
}

// field returns what a map holds under name, and whether it can hold anything there.
func (f *form) field(name string) (typ, bool) {
	if f.schema != nil && f.schema.Fields[name] != nil {
		return fromSchema(f.schema.Fields[name]), true
	}
	i, isListed := f.positions[name]
	if f.positions == nil {
		i = slices.IndexFunc(f.fields, func(entry field) bool { return entry.name == name })
		isListed = i >= 0
	}
	if isListed && i < len(f.fields) {
		return f.fields[i].typ, true
	}
	rest := f.elements()
	return rest, !rest.isEmpty()
}

// values returns what a list or map holds under any key.
func (f *form) values() typ {
	all := []typ{f.elements()}
	for _, entry := range f.allFields() {
		all = append(all, entry.typ)
	}
	return union(all...)
}

func (f *form) keys() typ {
	if f.anyKeys || f.kind == kindDyn {
		return dyn()
	}
	return plain(kindString)
}

// items returns the items of the lists in t.
func (t typ) items() typ {
	var all []typ
	for _, m := range t.members {
		if m.kind == kindList || m.kind == kindDyn {
			all = append(all, m.elements().withCertainty(t.certaintyOf(m)))
		}
	}
	return union(all...)
}

// certaintyOf is what the parts of m inherit. The only member of a type does occur.
func (t typ) certaintyOf(m member) certainty {
	if len(t.members) == 1 {
		return certain
	}
	return m.certainty
}

// merge is the type of merge(a, b).
func (c *checker) merge(a, b typ) typ {
	isMap := func(m member) bool { return m.kind == kindMap || m.kind == kindDyn }
	var results []typ
	for _, over := range b.members {
		merged := false
		for _, base := range a.members {
			if isMap(base) && isMap(over) && (base.kind == kindMap || over.kind == kindMap) {
				if !c.countComparison() {
					return dyn()
				}
				results = append(results, c.mergeMaps(base.form, over.form).withCertainty(max(a.certaintyOf(base), over.certainty)))
				merged = true
			}
		}
		if !merged {
			results = append(results, typ{members: []member{over}})
		}
	}
	return union(results...)
}

func (c *checker) mergeMaps(base, over *form) typ {
	// What over holds under unknown keys may replace any field, or take it out.
	open := over.elements()
	f := form{kind: kindMap, element: union(base.elements(), open).withCertainty(uncertain), settable: base.settable || over.settable, anyKeys: base.anyKeys || over.anyKeys}
	replacements := over.allFields()
	for _, entry := range base.allFields() {
		if !slices.ContainsFunc(replacements, func(other field) bool { return other.name == entry.name }) {
			if !open.isEmpty() {
				entry.typ = union(entry.typ.withCertainty(guarded), dyn())
			}
			f.fields = append(f.fields, entry)
		}
	}
	for _, entry := range replacements {
		old, _ := base.field(entry.name)
		entry.typ = c.merge(old, entry.typ)
		if entry.mayLack {
			entry.typ = union(entry.typ, old.withCertainty(uncertain))
		}
		f.fields = append(f.fields, entry)
	}
	return of(f)
}
