package cli_test

import (
	"regexp"
	"strings"
	"testing"
)

// ruleWithSchema returns a rule whose watch is on line 5, and whose spec goes on at line 6.
func ruleWithSchema(name, kind, spec string) string {
	return "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:\n  watch: {apiVersion: web.example.com/v1, kind: " + kind + "}\n  " + spec + "\n"
}

func TestTheSchemasInTheManualCountAsCRDs(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindAllStringSubmatch(contentOf(t, "../../docs/schema.md"), -1)
	for _, block := range blocks[1:] {
		if strings.HasPrefix(block[1], "schema:") {
			callKindred(t, ruleWithSchema("site", "Site", strings.ReplaceAll(block[1], "\n", "\n  ")), "validate", "--rules=-").wants(0, "no findings", "")
		}
	}
	dir := t.TempDir()
	rules := putFile(t, dir, "site.yaml", "# kept as written\n"+blocks[0][1])
	const parent = "{apiVersion: web.example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: nginx}}"
	callKindred(t, "", "validate", "--rules", rules).wants(0, "no findings", "")
	callKindred(t, "", "crd", "--rules", rules).wants(0, "name: sites.web.example.com", "")
	callKindred(t, parent, "render", "--rules", rules, "-f=-").wants(0, "replicas: 1", "")
	callKindred(t, strings.Replace(parent, "image", "imag", 1), "render", "--rules", rules, "-f=-").wants(1, "", "spec.image: Required")
	addon := callKindred(t, "", "manifests", "--rules", rules, "--image=example.com/kindred:v1").stdout
	if strings.Contains(addon, "kind: CustomResourceDefinition") {
		t.Errorf("kubectl would apply the CRD unchecked:\n%s", addon)
	}
	if !strings.Contains(addon, "- sites.web.example.com") || !strings.Contains(addon, "# kept as written") {
		t.Errorf("the add-on lacks the right to the CRD, or the rule as it was written:\n%s", addon)
	}
	putFile(t, dir, "parent.yaml", parent)
	test := putFile(t, dir, "test.yaml", `{apiVersion: kindred.yamtam.io/v1, kind: RuleTest, rules: site.yaml,
  tests: [{name: default, parent: parent.yaml, expect: {children: {Deployment/shop: {spec: {replicas: 1}}}}}]}`)
	callKindred(t, "", "test", test).wants(0, "1 passed, 0 failed", "")

	maker := ruleWithSchema("shop", "Shop", "schema: {}\n  steps: [{id: site, apply: {apiVersion: web.example.com/v1, kind: Site, spec: {image: a, replica: 1}}}]")
	callKindred(t, maker, "validate", "--rules=-", "--rules", rules).wants(1, "did you mean `replicas`?", "")
}

func TestAKindHasOneDefinition(t *testing.T) {
	t.Parallel()
	site := ruleWithSchema("site", "Site", "schema: {shortNames: [st]}")
	printed := callKindred(t, site, "crd", "--rules=-").stdout
	dir := t.TempDir()
	callKindred(t, site, "validate", "--rules=-", "--crd", putFile(t, dir, "copy.yaml", printed)).wants(0, "no findings", "")
	edited := putFile(t, dir, "edited.yaml", strings.Replace(printed, "Namespaced", "Cluster", 1))
	callKindred(t, site, "validate", "--rules=-", "--crd", edited).wants(1, "<stdin>:6:3: error: Site is already defined by the CRD at "+edited, "")
	callKindred(t, site+"---\n"+ruleWithSchema("other", "Site", "schema: {}"), "crd", "--rules=-").wants(1, "", "<stdin>:13:3: Site is already defined by rule `site` at <stdin>:6:3")
	callKindred(t, site+"---\n"+ruleWithSchema("other", "Store", "schema: {shortNames: [st]}"), "crd", "--rules=-").wants(1, "", "the name `st` is already taken")
	callKindred(t, ruleWithSchema("site", "Site", "steps: []"), "crd", "--rules=-").wants(1, "", "no rule here has a `schema`")
}

func TestMistakesAroundASchema(t *testing.T) {
	t.Parallel()
	site := ruleWithSchema("site", "Site", "schema: {}")
	for _, c := range [][3]string{
		{"kind: Site", "resource: sites", "5:43: error: a rule with `schema` watches by `kind`"},
		{"kind: Site", "kind: Web_Site", "5:49: error: a kind is a word"},
		{"web.example.com/v1", "apps/v1", "5:23: error: `schema` defines a new kind"},
		{"web.example.com/v1", "web.k8s.io/v1", "5:23: error: the group web.k8s.io is reserved"},
		{"web.example.com/v1", "web.example.com/1", "5:23: error:"},
		{"kind: Rule", "kind: NamespacedRule", "6:3: error: a NamespacedRule cannot have `schema`"},
		{"{}", "{}\n  conversions: [{from: v1, to: v2}]", "7:3: error: `schema` defines one version"},
		{"{}", "{scope: cluster}", "6:19: error: `scope` is Namespaced or Cluster"},
		{"{}", "{plural: Sites}", "6:20: error: `Sites` must be"},
		{"{}", "{shortNames: [a, a]}", "6:28: error: `a` is listed twice"},
		{"{}", "{columns: {A: spec.a}}", "6:25: error: a column takes a JSONPath"},
		{"{}", "{status: {}}", "6:12: error: unknown key `status`"},
		{"{}", "{spec: {a: string | requird=true}}", "6:31: error: unknown marker `requird`"},
	} {
		callKindred(t, strings.Replace(site, c[0], c[1], 1), "validate", "--rules=-").wants(1, c[2], "")
	}
	callKindred(t, ruleWithSchema("site", "Site", "schema: {spec: {size: integer}, columns: {A: .spec.sise}}"), "validate", "--rules=-").wants(0, "did you mean `size`?", "")
	callKindred(t, site+"  steps: [{id: schema, value: 1}]\n  status: {a: '${schema}'}", "validate", "--rules=-").wants(0, "no findings", "")
}
