package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const shop = "{apiVersion: chain.example.com/v1, kind: Shop, metadata: {name: books}, spec: {sites: [en, fr]}}"

func TestRenderFollowsAChildThatIsAParent(t *testing.T) {
	t.Parallel()
	args := []string{"render", "--rules", "testdata/chain/rules.yaml", "-f", "-", "--now=2030-01-01T00:00:00Z"}
	for name, flags := range map[string][]string{"new": nil, "deleted": {"--observed", "testdata/chain/observed.yaml", "--status"}} {
		got := callKindred(t, shop, append(args, flags...)...).wants(0, "apiVersion: ", "*")
		for line := range strings.Lines(got.stderr) {
			got.stdout += "# " + line
		}
		matchGolden(t, "testdata/chain/"+name+".golden", got.stdout)
	}
	const site = "{apiVersion: chain.example.com/v1, kind: Site, metadata: {name: en}, spec: {title: mine}}"
	callKindred(t, shop+"\n---\n"+site, args...).wants(0, "title: mine", "not followed into rule site: Site default/en is shown already")
}

func TestRenderSaysWhereItStopsFollowing(t *testing.T) {
	t.Parallel()
	for items, c := range map[string]struct {
		note      string
		documents int
	}{
		"[a]":                            {"Shop default/books-a-a-a-a-a-a (rule shop): not followed into rule shop: children are followed only 6 levels down", 7},
		"[a, b, c, d, e, f, g, h, i, j]": {"only 1000 children are followed beneath one parent", 10010},
	} {
		path := filepath.Join(t.TempDir(), "rule.yaml")
		text := `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: shop}, spec: {watch: {apiVersion: chain.example.com/v1, kind: Shop},
  steps: [{id: more, forEach: ` + items + `, apply: {apiVersion: chain.example.com/v1, kind: Shop, metadata: {name: "${self.metadata.name}-${item}"}}}]}}`
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		got := callKindred(t, shop, "render", "--rules", path, "-f", "-").wants(0, "kind: Shop", c.note)
		if n := strings.Count(got.stdout, "kind: Shop"); n != c.documents {
			t.Errorf("with %s: %d children, want %d", items, n, c.documents)
		}
	}
}
