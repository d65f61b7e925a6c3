package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// A status is described down to this depth and up to this many fields. The rest may hold anything.
const (
	maxStatusDepth  = 16
	maxStatusFields = 2000
)

// StatusType returns a type that holds every value that the rule's `status` may give. It has only shapes,
// no limits. Parameters count as unknown, so that --set does not change it.
func StatusType(r *rule.Rule, catalog *schema.Catalog) (status *schema.Type) {
	if r.Status == nil {
		return &schema.Type{Shape: schema.Object}
	}
	status = openObject()
	c := newChecker(r, catalog)
	if r.IsObject {
		defer c.survivePanic()
	}
	c.parent = c.watched()
	vars := c.steps(scope{own: map[string]typ{rule.VarParams: dyn(), rule.VarSelf: c.parent.value(), rule.VarNow: plain(kindTimestamp)}})
	written := c.template(r.Status, vars.with(rule.VarOutcome, outcome()))
	if t := new(describer).describe(written, 0); t.Shape == schema.Object {
		return t
	}
	return status
}

func openObject() *schema.Type { return &schema.Type{Shape: schema.Object, PreserveUnknown: true} }

// describer turns what an expression may give into the type of a field that can store it.
type describer struct{ fields int }

// storedAs holds the JSON that each kind of value becomes.
var storedAs = map[kind]schema.Shape{
	kindBool: schema.Boolean, kindInt: schema.Integer, kindDouble: schema.Number, kindList: schema.List, kindMap: schema.Object,
	kindString: schema.String, kindTimestamp: schema.String, kindDuration: schema.String,
}

func (d *describer) describe(t typ, depth int) *schema.Type {
	d.fields++
	if depth > maxStatusDepth || d.fields > maxStatusFields {
		return &schema.Type{Shape: schema.Any}
	}
	var shapes []schema.Shape
	for _, m := range t.members {
		shapes = append(shapes, cmp.Or(storedAs[m.kind], schema.Any))
	}
	slices.Sort(shapes)
	switch shapes = slices.Compact(shapes); {
	case slices.Equal(shapes, []schema.Shape{schema.Integer, schema.Number}):
		return &schema.Type{Shape: schema.Number}
	case len(shapes) != 1:
		return &schema.Type{Shape: schema.Any}
	case shapes[0] == schema.List:
		return &schema.Type{Shape: schema.List, Element: d.describe(t.items(), depth+1)}
	case shapes[0] == schema.Object:
		return d.describeMap(t, depth)
	}
	return &schema.Type{Shape: shapes[0]}
}

func (d *describer) describeMap(t typ, depth int) *schema.Type {
	var names []string
	var rest typ
	for _, m := range t.members {
		for _, entry := range m.allFields() {
			// Only fields that the rule spells out are certain: a newer cluster's objects have more.
			if entry.pos == (source.Pos{}) {
				return openObject()
			}
			names = append(names, entry.name)
		}
		rest = union(rest, m.elements())
	}
	switch {
	case rest.isEmpty() && len(names) > 0:
	case len(names) > 0 || rest.isUnknown():
		return openObject()
	default:
		return &schema.Type{Shape: schema.Map, Element: d.describe(rest, depth+1)}
	}
	slices.Sort(names)
	described := &schema.Type{Shape: schema.Object, Fields: map[string]*schema.Type{}}
	for _, name := range slices.Compact(names) {
		var values typ
		for _, m := range t.members {
			value, _ := m.field(name)
			values = union(values, value)
		}
		described.Fields[name] = d.describe(values, depth+1)
	}
	return described
}

// columns warns of a column of the rule's schema that would stay empty.
func (c *checker) columns() {
	if c.rule.Schema == nil || c.parent.typ == nil {
		return
	}
	for _, column := range c.rule.Schema.Columns {
		t := c.parent.typ
		for i, key := range column.Keys() {
			if t.Field(key) == nil {
				message := fmt.Sprintf("%s has no field `%s`, so the column stays empty", c.parent.Kind.Kind, strings.Join(column.Keys()[:i+1], "."))
				c.report(Finding{Severity: Warning, Pos: column.Pos, Message: message, Suggestion: oneOf(key, t.FieldNames(), "the fields there are")})
				break
			}
			t = t.Field(key)
		}
	}
}
