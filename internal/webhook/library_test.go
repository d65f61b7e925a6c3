package webhook

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/schema"
)

const importsStd = `imports: [std]
---
{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {
  limits: {args: [most, least], value: {most: "${most + 0}", least: "${least}"}},
  spec: {args: [old], value: {disk: "${old.size}", limits: "${limits(old.max, old.min)}", all: ["${limits(old.max, old.min)}"]}}}}}`

func TestAConversionLeavesOutOnlyTheAbsentFieldsOfACall(t *testing.T) {
	r := load(t, watchThings, oneStep,
		`conversions: [{from: v0, to: v1, set: {spec: "${std.spec(self.spec)}"}, remove: [spec.size, spec.max, spec.min]}]`, importsStd)
	to := kschema.GroupVersion{Group: "a.io", Version: "v1"}
	for given, want := range map[string]string{
		`spec: {size: 1, max: 3, min: 2}`: `spec: {disk: 1, limits: {most: 3, least: 2}, all: [{most: 3, least: 2}]}`,
		`spec: {size: 1, max: 3}`:         `spec: {disk: 1, limits: {most: 3}}`,
		`spec: {size: 1}`:                 `spec: {disk: 1}`,
		`spec: {min: 2}`:                  `spec: {limits: {least: 2}}`,
		`status: {}`:                      `status: {}`,
	} {
		got, err := convert(t.Context(), r, &schema.Catalog{}, thing(t, "apiVersion: a.io/v0, "+given), to)
		if diff := cmp.Diff(thing(t, want), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", given, err, diff)
		}
	}
	if _, err := convert(t.Context(), r, &schema.Catalog{}, thing(t, "apiVersion: a.io/v0, spec: {max: many}"), to); err == nil {
		t.Error("a failure in a field was passed over")
	}
}

func TestDefaultsLeaveOutOnlyTheAbsentFieldsOfACall(t *testing.T) {
	r := load(t, watchThings, oneStep, `admission: {defaults: {spec: {limits: "${std.limits(self.spec.max, self.spec.min)}"}}}`, importsStd)
	patch, warnings, err := newWrite(t.Context(), r, thing(t, "spec: {max: 3}"), nil, time.Time{}).defaults()
	got, _ := json.Marshal([]any{patch, warnings})
	const want = `[[{"op":"add","path":"/spec/limits","value":{"most":3}}],["a default is left out, as self.spec.min is not set"]]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
