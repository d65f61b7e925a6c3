package lint

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// kind is a type at run time. CEL's opaque types go by their own names.
type kind string

const (
	kindDyn       kind = "dyn"
	kindBool      kind = "bool"
	kindInt       kind = "int"
	kindUint      kind = "uint"
	kindDouble    kind = "double"
	kindString    kind = "string"
	kindBytes     kind = "bytes"
	kindList      kind = "list"
	kindMap       kind = "map"
	kindTimestamp kind = "google.protobuf.Timestamp"
	kindDuration  kind = "google.protobuf.Duration"
)

func (k kind) isNumber() bool { return k == kindInt || k == kindUint || k == kindDouble }

func (k kind) String() string {
	name := strings.ToLower(string(k[strings.LastIndexByte(string(k), '.')+1:]))
	switch k {
	case kindInt, kindUint:
		return "an integer"
	case kindBool:
		return "a boolean"
	case kindBytes:
		return name
	case kindDyn:
		return "any value"
	}
	if name == "ip" {
		return "an IP address"
	}
	return "a " + name
}

// maxMembers keeps unions from doubling with each step.
const maxMembers = 32

// typ is what an expression may give. One with no members gives nothing: it is
// null, an empty optional, or an item of an empty list.
type typ struct {
	members []member
	// optional is set when the value is certain to be wrapped in a CEL optional.
	optional bool
}

// certainty says how sure it is that a member reaches the place where it is used.
type certainty uint8

const (
	// certain is a branch of the expression at hand.
	certain certainty = iota
	// guarded was read by name, so that a condition may have ruled it out.
	guarded
	// uncertain may well not occur at all.
	uncertain
)

// member is one alternative of a typ.
type member struct {
	*form
	certainty certainty
	// at is where the value was last written, if it was.
	at source.Pos
}

// form is the structure of a value. It is not changed once it is shared.
type form struct {
	kind kind
	// schema describes a value that comes from an object, in place of fields and element.
	schema *schema.Type

	fields []field
	// positions is set where fields may be many, and holds the index of each. It may also hold those of later fields.
	positions map[string]int
	// element is a list's item, or what a map holds under keys besides its fields.
	element typ
	// anyKeys is set for a map whose keys may not be strings.
	anyKeys bool
	// settable is set for a map that --set can replace.
	settable bool
	// isFixed is set for a map that kindred itself provides; isState, for steps.<id>.
	isFixed, isState bool

	// literal is the JSON of a scalar that is written out, at pos.
	literal any
	pos     source.Pos
	// isWhole is set for a double that has no fraction.
	isWhole bool
	// isPadded is set for a string that is one expression and white space.
	isPadded bool
}

type field struct {
	name string
	// pos is that of the key, if it is written in the rule.
	pos source.Pos
	typ typ
	// mayLack is set for a field that a schema does not require.
	mayLack bool
}

func of(f form) typ       { return typ{members: []member{{form: &f, at: f.pos}}} }
func plain(k kind) typ    { return of(form{kind: k}) }
func dyn() typ            { return plain(kindDyn) }
func listOf(item typ) typ { return of(form{kind: kindList, element: item}) }

func (t typ) isEmpty() bool { return len(t.members) == 0 }

func (t typ) has(k kind) bool {
	return slices.ContainsFunc(t.members, func(m member) bool { return m.kind == k })
}

// isUnknown reports whether too little is known of t to report a mismatch.
func (t typ) isUnknown() bool { return t.isEmpty() || t.has(kindDyn) }

func (t typ) mayBe(k kind) bool { return t.isUnknown() || t.has(k) }

func (t typ) wrapped(optional bool) typ { return typ{t.members, optional} }

func (t typ) withCertainty(d certainty) typ {
	t.members = slices.Clone(t.members)
	for i := range t.members {
		t.members[i].certainty = max(t.members[i].certainty, d)
	}
	return t
}

// named returns t as read through a name: a condition may have ruled out some of its members.
func (t typ) named() typ {
	if len(t.members) == 1 {
		return t
	}
	return t.withCertainty(guarded)
}

func (t typ) writtenAt(pos source.Pos) typ {
	t.members = slices.Clone(t.members)
	for i := range t.members {
		t.members[i].at = pos
	}
	return t
}

func (t typ) String() string {
	var names []string
	for _, m := range t.members {
		name := m.kind.String()
		if item := m.elements(); m.kind == kindList && len(item.members) == 1 && !item.isUnknown() {
			_, noun, _ := strings.Cut(item.members[0].kind.String(), " ")
			name += " of " + noun + "s"
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch {
	case t.optional:
		return "an optional"
	case t.isEmpty():
		return "null"
	}
	return strings.Join(names, " or ")
}

func union(types ...typ) typ {
	u := typ{optional: len(types) > 0}
	for _, t := range types {
		u.optional = u.optional && t.optional
		for _, m := range t.members {
			if !slices.ContainsFunc(u.members, func(seen member) bool { return seen.certainty <= m.certainty && seen.sameAs(m.form) }) {
				u.members = append(u.members, m)
			}
			if len(u.members) > maxMembers {
				return dyn()
			}
		}
	}
	// The [] of orValue([]) fits wherever its neighbour does, and would hide that one's mismatches.
	for _, k := range []kind{kindList, kindMap} {
		if slices.ContainsFunc(u.members, func(m member) bool { return m.kind == k && !m.hasNoStructure() }) {
			u.members = slices.DeleteFunc(u.members, func(m member) bool { return m.kind == k && m.hasNoStructure() })
		}
	}
	return u
}

func (f *form) sameAs(other *form) bool {
	if f == other || f.kind != other.kind || f.schema != other.schema {
		return f == other
	}
	isCollection := f.kind == kindList || f.kind == kindMap
	return f.schema != nil || !isCollection && f.literal == other.literal && f.isWhole == other.isWhole
}

func (f *form) hasNoStructure() bool {
	return f.schema == nil && len(f.fields) == 0 && f.element.isEmpty()
}
