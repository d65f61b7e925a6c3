package simpleschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"yamtam.io/kindred/internal/source"
)

var markerNames = []string{
	"required", "default", "description", "enum", "minimum", "maximum", "pattern", "minLength", "maxLength",
	"minItems", "maxItems", "uniqueItems", "listType", "listMapKey", "immutable", "validation",
}

// markerTypes holds the OpenAPI types of the markers that do not suit every field.
var markerTypes = map[string][]string{
	"enum": {"string", "integer", "number"}, "minimum": {"integer", "number"}, "maximum": {"integer", "number"},
	"pattern": {"string"}, "minLength": {"string"}, "maxLength": {"string"},
	"minItems": {"array"}, "maxItems": {"array"}, "uniqueItems": {"array"}, "listType": {"array"}, "listMapKey": {"array"},
}

// nouns names the OpenAPI types in messages.
var nouns = map[string]string{
	"string": "a string", "integer": "an integer", "number": "a float", "boolean": "a boolean", "array": "a list", "object": "an object", "": "of any type",
}

// applyMarkers reports whether all of the markers suit f.
func (p *parser) applyMarkers(f *field, markers []marker) bool {
	ok := true
	given := map[string]marker{}
	for _, m := range markers {
		_, isRepeated := given[m.name]
		given[m.name] = m
		switch types := markerTypes[m.name]; {
		case isRepeated && m.name != "listMapKey" && m.name != "validation":
			p.problemf(m.pos, "`%s` is given twice", m.name)
		case types != nil && !slices.Contains(types, f.props.Type):
			p.problemf(m.pos, "`%s` is not for this field, which is %s%s", m.name, nouns[f.props.Type], f.adviceOn(m.name))
		default:
			err := f.apply(m)
			if err == nil {
				continue
			}
			p.problemf(m.valueAt, "`%s` %v", m.name, err)
		}
		ok = false
	}
	if !ok {
		return false
	}
	if err := f.checkTogether(given); err != nil {
		p.problemf(markers[0].pos, "%v", err)
		return false
	}
	// The server tries the rules on the default as it is written, without the defaults of its fields.
	if f.hasImpliedDefault && given["validation"].name != "" {
		f.props.Default = jsonOf(f.defaultsOfFields())
	}
	return true
}

// adviceOn says what to do in place of a marker that does not suit f.
func (f *field) adviceOn(name string) string {
	bounds := map[string]string{"string": "Length", "array": "Items", "integer": "imum", "number": "imum"}
	if ending := bounds[f.props.Type]; ending != "" && (name[:3] == "min" || name[:3] == "max") {
		return "; did you mean `" + name[:3] + ending + "`?"
	}
	if f.element != nil && slices.Contains(markerTypes[name], f.element.props.Type) {
		return "; to check what it holds, name a type with that marker under `types`"
	}
	return "; take it out"
}

func (f *field) apply(m marker) (err error) {
	s := &f.props
	switch m.name {
	case "required":
		f.isRequired, err = parseBool(m.value)
	case "description":
		s.Description = m.value
	case "default":
		s.Default, err = parseValue(m.value, s.Type)
		f.defaultAt = m.valueAt
		f.hasImpliedDefault = false
	case "enum":
		s.Enum, err = parseEnum(m.value, s.Type)
	case "minimum":
		s.Minimum, err = parseBound(m.value, s.Type)
	case "maximum":
		s.Maximum, err = parseBound(m.value, s.Type)
	case "minLength":
		s.MinLength, err = parseCount(m.value)
	case "maxLength":
		s.MaxLength, err = parseCount(m.value)
	case "minItems":
		s.MinItems, err = parseCount(m.value)
	case "maxItems":
		s.MaxItems, err = parseCount(m.value)
	case "pattern":
		s.Pattern = m.value
		if _, err := regexp.Compile(m.value); err != nil {
			return fmt.Errorf("is not a regular expression in Go's syntax: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
	case "uniqueItems":
		// The server refuses OpenAPI's own uniqueItems.
		isUnique, err := parseBool(m.value)
		if isUnique && s.XListType == nil {
			s.XListType = new("set")
		}
		return err
	case "listType":
		s.XListType = &m.value
		if !slices.Contains([]string{"atomic", "set", "map"}, m.value) {
			return errors.New("is atomic, set or map")
		}
	case "listMapKey":
		return f.addListKey(m.value)
	case "immutable":
		isImmutable, err := parseBool(m.value)
		if isImmutable {
			f.addRule(apiextensionsv1.ValidationRule{Rule: "self == oldSelf", Message: "field is immutable"}, m.pos)
		}
		return err
	case "validation":
		rule := apiextensionsv1.ValidationRule{Rule: strings.TrimSpace(m.value)}
		if rule.Rule == "" {
			return errors.New("needs an expression, such as \"self != ''\"")
		}
		// The server's own message quotes the rule, and must be one line.
		if strings.ContainsAny(rule.Rule, "\r\n") {
			rule.Message = "failed rule: " + strings.Join(strings.Fields(rule.Rule), " ")
		}
		f.addRule(rule, m.valueAt)
	}
	return err
}

func (f *field) addRule(rule apiextensionsv1.ValidationRule, pos source.Pos) {
	f.props.XValidations = append(f.props.XValidations, rule)
	f.rulesAt = append(f.rulesAt, pos)
}

func (f *field) addListKey(name string) error {
	switch key := f.element.fields[name]; {
	case key == nil:
		return fmt.Errorf("must name a field of the list's items, which have no `%s`%s", name, source.Suggest(name, slices.Sorted(maps.Keys(f.element.fields))))
	case key.props.Type == "array" || key.props.Type == "object" || key.props.Type == "":
		return fmt.Errorf("must name a string, a number or a boolean, and `%s` is %s", name, nouns[key.props.Type])
	case !key.isRequired && key.props.Default == nil:
		return fmt.Errorf("must name a field that every item has; give `%s` a default or `required=true`", name)
	case slices.Contains(f.props.XListMapKeys, name):
		return fmt.Errorf("names `%s` twice", name)
	}
	f.props.XListMapKeys = append(f.props.XListMapKeys, name)
	return nil
}

// checkTogether finds markers that contradict each other, and completes a set of objects.
func (f *field) checkTogether(given map[string]marker) error {
	s := &f.props
	listType := "atomic"
	if s.XListType != nil {
		listType = *s.XListType
	}
	isUnique, _ := parseBool(given["uniqueItems"].value)
	switch {
	case isAbove(s.Minimum, s.Maximum) || isAbove(s.MinLength, s.MaxLength) || isAbove(s.MinItems, s.MaxItems):
		return errors.New("the lower limit is above the upper one, so no value would fit")
	case isUnique && listType == "atomic":
		return errors.New("`uniqueItems=true` makes the list a set; take out `listType=atomic`")
	case listType == "map" && len(s.XListMapKeys) == 0:
		return errors.New("`listType=map` needs `listMapKey`, the field that tells its items apart")
	case listType != "map" && len(s.XListMapKeys) > 0:
		return errors.New("`listMapKey` needs `listType=map`")
	case listType != "set":
	case f.element.props.XListType != nil && *f.element.props.XListType != "atomic":
		return errors.New("the items of a set cannot be sets or keyed lists; take the marker off one of the two")
	case f.element.props.Type == "object":
		f.element.props.XMapType = new("atomic")
	}
	return nil
}

func isAbove[T int64 | float64](low, high *T) bool { return low != nil && high != nil && *low > *high }

func (f *field) defaultsOfFields() map[string]any {
	defaults := map[string]any{}
	for name, child := range f.fields {
		if child.hasImpliedDefault {
			defaults[name] = child.defaultsOfFields()
		} else if child.props.Default != nil {
			defaults[name] = child.props.Default
		}
	}
	return defaults
}

func jsonOf(value any) *apiextensionsv1.JSON {
	data, _ := json.Marshal(value) // What was parsed always encodes.
	return &apiextensionsv1.JSON{Raw: data}
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("is true or false")
	}
	return value, nil
}

func parseCount(text string) (*int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 {
		return nil, errors.New("is a whole number, zero or more")
	}
	return &count, nil
}

func parseBound(text, openAPI string) (*float64, error) {
	bound, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(bound) || math.IsInf(bound, 0):
		return nil, errors.New("is a number")
	case openAPI == "integer" && (bound != math.Trunc(bound) || math.Abs(bound) >= math.MaxInt64):
		return nil, errors.New("of an integer is a whole number of less than 64 bits")
	}
	return &bound, nil
}

// parseValue reads a value of an OpenAPI type. All but strings are JSON.
func parseValue(text, openAPI string) (*apiextensionsv1.JSON, error) {
	var value any
	err := kjson.Unmarshal([]byte(text), &value)
	if openAPI == "string" || (openAPI == "" && err != nil) {
		return jsonOf(text), nil
	}
	fits := false
	switch value.(type) {
	case int64:
		fits = openAPI == "integer" || openAPI == "number"
	case float64:
		fits = openAPI == "number"
	case bool:
		fits = openAPI == "boolean"
	case []any:
		fits = openAPI == "array"
	case map[string]any:
		fits = openAPI == "object"
	}
	if err == nil && (fits || (openAPI == "" && value != nil)) {
		return jsonOf(value), nil
	}
	examples := map[string]string{"integer": "1", "number": "0.5", "boolean": "true", "array": `["a", "b"] in JSON`, "object": `{"a": "b"} in JSON`, "": "1"}
	return nil, fmt.Errorf("must be %s, such as %s, not `%s`", nouns[openAPI], examples[openAPI], text)
}

func parseEnum(text, openAPI string) (values []apiextensionsv1.JSON, err error) {
	if strings.HasPrefix(text, "[") {
		return nil, errors.New(`takes its values between commas, with no brackets, as in enum="a,b"`)
	}
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			return nil, errors.New(`has an empty value; write it as in enum="a,b"`)
		}
		value, err := parseValue(item, openAPI)
		if err != nil {
			return nil, err
		}
		values = append(values, *value)
	}
	return values, nil
}
