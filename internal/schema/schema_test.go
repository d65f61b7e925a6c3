package schema

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/object"
)

func widget(t *testing.T, body string) object.Object {
	t.Helper()
	return documents(t, "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"+body)[0].Object
}

func TestAdmit(t *testing.T) {
	s := widgets(t).Schema(gvk("example.com/v1", "Widget"))
	for body, want := range map[string]string{
		"spec: {}":                           "spec.size: Required value",
		"spec: {size: tiny}":                 `Unsupported value: "tiny"`,
		"spec: {size: small, replicas: 0}":   "greater than or equal to 1",
		"spec: {size: small, replicas: '2'}": "must be of type integer",
		"spec: {size: small, replica: 2}":    "unknown field \"spec.replica\" (did you mean `replicas`?)",
		"spec: {size: small, replicas: 6}":   "only a large one has over 5",
	} {
		if _, err := s.Admit(widget(t, body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
	o := widget(t, "spec: {size: small, extra: {a: 1}}\nstatus: {count: 1, stray: 2}")
	warnings, err := s.Admit(o)
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "status.stray") {
		t.Errorf("got warnings %q and error %v", warnings, err)
	}
	if diff := cmp.Diff(widget(t, "spec: {size: small, replicas: 1, extra: {a: 1}}\nstatus: {count: 1}"), o); diff != "" {
		t.Error(diff)
	}
}

func TestDoubles(t *testing.T) {
	o := widget(t, "spec: {replicas: 1, ratio: 1, weights: {a: 2}, points: [3, 3.5], extra: {ratio: 4}}")
	widgets(t).Schema(o.GVK()).Doubles(o)
	want := map[string]any{"replicas": int64(1), "ratio": 1.0, "weights": map[string]any{"a": 2.0}, "points": []any{3.0, 3.5}, "extra": map[string]any{"ratio": int64(4)}}
	if diff := cmp.Diff(want, o["spec"]); diff != "" {
		t.Error(diff)
	}
}

func TestFitStatus(t *testing.T) {
	c := widgets(t)
	for _, tc := range []struct {
		version string
		want    map[string]any
		dropped []string
	}{
		{"v1", map[string]any{"count": int64(1), "phase": "Pending"}, []string{"status.stray"}},
		{"v1alpha1", map[string]any{}, []string{"status"}},
		{"v9", map[string]any{"count": int64(1), "stray": true}, nil},
	} {
		status := map[string]any{"count": int64(1), "stray": true}
		dropped := c.Schema(gvk("example.com/"+tc.version, "Widget")).FitStatus(status)
		if diff := cmp.Diff(tc.want, status) + cmp.Diff(tc.dropped, dropped); diff != "" {
			t.Errorf("%s: %s", tc.version, diff)
		}
	}
}

func TestNilSchemaDoesNothing(t *testing.T) {
	var s *Schema
	o := widget(t, "spec: {ratio: 1}")
	s.Doubles(o)
	if warnings, err := s.Admit(o); warnings != nil || err != nil || s.Type() != nil || !cmp.Equal(o, widget(t, "spec: {ratio: 1}")) {
		t.Errorf("got %v, %v, %v", warnings, err, o)
	}
}

func TestFromOpenAPI(t *testing.T) {
	schemas, err := FromOpenAPI([]byte(`{"openapi": "3.0.0", "components": {"schemas": {
		"Widget": {"type": "object", "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
			"properties": {"metadata": {"allOf": [{"$ref": "#/meta.v1.ObjectMeta"}]}, "other": {"$ref": "#/Other"},
				"spec": {"type": "object", "description": "text", "properties": {"ratio": {"type": "number"}}}}},
		"WidgetList": {"type": "object", "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "WidgetList"}],
			"properties": {"metadata": {"allOf": [{"$ref": "#/meta.v1.ListMeta"}]}}},
		"Scale": {"type": "object", "x-kubernetes-group-version-kind": [{"group": "autoscaling", "version": "v1", "kind": "Scale"}]}}}}`))
	if err != nil || len(schemas) != 1 {
		t.Fatalf("got %v, %v; want only Widget", schemas, err)
	}
	root := schemas["Widget"].Type()
	if at(root, "spec.ratio").Shape != Number || at(root, "other").Shape != Any || at(root, "metadata.name").Shape != String || at(root, "spec").Description != "" {
		t.Errorf("got %+v", root)
	}
	for _, doc := range []string{"<html>", `{"swagger": "2.0"}`} {
		if _, err := FromOpenAPI([]byte(doc)); err == nil {
			t.Errorf("%s is accepted", doc)
		}
	}
}
