package schema

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

func gvk(apiVersion, kind string) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind)
}

func widgetCRD(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/widget.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func documents(t *testing.T, text string) []source.Document {
	t.Helper()
	docs, err := source.Objects([]source.File{{Name: "crd.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func widgets(t *testing.T) *Catalog {
	t.Helper()
	c, err := NewCatalog(documents(t, widgetCRD(t)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNewCatalogRefuses(t *testing.T) {
	crd := widgetCRD(t)
	for _, tc := range []struct{ old, new, want string }{
		{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1", "not served any more"},
		{"kind: CustomResourceDefinition", "kind: ConfigMap", "expected a CustomResourceDefinition"},
		{"name: widgets.example.com", "name: widgets", "metadata.name must be widgets.example.com"},
		{"group: example.com", "group: example", "with a dot"},
		{"scope: Namespaced", "scope: Global", "Namespaced or Cluster"},
		{"storage: true", "storage: false", "exactly one version"},
		{"name: v1alpha1", "name: v1", "is repeated"},
		{"served: true", "served: sure", "wrong type"},
		{"subresources:", "subresource:", "unknown field"},
		{"count: {type: integer}", "count: {type: int}", `type "int" is none of`},
		{"count: {type: integer}", "count: {}", "must not be empty"},
		{"openAPIV3Schema: {type: object}", "{}", "openAPIV3Schema is required"},
	} {
		_, err := NewCatalog(documents(t, strings.Replace(crd, tc.old, tc.new, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) || !strings.HasPrefix(err.Error(), "crd.yaml:1") {
			t.Errorf("with %q: got %v, want %q at crd.yaml:1", tc.new, err, tc.want)
		}
	}
}

func TestRepeatedCRD(t *testing.T) {
	crd := widgetCRD(t)
	if _, err := NewCatalog(documents(t, crd+"---\n"+crd)); err != nil {
		t.Errorf("the same CRD twice: %v", err)
	}
	_, err := NewCatalog(documents(t, crd+"---\n"+strings.Replace(crd, "minimum: 1", "minimum: 2", 1)))
	if err == nil || !strings.Contains(err.Error(), "already defined, differently") {
		t.Errorf("two different CRDs of one name: got %v", err)
	}
}

func TestKind(t *testing.T) {
	c := widgets(t)
	for _, want := range []object.Kind{
		{GroupVersionKind: gvk("example.com/v1", "Widget"), Resource: "widgets", Namespaced: true, HasStatus: true, Custom: true},
		{GroupVersionKind: gvk("apps/v1", "Deployment"), Resource: "deployments", Namespaced: true, HasStatus: true},
		{GroupVersionKind: gvk("v1", "Endpoints"), Resource: "endpoints", Namespaced: true},
		{GroupVersionKind: gvk("v1", "Namespace"), Resource: "namespaces", HasStatus: true},
		{GroupVersionKind: gvk("storage.k8s.io/v1", "StorageClass"), Resource: "storageclasses"},
	} {
		byKind, _ := c.Kind(want.GroupVersionKind)
		byResource, _ := c.Resource(want.GroupVersion().WithResource(want.Resource))
		if byKind != want || byResource != want {
			t.Errorf("got %#v and %#v, want %#v", byKind, byResource, want)
		}
	}
	for _, unserved := range []schema.GroupVersionKind{gvk("example.com/v1alpha1", "Widget"), gvk("extensions/v1beta1", "Ingress"), gvk("v1", "PodList")} {
		if _, ok := c.Kind(unserved); ok {
			t.Errorf("%s is taken for served", unserved)
		}
	}
}

func TestServedAndOver(t *testing.T) {
	widget, gadget := gvk("example.com/v1", "Widget"), gvk("example.com/v1", "Gadget")
	live := Served(map[object.Kind]*Schema{Guess(widget): nil, Guess(gadget): nil})
	both := widgets(t).Over(live)
	if _, ok := both.Kind(gadget); !ok || both.Type(widget) == nil || live.Type(widget) != nil {
		t.Error("want the cluster's Gadget and the file's Widget, with the cluster's catalog unchanged")
	}
}

func TestMatches(t *testing.T) {
	c := widgets(t)
	for _, tc := range []struct {
		resource, kind string
		want           bool
	}{
		{"widgets", "Widget", true}, {"widgetes", "Widget", false}, {"policies", "Policy", true},
		{"mice", "Mouse", true}, {"cats", "Dog", false}, {"widgets", "Widgets", false},
	} {
		kind := gvk("example.com/v1", tc.kind)
		if got := c.Matches(kind.GroupVersion().WithResource(tc.resource), kind); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestPluralize(t *testing.T) {
	for kind, want := range map[string]string{"Cat": "cats", "Policy": "policies", "Gateway": "gateways", "Redis": "redises", "Settings": "settings", "Box": "boxes"} {
		if got := Pluralize(kind); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}

func TestIsBuiltinGroup(t *testing.T) {
	for group, want := range map[string]bool{"": true, "apps": true, "extensions": true, "networking.k8s.io": true,
		"gateway.networking.k8s.io": false, "k8s.io": false, "metrics.k8s.io": false, "example.com": false} {
		if got := IsBuiltinGroup(group); got != want {
			t.Errorf("%q: got %v", group, got)
		}
	}
}
