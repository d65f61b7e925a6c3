package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
)

const (
	// maxFields keeps the rule readable. Beyond it, the deepest maps are left as `object`.
	maxFields = 400
	maxDepth  = 5
	// maxReferences ends a cycle of $ref.
	maxReferences  = 16
	maxDescription = 160

	typeAny    = "any"
	typeObject = "object"
)

// field is one key of the values. The schema prunes nothing and has no defaults, so that Helm gets what a parent
// says and no more. A type can thus only refuse a value, and is given only where there is good reason for it.
type field struct {
	name, typeName string
	markers        []string
	// fields is empty unless typeName is typeObject.
	fields []*field
}

// document parses a file of the chart as Helm does. Helm has already refused one that it needs and cannot read.
func (p *plan) document(name string) (o object.Object) {
	data, err := yaml.YAMLToJSON(bytes.TrimPrefix(p.files[name], []byte("\ufeff")))
	var fields map[string]any
	if err != nil || json.Unmarshal(data, &fields) != nil {
		return nil
	}
	return fields
}

func (p *plan) describeValues() {
	d := describer{root: p.document("values.schema.json"), inspected: p.inspectedKeys()}
	values := p.document("values.yaml")
	open := p.subcharts()
	if len(open) > 0 || values["global"] != nil {
		open = append(open, "global")
	}
	for depth := maxDepth; depth == maxDepth || (depth > 0 && count(p.fields) > maxFields); depth-- {
		p.fields = d.fields("", values, d.resolve(d.root), depth)
		// The parent chart knows only some of these, and may be wrong about them.
		p.fields = slices.DeleteFunc(p.fields, func(f *field) bool { return slices.Contains(open, f.name) })
	}
	for _, name := range open {
		if isPlainKey(name) {
			p.fields = append(p.fields, &field{name: name, typeName: typeObject})
		}
	}
	if d.root != nil {
		p.notef("values.schema.json", 0, "the rule's schema has its types, choices and bounds. Helm checks the rest, such as `required`, so such a mistake shows in the parent's status and not when it is applied")
	}
}

func count(fields []*field) int {
	n := len(fields)
	for _, f := range fields {
		n += count(f.fields)
	}
	return n
}

var subchartFile = regexp.MustCompile(`^charts/[^/]+/Chart\.yaml$`)

// subcharts returns the keys under which the chart's own subcharts get their values.
func (p *plan) subcharts() (keys []string) {
	declared := slices.Concat(p.document("Chart.yaml").Maps("dependencies"), p.document("requirements.yaml").Maps("dependencies"))
	for _, dependency := range declared {
		keys = append(keys, cmp.Or(dependency.Text("alias"), dependency.Text("name")))
	}
	for file := range p.files {
		if !subchartFile.MatchString(file) {
			continue
		}
		name := p.document(file).Text("name")
		if !slices.ContainsFunc(declared, func(d object.Object) bool { return d.Text("name") == name }) {
			keys = append(keys, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

var (
	typeTest = regexp.MustCompile(`\b(kindIs|kindOf|typeIs|typeIsLike|typeOf|toString|tplvalues\.render)\b[^}]*`)
	keyName  = regexp.MustCompile(`\.(\w+)(?:[\s)]|$)`)
)

// inspectedKeys returns the names of the keys whose type some template asks for, or does not care about.
func (p *plan) inspectedKeys() map[string]bool {
	keys := map[string]bool{}
	for _, name := range p.templates() {
		for _, action := range actionPattern.FindAllString(string(p.files[name]), -1) {
			if !typeTest.MatchString(action) {
				continue
			}
			for _, match := range keyName.FindAllStringSubmatch(strings.TrimSuffix(action, "}}"), -1) {
				keys[match[1]] = true
			}
		}
	}
	return keys
}

// describer gives types to values. Where values.schema.json has a word on a key, that counts, and else its default.
type describer struct {
	root      object.Object
	inspected map[string]bool
}

// isPlainKey reports whether a schema can name a key. One that it cannot still reaches Helm.
func isPlainKey(name string) bool {
	return !slices.Contains([]string{"", "<<", "true", "false"}, name) && len(name) <= 128 && !strings.Contains(name, "${")
}

func (d describer) fields(parent string, values, schema object.Object, depth int) (fields []*field) {
	properties := schema.Map("properties")
	names := slices.AppendSeq(slices.Collect(maps.Keys(values)), maps.Keys(properties))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !isPlainKey(name) {
			continue
		}
		own := d.resolve(properties.Map(name))
		if properties[name] == nil && schema.Map("additionalProperties") != nil {
			own = d.resolve(schema.Map("additionalProperties"))
		}
		f := &field{name: name, typeName: d.typeOf(parent, name, values[name], own)}
		if f.typeName == typeObject && depth > 1 {
			f.fields = d.fields(name, values.Map(name), own, depth-1)
		}
		f.markers = markersOf(f.typeName, own)
		fields = append(fields, f)
	}
	return fields
}

// resolve follows references within the file. Any other leads to a schema that takes anything.
func (d describer) resolve(schema object.Object) object.Object {
	for range maxReferences {
		reference := schema.Text("$ref")
		if reference == "" {
			return schema
		}
		pointer, isLocal := strings.CutPrefix(reference, "#/")
		schema = d.root.Map(strings.Split(pointer, "/")...)
		if !isLocal || schema == nil {
			break
		}
	}
	return object.Object{"anyOf": []any{}}
}

var (
	schemaTypes = map[string]string{"string": "string", "integer": "integer", "number": "float", "boolean": "boolean", "object": typeObject, "array": "[]any"}
	// numberOrText matches the keys that Kubernetes lets be either, and those whose text often looks like a number.
	numberOrText = regexp.MustCompile(`(?i)(port|maxUnavailable|minAvailable|maxSurge|cpu|memory|storage|size|limit|tag|version|value)$|/`)
)

func (d describer) typeOf(parent, name string, value any, schema object.Object) string {
	types := slices.DeleteFunc(append(schema.Strings("type"), schema.Text("type")), func(t string) bool { return t == "" || t == "null" })
	switch {
	case len(types) == 1:
		return cmp.Or(schemaTypes[types[0]], typeAny)
	case len(types) > 1 || schema["anyOf"] != nil || schema["oneOf"] != nil || schema["allOf"] != nil || schema["enum"] != nil || d.inspected[name]:
		return typeAny
	}
	// An empty default stands for "not set", and charts write it as they like.
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			return typeObject
		}
	case []any:
		if len(value) > 0 {
			return "[]any"
		}
	case bool:
		return "boolean"
	case string:
		if _, err := strconv.ParseFloat(value, 64); err != nil && !slices.Contains([]string{"", "true", "false"}, value) && !numberOrText.MatchString(name) {
			return "string"
		}
	case int64, float64:
		// 1 may be meant as a ratio, and 1.0 reads as 1.
		if _, isWhole := value.(int64); isWhole && wholeNumber.MatchString(parent+"."+name) {
			return "integer"
		}
		if !numberOrText.MatchString(name) {
			return "float"
		}
	}
	return typeAny
}

var wholeNumber = regexp.MustCompile(`(?i)(replicas|count|seconds|threshold|percentage|historyLimit|runAsUser|runAsGroup|fsGroup|service\.port|containerPort)$`)

var plainChoice = regexp.MustCompile(`^[\w./:-]+$`)

func markersOf(typeName string, schema object.Object) (markers []string) {
	choices, _ := schema["enum"].([]any)
	texts := schema.Strings("enum")
	if typeName == "string" && len(choices) > 0 && len(texts) == len(choices) && len(slices.Compact(slices.Sorted(slices.Values(texts)))) == len(texts) &&
		!slices.ContainsFunc(texts, func(text string) bool { return !plainChoice.MatchString(text) }) {
		markers = append(markers, `enum="`+strings.Join(texts, ",")+`"`)
	}
	low, hasLow := schema["minimum"].(int64)
	high, hasHigh := schema["maximum"].(int64)
	const exact = 1 << 53
	if (typeName == "integer" || typeName == "float") && (!hasLow || !hasHigh || low <= high) {
		if hasLow && low > -exact && low < exact {
			markers = append(markers, fmt.Sprint("minimum=", low))
		}
		if hasHigh && high > -exact && high < exact {
			markers = append(markers, fmt.Sprint("maximum=", high))
		}
	}
	text := strings.Join(strings.Fields(schema.Text("description")), " ")
	if text != "" && len(text) <= maxDescription && !strings.Contains(text, "${") {
		markers = append(markers, `description="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)+`"`)
	}
	return markers
}
