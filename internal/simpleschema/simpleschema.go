// Package simpleschema turns the short notation for a kind's fields, as in
// `integer | default=1`, into an OpenAPI schema that the API server accepts.
// It knows nothing about rules, and uses no client, network or clock.
package simpleschema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"yamtam.io/kindred/internal/source"
)

// Types that each use the next twice expand to a schema of exponential size, so these count after expansion.
const (
	maxFields = 10_000
	maxDepth  = 64
	// maxBytes keeps the CRD well below what etcd stores.
	maxBytes = 768 << 10
	// bytesPerField is about what JSON adds to a field's name and markers.
	bytesPerField = 32
)

// field is a schema with the places that its parts were written at.
type field struct {
	props apiextensionsv1.JSONSchemaProps
	// fields holds an object's properties, and element a list's items or a map's values.
	fields  map[string]*field
	element *field

	isRequired bool
	// hasImpliedDefault is set for an object whose default only serves to bring out those of its fields.
	hasImpliedDefault bool
	defaultAt         source.Pos
	// rulesAt has one entry for each of props.XValidations.
	rulesAt []source.Pos
}

// parser expands the fields of one schema.
type parser struct {
	types    *source.Node
	problems source.Problems
	// open holds the custom types that are being expanded, outermost first.
	open []string
	used map[string]bool

	fields, bytes, depth int
	isTooLarge           bool
}

// Parse returns the schema of an object with the fields in spec, which may use the custom types
// in types. Either may be nil. It returns nil if it has added to ps. The order of keys does not matter.
func Parse(spec, types *source.Node, ps *source.Problems) *apiextensionsv1.JSONSchemaProps {
	p := &parser{types: types, used: map[string]bool{}}
	root := p.object(spec)
	p.checkTypes()
	if len(p.problems) == 0 {
		p.checkAsServer(root, spec)
	}
	if len(p.problems) > 0 {
		*ps = append(*ps, p.problems...)
		return nil
	}
	return &root.props
}

// problemf records a mistake once, however often its type is used.
func (p *parser) problemf(pos source.Pos, format string, args ...any) {
	var found source.Problems
	found.Addf(pos, format, args...)
	if !p.problems.IsFull() && !slices.Contains(p.problems, found[0]) {
		p.problems = append(p.problems, found[0])
	}
}

var typeName = regexp.MustCompile(`^[\pL_][\pL\d_.-]*$`)

// checkTypes checks the names of the custom types, and the fields of those that nothing uses.
func (p *parser) checkTypes() {
	for _, entry := range p.types.Entries() {
		switch {
		case basic(entry.Key) != nil:
			p.problemf(entry.Pos, "`%s` is a built-in type; give yours another name", entry.Key)
		case !typeName.MatchString(entry.Key):
			p.problemf(entry.Pos, "a type's name is one word, such as Port")
		case !p.used[entry.Key]:
			p.named(entry.Key, entry.Pos)
		}
	}
}

// fits counts one more field, and reports whether the schema is still within its limits.
func (p *parser) fits(pos source.Pos, bytes int) bool {
	p.fields++
	p.bytes += bytes + bytesPerField
	const advice = "; use `object` for a part that needs no checks"
	switch {
	case p.isTooLarge || p.problems.IsFull():
		return false
	case p.depth > maxDepth:
		p.problemf(pos, "the schema is nested more than %d levels deep%s", maxDepth, advice)
	case p.fields > maxFields || p.bytes > maxBytes:
		p.problemf(pos, "the schema is too large: with each use of a type written out, it may have %d fields and %d KiB%s", maxFields, maxBytes>>10, advice)
	default:
		return true
	}
	p.isTooLarge = true
	return false
}

// value expands what stands after a field's or type's name. It returns nil after a mistake.
func (p *parser) value(entry source.Field) *field {
	p.depth++
	defer func() { p.depth-- }()
	switch n := entry.Value; {
	case !p.fits(entry.Pos, len(entry.Key)+len(n.Text())):
	case n.Kind == source.Map:
		return p.object(n)
	case n.Kind == source.List:
		p.problemf(n.Pos, "`%s` needs a type; write a list as \"[]string\", in quotes, and name the type of its items under `types` if they have fields", entry.Key)
	case strings.TrimSpace(n.Text()) == "":
		p.problemf(entry.Pos, "`%s` needs a type, as in `string` or `integer | default=1`, or fields of its own", entry.Key)
	default:
		return p.declaration(n)
	}
	return nil
}

func (p *parser) object(n *source.Node) *field {
	f := &field{props: apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}, fields: map[string]*field{}}
	hasDefaults, isSound := false, true
	for _, entry := range n.Entries() {
		if entry.Key == "" || strings.Contains(entry.Key, "${") {
			p.problemf(entry.Pos, "a field's name cannot be empty or contain an expression")
		}
		// kubectl has made this of the name before kindred sees a rule object, so the spelling cannot decide.
		if entry.Key == "true" || entry.Key == "false" {
			p.problemf(entry.Pos, "a field cannot be named `%s`, which is how YAML reads an unquoted y, n, yes, no, on or off; put the name in quotes, here and in the parents", entry.Key)
		}
		child := p.value(entry)
		if child == nil {
			isSound = false
			continue
		}
		f.fields[entry.Key] = child
		f.props.Properties[entry.Key] = child.props
		hasDefaults = hasDefaults || child.props.Default != nil
		if child.isRequired {
			f.props.Required = append(f.props.Required, entry.Key)
		}
	}
	if !isSound {
		return nil
	}
	slices.Sort(f.props.Required)
	// The server fills in a field's default only if the object around it is there.
	if hasDefaults && len(f.props.Required) == 0 {
		f.props.Default = jsonOf(map[string]any{})
		f.hasImpliedDefault = true
		f.defaultAt = n.Pos
	}
	return f
}

// declaration expands a type with its markers.
func (p *parser) declaration(n *source.Node) *field {
	text, _, hasMarkers := strings.Cut(n.Text(), "|")
	f := p.typeOf(n, 0, len(text))
	if !hasMarkers {
		return f
	}
	markers, ok := p.scanMarkers(n, len(text)+1)
	if f == nil || !ok || !p.applyMarkers(f, markers) {
		return nil
	}
	return f
}

// typeOf expands the type that stands between two offsets of n.
func (p *parser) typeOf(n *source.Node, start, end int) *field {
	text := strings.TrimLeft(n.Text()[start:end], whiteSpace)
	start = end - len(text)
	text = strings.TrimRight(text, whiteSpace)
	pos := n.PosAt(start)
	var prefix string
	switch first, _, hasMore := strings.Cut(text, " "); {
	case strings.HasPrefix(text, "[]"):
		prefix = "[]"
	case strings.HasPrefix(text, "map[string]"):
		prefix = "map[string]"
	case strings.HasPrefix(text, "map["):
		p.problemf(pos, "the keys of a map are strings: write `map[string]` and the type of its values")
		return nil
	case text == "":
		p.problemf(pos, "a type is missing here, such as `string`")
		return nil
	case strings.Contains(text, "${"):
		p.problemf(pos, "no expression is allowed in a schema: write the type itself")
		return nil
	case hasMore && strings.Contains(text, "="):
		p.problemf(n.PosAt(start+len(first)), "put `|` between the type and its markers")
		return nil
	default:
		return p.named(text, pos)
	}
	p.depth++
	defer func() { p.depth-- }()
	if !p.fits(pos, 0) {
		return nil
	}
	return collectionOf(p.typeOf(n, start+len(prefix), end), prefix == "[]")
}

func collectionOf(element *field, isList bool) *field {
	if element == nil {
		return nil
	}
	if element.hasImpliedDefault {
		element.props.Default = nil
	}
	f := &field{element: element}
	if isList {
		f.props.Type = "array"
		f.props.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &element.props}
	} else {
		f.props.Type = "object"
		f.props.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &element.props}
	}
	return f
}

// named expands a built-in or custom type.
func (p *parser) named(name string, pos source.Pos) *field {
	if f := basic(name); f != nil {
		return f
	}
	declared := p.types.Get(name)
	if declared == nil {
		p.problemf(pos, "unknown type `%s`%s", name, p.typeAdvice(name))
		return nil
	}
	if i := slices.Index(p.open, name); i >= 0 {
		p.problemf(pos, "the type `%s` contains itself (%s), which a CRD cannot express; use `object` here", name, strings.Join(slices.Concat(p.open[i:], []string{name}), " > "))
		return nil
	}
	p.used[name] = true
	p.open = append(p.open, name)
	defer func() { p.open = p.open[:len(p.open)-1] }()
	return p.value(source.Field{Key: name, Pos: declared.Pos, Value: declared})
}

// basicTypes gives the OpenAPI type of each built-in one.
var basicTypes = map[string]string{"string": "string", "integer": "integer", "float": "number", "boolean": "boolean", "object": "object", "any": ""}

func basic(name string) *field {
	openAPI, ok := basicTypes[name]
	if !ok {
		return nil
	}
	f := &field{props: apiextensionsv1.JSONSchemaProps{Type: openAPI}}
	if name == "object" || name == "any" {
		f.props.XPreserveUnknownFields = new(true)
	}
	return f
}

// otherSpellings holds what other languages call the built-in types.
var otherSpellings = map[string]string{
	"int": "integer", "int32": "integer", "int64": "integer", "number": "float", "double": "float", "float64": "float",
	"bool": "boolean", "str": "string", "array": "[]string", "list": "[]string", "map": "map[string]string",
}

func (p *parser) typeAdvice(name string) string {
	if meant, ok := otherSpellings[name]; ok {
		return "; did you mean `" + meant + "`?"
	}
	if item, ok := strings.CutSuffix(name, "[]"); ok {
		return "; did you mean `[]" + item + "`?"
	}
	names := slices.Sorted(maps.Keys(basicTypes))
	for _, entry := range p.types.Entries() {
		names = append(names, entry.Key)
	}
	if hint := source.Suggest(name, names); hint != "" {
		return hint
	}
	return "; use string, integer, float, boolean, object, any, []T, map[string]T, or a name from `types`"
}
