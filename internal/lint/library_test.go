package lint

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/source"
)

const stdLibrary = `apiVersion: kindred.yamtam.io/v1
kind: Library
metadata: {name: std}
spec:
  templates:
    name: {args: [o], value: "${o.metadata.name}"}
    labels: {args: [o], value: {app: "${std.name(o)}"}}
    next: {args: [v], value: "${v + 1}"}
    data: {args: [v], value: {a: "${v}"}}
    meta: {value: {name: a, lables: {}}}
    maybe: {args: [o], value: "${o.spec.?elsewhere.orValue(has(o.spec.unheard) ? o.spec.unheard : '')}"}
    slip: {args: [o], value: "${o.?metadata.?namme}"}
`

func TestEachUseIsCheckedWithItsArguments(t *testing.T) {
	t.Parallel()
	catalog := catalogOf(t, "testdata/crds.yaml")
	configMap := func(rest string) string {
		return "steps: [{id: a, apply: {apiVersion: v1, kind: ConfigMap, " + rest + "}}]"
	}
	for spec, want := range map[string][]string{
		configMap("metadata: {name: a, labels: '${std.labels(self)}'}, data: '${std.data(std.maybe(self))}'"): nil,
		"status: {a: '${[std.next(1), std.next(\"a\"), std.next(true)]}'}": {
			"error rule.yaml:7:32: in std.next at std.yaml:8:35: `+` cannot be applied to a string and an integer",
			"error rule.yaml:7:47: in std.next at std.yaml:8:35: `+` cannot be applied to a boolean and an integer"},
		"status: {a: '${std.labels(self.metadata)}'}": {
			"error rule.yaml:7:18: in std.labels at std.yaml:7:41: in std.name at std.yaml:6:35: `o` has no field `metadata`"},
		"status: {a: '${std.labels(self).ap}'}":                              {"error rule.yaml:7:35: this value has no field `ap`"},
		"status: {a: '${std.slip(self)}'}":                                   {"warning rule.yaml:7:18: in std.slip at std.yaml:12:46: `o.metadata` has no field `namme`"},
		configMap("metadata: {name: a}, data: '${std.data(1)}'"):             {"error rule.yaml:7:90: in std.data at std.yaml:9:37: `data.a` of ConfigMap takes a string, not an integer"},
		configMap("metadata: '${std.meta()}'"):                               {"error rule.yaml:7:73: in std.meta at std.yaml:10:29: `metadata` of ConfigMap has no field `lables`"},
		"status: {a: 1}":                                                     {"warning rule.yaml:6:13: nothing uses the library `std`"},
		"admission: {defaults: {metadata: {labels: '${std.labels(self)}'}}}": nil,
	} {
		var got []string
		file := parseSample("\nimports: [std]\n" + spec).file
		for _, f := range check(t, catalog, file, source.File{Name: "std.yaml", Data: []byte(stdLibrary)}) {
			if !strings.Contains(f.Message, "status") {
				got = append(got, fmt.Sprintf("%s %s: %s", f.Severity, f.Pos, f.Message))
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s\ngot  %q\nwant %q", spec, got, want)
		}
	}
}
