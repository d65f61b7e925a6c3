package schema

import (
	"slices"
	"strings"
	"testing"
)

func at(t *Type, path string) *Type {
	for key := range strings.SplitSeq(path, ".") {
		t = t.Field(key)
	}
	return t
}

func TestShapes(t *testing.T) {
	c := widgets(t)
	widget, pod := c.Type(gvk("example.com/v1", "Widget")), c.Type(gvk("v1", "Pod"))
	for _, tc := range []struct {
		root *Type
		path string
		want Shape
	}{
		{widget, "metadata.labels", Map},
		{widget, "metadata.creationTimestamp", String},
		{widget, "spec.weights.a", Number},
		{widget, "spec.port", IntOrString},
		{widget, "spec.extra.a.b", Any},
		{widget, "spec.anything", Any},
		{widget, "spec.nothing", ""},
		{pod, "kind", String},
		{pod, "spec.containers", List},
		{pod, "spec.containers.0.resources.limits.cpu", Quantity},
		{pod, "spec.containers.0.livenessProbe.httpGet.port", IntOrString},
		{pod, "spec.volumes.0.configMap.name", String},
		{pod, "spec.replicas", ""},
	} {
		var got Shape
		if found := at(tc.root, tc.path); found != nil {
			got = found.Shape
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.path, got, tc.want)
		}
	}
	if policy := at(pod, "spec.restartPolicy"); !policy.OpenEnum || !slices.Equal(policy.Enum, []any{"Always", "Never", "OnFailure"}) {
		t.Errorf("restartPolicy: got %+v", policy)
	}
}

func TestEveryBuiltinTypeDecodes(t *testing.T) {
	var c Catalog
	for kind := range builtinKinds() {
		if got := at(c.Type(kind), "metadata.name"); got == nil || got.Shape != String {
			t.Errorf("%s has no metadata.name", kind)
		}
	}
	shapes := []Shape{Object, Map, List, String, Integer, Number, Boolean, IntOrString, Quantity, Any}
	for notation, typ := range c.types.types {
		if !slices.Contains(shapes, typ.Shape) {
			t.Errorf("%s has shape %q", notation, typ.Shape)
		}
	}
}

func TestBuiltinTypesLoadOnDemand(t *testing.T) {
	var c Catalog
	c.Kind(gvk("v1", "Pod"))
	c.Type(gvk("rbac.authorization.k8s.io/v1", "Role"))
	if len(c.types.files) != 2 || c.types.files["rbac"] == nil {
		t.Errorf("a Role decoded %d files, want rbac and meta", len(c.types.files))
	}
}

func BenchmarkBuiltinType(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		new(Catalog).Type(gvk("apps/v1", "Deployment"))
	}
}
