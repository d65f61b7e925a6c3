package scaffold

import (
	"maps"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// sampleOf returns a parent with the fields that are required and, if full, the plain ones of its spec too.
func sampleOf(kind object.Kind, t *schema.Type, full bool) object.Object {
	sample := object.Object{}
	for name, field := range t.Fields {
		switch {
		case name == "apiVersion" || name == "kind" || name == "metadata":
		case name == "spec" || slices.Contains(t.Required, name):
			sample[name] = valueOf(field, full && name == "spec", 0)
		}
	}
	if t.PreserveUnknown && sample["spec"] == nil {
		sample["spec"] = valueOf(t.Field("spec"), full, 0)
	}
	sample["apiVersion"] = kind.APIVersion()
	sample["kind"] = kind.Kind
	sample["metadata"] = map[string]any{"name": "example"}
	return sample
}

func isScalar(t *schema.Type) bool {
	return slices.Contains([]schema.Shape{schema.String, schema.Integer, schema.Number, schema.Boolean}, t.Shape)
}

// maxItems keeps a schema's minItems or minLength from filling the memory.
const maxItems = 1000

func least(t *schema.Type, fallback int) int {
	if t.MinLength != nil {
		fallback = max(fallback, int(min(*t.MinLength, maxItems)))
	}
	if t.MaxLength != nil {
		fallback = int(min(int64(fallback), *t.MaxLength))
	}
	return fallback
}

// valueOf returns a value of a type. Different serials give different values, where the type has them.
func valueOf(t *schema.Type, full bool, serial int) any {
	switch {
	case t.Default != nil && serial == 0:
		return object.CloneValue(t.Default)
	case len(t.Enum) > 0:
		return object.CloneValue(t.Enum[serial%len(t.Enum)])
	}
	switch t.Shape {
	case schema.String:
		return stringOf(t, serial)
	case schema.Integer, schema.IntOrString, schema.Quantity:
		return int64(numberOf(t, serial))
	case schema.Number:
		return numberOf(t, serial)
	case schema.Boolean:
		return false
	case schema.List:
		items := []any{}
		for i := range least(t, 1) {
			items = append(items, valueOf(t.Element, false, i))
		}
		return items
	case schema.Map:
		fields := map[string]any{}
		for i := range least(t, 1) {
			fields["key"+strconv.Itoa(i+1)] = valueOf(t.Element, false, i)
		}
		return fields
	case schema.Object, schema.Any:
	}
	fields := map[string]any{}
	for _, name := range t.Required {
		if field := t.Field(name); field != nil {
			fields[name] = valueOf(field, false, serial)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		if field := t.Fields[name]; fields[name] == nil && ((full && isScalar(field)) || len(fields) < least(t, 0)) {
			fields[name] = valueOf(field, false, serial)
		}
	}
	if full && len(t.Fields) == 0 && t.Field("message") != nil {
		fields["message"] = "hello"
	}
	return fields
}

func numberOf(t *schema.Type, serial int) float64 {
	step := 1.0
	if t.MultipleOf != nil && *t.MultipleOf > 0 {
		step = *t.MultipleOf
	}
	n := step * float64(serial+1)
	tooLow := func() bool { return t.Minimum != nil && (n < *t.Minimum || (t.ExclusiveMinimum && n == *t.Minimum)) }
	tooHigh := func() bool { return t.Maximum != nil && (n > *t.Maximum || (t.ExclusiveMaximum && n == *t.Maximum)) }
	if tooLow() {
		n = (math.Ceil(*t.Minimum/step) + float64(serial)) * step
		if tooLow() {
			n += step
		}
	}
	if tooHigh() {
		n = math.Floor(*t.Maximum/step) * step
		if tooHigh() {
			n -= step
		}
	}
	if tooLow() && t.Maximum != nil {
		return (*t.Minimum + *t.Maximum) / 2
	}
	return n
}

func stringOf(t *schema.Type, serial int) string {
	if text, ok := map[string]string{
		"date-time": "2030-01-01T00:00:00Z", "datetime": "2030-01-01T00:00:00Z", "date": "2030-01-01", "duration": "30s",
		"byte": "ZXhhbXBsZQ==", "uri": "https://example.com", "email": "someone@example.com", "hostname": "example.com",
		"ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "cidr": "192.0.2.0/24", "mac": "00:00:5e:00:53:01",
		"uuid": "00000000-0000-4000-8000-000000000000", "uuid4": "00000000-0000-4000-8000-000000000000",
	}[t.Format]; ok {
		return text
	}
	text := "example"
	if serial > 0 {
		text = string(rune('a'+serial%26)) + "-example"
	}
	length := least(t, len(text))
	text = (text + strings.Repeat("x", length))[:length]
	pattern, err := regexp.Compile(t.Pattern)
	if err != nil || pattern.MatchString(text) {
		return text
	}
	// It compiled, so it parses.
	tree, _ := syntax.Parse(t.Pattern, syntax.Perl)
	for repeats := range max(least(t, 1), 1) + 1 {
		text = matchOf(tree, repeats)
		if utf8.RuneCountInString(text) >= least(t, 1) {
			break
		}
	}
	return text
}

// matchOf returns a string that a pattern matches, with each open repetition taken so many times.
func matchOf(re *syntax.Regexp, repeats int) string {
	times := 1
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for _, r := range "a1A" {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					return string(r)
				}
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpAlternate:
		return matchOf(re.Sub[0], repeats)
	case syntax.OpQuest:
		times = min(repeats, 1)
	case syntax.OpStar:
		times = repeats
	case syntax.OpPlus:
		times = max(repeats, 1)
	case syntax.OpRepeat:
		times = max(repeats, re.Min)
		if re.Max >= 0 {
			times = min(times, re.Max)
		}
	default:
	}
	var out strings.Builder
	for _, sub := range re.Sub {
		out.WriteString(matchOf(sub, repeats))
	}
	return strings.Repeat(out.String(), times)
}

// Value makes up a value that a type accepts.
func Value(t *schema.Type) any { return valueOf(t, false, 0) }
