package simpleschema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/simpleschema"
	"yamtam.io/kindred/internal/source"
)

// parse reads fields, of which the one called `types` holds the custom types.
func parse(text string) (*apiextensionsv1.JSONSchemaProps, source.Problems) {
	var ps source.Problems
	docs := source.Parse(source.File{Name: "s", Data: []byte(text)}, &ps)
	if len(ps) > 0 || len(docs) == 0 {
		return nil, ps
	}
	spec := &source.Node{Kind: source.Map, Pos: docs[0].Pos}
	for _, entry := range docs[0].Entries() {
		if entry.Key != "types" {
			spec.Fields = append(spec.Fields, entry)
		}
	}
	return simpleschema.Parse(spec, docs[0].Get("types"), &ps), ps
}

const open = "x-kubernetes-preserve-unknown-fields: true"

// sound holds schemas, each with what its field `a` becomes.
var sound = [][2]string{
	{`a: float`, `{type: number}`},
	{`a: object`, `{type: object, ` + open + `}`},
	{`a: any | default=[1]`, `{default: [1], ` + open + `}`},
	{`a: {"y": integer}`, `{type: object, properties: {"y": {type: integer}}}`},
	{`a: {}`, `{type: object}`},
	{`a: "[]map[string][]boolean"`, `{type: array, items: {type: object, additionalProperties: {type: array, items: {type: boolean}}}}`},
	{`a: integer|default=1 | minimum=-1 maximum=9`, `{type: integer, default: 1, minimum: -1, maximum: 9}`},
	{`a: float | default=1 minimum=0.5 enum="1, 2.5"`, `{type: number, default: 1, minimum: 0.5, enum: [1, 2.5]}`},
	{`a: string | default=1.0`, `{type: string, default: "1.0"}`},
	{`a: string | default=""`, `{type: string, default: ""}`},
	{`a: string | default=two words maxLength=9`, `{type: string, default: two words, maxLength: 9}`},
	{`a: string | default="x=1 | \"y\"\n" description="a \\ b"`, `{type: string, default: "x=1 | \"y\"\n", description: 'a \ b'}`},
	{`a: string | pattern="^(\\d|\.)+$" minLength=1`, `{type: string, pattern: '^(\d|\.)+$', minLength: 1}`},
	{`a: string | enum="1,true" default=true`, `{type: string, enum: ["1", "true"], default: "true"}`},
	{`a: 'map[string]string | default={"b": "} \"1\""}'`, `{type: object, additionalProperties: {type: string}, default: {b: '} "1"'}}`},
	{`a: "[]integer | uniqueItems=true minItems=1 maxItems=2 default=[1, 2]"`,
		`{type: array, items: {type: integer}, x-kubernetes-list-type: set, minItems: 1, maxItems: 2, default: [1, 2]}`},
	{`a: "[]string | uniqueItems=false immutable=false required=false"`, `{type: array, items: {type: string}}`},
	{`a: "[]object | listType=set"`, `{type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic, ` + open + `}}`},
	{`a: integer | immutable=true validation="self > 0"`,
		`{type: integer, x-kubernetes-validations: [{rule: self == oldSelf, message: field is immutable}, {rule: self > 0}]}`},
	{`a: {b: {c: boolean | default=false}}`, `{type: object, default: {}, properties: {b: {type: object, default: {}, properties: {c: {type: boolean, default: false}}}}}`},
	{`a: {z: string | required=true, c: string | default=x, b: string | required=true}`,
		`{type: object, required: [b, z], properties: {z: {type: string}, b: {type: string}, c: {type: string, default: x}}}`},
	{"a: '[]P | listType=map listMapKey=k'\ntypes: {P: {k: Num | default=2}, Num: integer | minimum=1}",
		`{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {type: object, properties: {k: {type: integer, minimum: 1, default: 2}}}}`},
	{"b: T | maximum=1\na: T\ntypes: {T: integer}", `{type: integer}`},
	{"a: R | validation=\"self.b > 0\"\ntypes: {R: {b: integer | default=1}}",
		`{type: object, default: {b: 1}, properties: {b: {type: integer, default: 1}}, x-kubernetes-validations: [{rule: self.b > 0}]}`},
}

func TestFieldsBecomeOpenAPI(t *testing.T) {
	t.Parallel()
	for _, c := range sound {
		schema, ps := parse(c[0])
		if schema == nil {
			t.Errorf("%s\n%v", c[0], ps)
			continue
		}
		var got, want any
		data, _ := json.Marshal(schema.Properties["a"])
		if err := json.Unmarshal(data, &got); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte(c[1]), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s\n%s", c[0], diff)
		}
	}
}

// mistaken holds schemas, each with the place and a part of its one error.
var mistaken = [][3]string{
	{`a: strng`, "1:4", "unknown type `strng`; did you mean `string`?"},
	{`a: "[]int"`, "1:7", "did you mean `integer`?"},
	{`a: string[]`, "1:4", "did you mean `[]string`?"},
	{"a: port\ntypes: {Port: integer}", "1:4", "did you mean `Port`?"},
	{`a: map[integer]string`, "1:4", "keys of a map are strings"},
	{`a: map[string]`, "1:15", "a type is missing"},
	{`a: [string]`, "1:4", `"[]string"`},
	{`a: {x: integer, y: integer}`, "1:17", "put the name in quotes"},
	{`off: boolean`, "1:1", "cannot be named `false`"},
	{`a: 3`, "1:1", "needs a type"},
	{`a: ${params.type}`, "1:4", "no expression"},
	{`a: string required=true`, "1:10", "put `|` between"},
	{`a: string | requird=true`, "1:13", "unknown marker `requird`; did you mean `required`?"},
	{`a: string | format=uri`, "1:13", "the markers are required, default"},
	{`a: string | default=x required`, "1:23", "`required` needs `=`"},
	{`a: string | default=`, "1:21", "needs a value"},
	{`a: string | default='x'`, "1:21", "double quotes"},
	{`a: string | default="x`, "1:21", "never closed"},
	{`a: string | default="x"y`, "1:21", "text follows"},
	{`a: object | default={"a"`, "1:21", "never closed"},
	{`a: string | required=yes`, "1:22", "true or false"},
	{`a: string | default=a default=b`, "1:23", "given twice"},
	{`a: string | minimum=1`, "1:13", "did you mean `minLength`?"},
	{`a: "[]string | pattern=a"`, "1:16", "name a type with that marker"},
	{`a: string | pattern="(?=a)"`, "1:21", "not a regular expression"},
	{`a: string | maxLength=-1`, "1:23", "zero or more"},
	{`a: float | maximum=NaN`, "1:20", "is a number"},
	{`a: integer | minimum=2 maximum=1`, "1:14", "no value would fit"},
	{`a: integer | default=1.5`, "1:22", "must be an integer"},
	{`a: integer | enum="1,b"`, "1:19", "not `b`"},
	{`a: integer | default=0 minimum=1`, "1:22", "does not fit its field"},
	{`a: string | default=c enum="a,b"`, "1:21", `supported values: "a", "b"`},
	{`a: "[]integer | default=[1, true]"`, "1:25", "default[1]"},
	{`a: "[]integer | default=[1, 1] uniqueItems=true"`, "1:25", "Duplicate value"},
	{`a: integer | default=1 validation="self > 1"`, "1:22", "failed rule: self > 1"},
	{"a: 'T | default={\"nme\": 1}'\ntypes: {T: {name: integer}}", "1:17", "did you mean `name`?"},
	{"a: T | validation=\"self.b > 1\"\ntypes: {T: {b: integer | default=1}}", "1:19", "defaults of this object's fields"},
	{`a: integer | validation="self.size() > 0"`, "1:25", "no matching overload"},
	{`a: any | immutable=true`, "1:10", "type `any`"},
	{`a: '[]string | validation="self.all(x, self.all(y, x == y))"'`, "1:27", "too costly"},
	{"a: '[]T'\ntypes: {T: {b: integer | immutable=true}}", "2:26", "list without keys"},
	{`a: "[]string | listType=map"`, "1:16", "needs `listMapKey`"},
	{`a: "[]string | listType=bag"`, "1:25", "atomic, set or map"},
	{`a: "[]string | uniqueItems=true listType=atomic"`, "1:16", "makes the list a set"},
	{"a: '[]T | listType=map listMapKey=b'\ntypes: {T: {b: string}}", "1:35", "give `b` a default"},
	{"a: A\ntypes:\n  A: {b: '[]B'}\n  B: {a: A}", "4:10", "`A` contains itself (A > B > A)"},
	{"types: {Unused: {a: strng}}", "1:21", "unknown type"},
	{"a: T\nb: T\ntypes: {T: strng}", "3:12", "unknown type"},
	{"types: {string: integer}", "1:9", "built-in type"},
}

func TestAMistakeIsReportedOnceWithItsPlace(t *testing.T) {
	t.Parallel()
	for _, c := range mistaken {
		schema, ps := parse(c[0])
		if schema != nil || len(ps) != 1 || ps[0].Pos.String() != "s:"+c[1] || !strings.Contains(ps[0].Message, c[2]) {
			t.Errorf("%s\nwant %s: %s\ngot  %v", c[0], c[1], c[2], ps)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	t.Parallel()
	doubling := func(levels int, leaf string) string {
		text := "a: T0\ntypes:\n"
		for i := range levels {
			text += fmt.Sprintf("  T%d: {l: T%d, r: T%[2]d}\n", i, i+1)
		}
		return text + fmt.Sprintf("  T%d: %s\n", levels, leaf)
	}
	for _, c := range [][2]string{
		{doubling(28, "string"), "too large"},
		{doubling(8, "string | description="+strings.Repeat("x", 4000)), "too large"},
		{doubling(9, "boolean | immutable=true"), "500 `validation` and `immutable`"},
		{`a: "` + strings.Repeat("[]", 5000) + `string"`, "levels deep"},
	} {
		if _, ps := parse(c[0]); len(ps) != 1 || !strings.Contains(ps[0].Message, c[1]) {
			t.Errorf("want %s, got %v", c[1], ps)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range sound {
		f.Add(c[0])
	}
	for _, c := range mistaken {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		schema, ps := parse(text)
		if schema == nil {
			return
		}
		if _, err := json.Marshal(schema); err != nil || len(ps) > 0 {
			t.Errorf("a schema comes with %v, %v", err, ps)
		}
	})
}
