package addon_test

import (
	"maps"
	"slices"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

func TestConfigMapHoldsTheImportedLibraries(t *testing.T) {
	t.Parallel()
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.a.b}, spec: {group: a.b,
  scope: Cluster, names: {kind: W, plural: ws}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}` + "\n---\n"
	// The second template sorts before the first, which it uses.
	library := func(name string) string {
		return "{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: " + name + `}, spec: {templates: {z: {value: "a\n\n  b\n\n"}, a: {value: "${z()}"}}}}` + "\n"
	}
	files := []source.File{
		file("rule.yaml", `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: one}, spec: {watch: {apiVersion: v1, kind: Pod}, imports: [std, mixed, piped]}}`),
		file("lib/std.yaml", library("std")), file("mixed.yaml", crd+library("mixed")), file(source.Stdin, library("piped")), file("spare.yaml", library("spare")),
	}
	a, err := derive(t, nil, files...)
	if err != nil {
		t.Fatal(err)
	}
	data := a.Objects[slices.IndexFunc(a.Objects, func(o object.Object) bool { return o.Text("kind") == "ConfigMap" })].Map("data")
	keys := slices.Sorted(maps.Keys(data))
	if !slices.Equal(keys, []string{"mixed.yaml", "piped.yaml", "rule.yaml", "std.yaml"}) || data["std.yaml"] != library("std") {
		t.Fatalf("the ConfigMap holds %q", data)
	}
	var mounted []source.File
	for _, key := range keys {
		mounted = append(mounted, file(key, data.Text(key)))
	}
	if set := load(t, mounted...); len(set.CRDs) > 0 || set.Rules[0].Revision != load(t, files...).Rules[0].Revision {
		t.Errorf("the library beside a CRD has become:\n%s", data["mixed.yaml"])
	}
}
