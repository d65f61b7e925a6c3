package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// kindred turns field validation off for an apply, which must not let a misspelt field pass.
func TestAnApplyRefusesUnknownFields(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	client, err := cluster.New(e.Plane.Config(e.Plane.Admin))
	harness.Must(t, err)
	trials := object.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "lab.example.org", Version: "v1", Kind: "Trial"}, Resource: "trials"}
	for _, kind := range []object.Kind{cluster.ConfigMaps(), trials} {
		for _, path := range [][]string{{"misspelt"}, {"metadata", "misspelt"}} {
			o := object.Object{"apiVersion": kind.APIVersion(), "kind": kind.Kind, "metadata": map[string]any{"name": "a", "namespace": e.Namespace}}
			o.Set("x", path...)
			if _, err := client.ApplyNew(t.Context(), kind, o, "test", false); err == nil || !strings.Contains(err.Error(), "misspelt") {
				t.Errorf("%s with %s: got %v, want the field refused", kind.Kind, strings.Join(path, "."), err)
			}
		}
	}
}
