package webhook

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

func TestConvert(t *testing.T) {
	r := load(t, watchThings, oneStep, "conversions:",
		`- {from: v0, to: v1, set: {spec: {count: "${self.spec.?size}"}}, remove: [spec.size]}`,
		`- {from: v1, to: v0, set: {spec: {size: "${self.spec.?count}"}}, remove: [spec.count]}`,
		`- {from: v1, to: v2, set: {spec: {count: {most: "${self.spec.count + 0}"}}}, remove: [spec.count]}`,
		`- {from: v2, to: v1, set: {spec: {count: "${self.spec.count.most}"}}, remove: [spec.count]}`)
	for _, c := range [][2]string{
		{`apiVersion: a.io/v0, spec: {size: 2, other: [a]}, status: {b: 1}`, `spec: {count: 2, other: [a]}, status: {b: 1}`},
		{`apiVersion: a.io/v0, spec: {size: 9007199254740993}`, `apiVersion: a.io/v2, spec: {count: {most: 9007199254740993}}`},
		{`apiVersion: a.io/v0, spec: {}`, `apiVersion: a.io/v2, spec: {}`},
		{`apiVersion: a.io/v0`, `apiVersion: a.io/v2`},
		{`apiVersion: a.io/v0, spec: {size: 0}`, `apiVersion: a.io/v3, spec: {count: 0}`},
		{`apiVersion: a.io/v0, spec: {size: 1, count: 2}`, `apiVersion: a.io/v0, spec: {size: 1, count: 2}`},
	} {
		for i := range c {
			given, want := thing(t, c[i]), thing(t, c[1-i])
			got, err := convert(t.Context(), r, &schema.Catalog{}, given, want.GVK().GroupVersion())
			if diff := cmp.Diff(want, got) + cmp.Diff(thing(t, c[i]), given); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", c[i], err, diff)
			}
		}
	}
	for parent, want := range map[string]string{
		`spec: {count: many}`: `rule r cannot convert Thing n/t from v1 to v2: r.yaml:10:.*`,
		`apiVersion: b.io/v1`: `rule r converts between versions of a.io, .*`,
	} {
		if _, err := convert(t.Context(), r, &schema.Catalog{}, thing(t, parent), kschema.GroupVersion{Group: "a.io", Version: "v2"}); err == nil {
			t.Errorf("%s was converted", parent)
		} else {
			wantMatch(t, parent, err.Error(), want)
		}
	}
}

func TestExampleIsTheShippedRuleWithWebhooks(t *testing.T) {
	read := func(path string) map[string]any {
		data, err := os.ReadFile("../../" + path)
		var problems source.Problems
		nodes := source.Parse(source.File{Name: path, Data: data}, &problems)
		if err != nil || len(problems) > 0 {
			t.Fatal(err, problems)
		}
		spec, _ := nodes[0].Get("spec").JSON().(map[string]any)
		return spec
	}
	example := read("examples/application/webhooks/rule.yaml")
	delete(example, "admission")
	delete(example, "conversions")
	if diff := cmp.Diff(read("rules/application.yaml"), example); diff != "" {
		t.Errorf("examples/application/webhooks/rule.yaml (+) differs from rules/application.yaml (-):\n%s", diff)
	}
}
