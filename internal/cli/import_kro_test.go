package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
)

const shopDefinition = "../importer/kro/testdata/shop/definition.yaml"

func expectCall(t *testing.T, stdin string, code int, want string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	got := Execute(t.Context(), args, Streams{In: strings.NewReader(stdin), Out: &out, Err: &out}, builtin.Actions())
	if got != code || !strings.Contains(out.String(), want) {
		t.Errorf("%q exits %d, want %d and %q:\n%s", args, got, code, want, &out)
	}
}

func TestAnImportedDefinitionPassesAndOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	rulePath := filepath.Join(dir, "rule.yaml")
	expectCall(t, "", 0, "of kro's conditions only Ready", "import", shopDefinition, "--dir", dir)
	expectCall(t, "", 0, "", "validate", "--rules", rulePath)
	expectCall(t, "", 0, "1 passed, 0 failed", "test", dir)

	if err := os.Remove(rulePath); err != nil {
		t.Fatal(err)
	}
	expectCall(t, "", 1, "sample.yaml exists, so nothing was written", "import", shopDefinition, "--dir", dir)
	if _, err := os.Stat(rulePath); err == nil {
		t.Error("a refused import has left a rule")
	}
	expectCall(t, "", 0, "take `adopt` out", "import", shopDefinition, "--adopt", "--dir", t.TempDir())
	expectCall(t, "", 2, "give one path", "import")
}

func TestAnotherToolsFileAsRulesPointsTheWay(t *testing.T) {
	expectCall(t, "", 1, "kindred import "+shopDefinition, "validate", "--rules", shopDefinition)
	for text, want := range map[string]string{
		"{apiVersion: metacontroller.k8s.io/v1alpha1, kind: CompositeController}": "docs/migrating.md",
		"{apiVersion: metacontroller.k8s.io/v1alpha1, kind: DecoratorController}": "docs/migrating.md",
		"- {group: web.example.com, version: v1, kind: Site, chart: charts/site}": "kindred import charts/site",
		"{apiVersion: v2, name: site, version: 0.1.0}":                            "this is a Helm chart",
	} {
		expectCall(t, text, 1, want, "validate", "--rules", "-")
	}
}
