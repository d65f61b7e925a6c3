package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const teamRule = `apiVersion: kindred.yamtam.io/v1
kind: NamespacedRule
metadata: {name: site}
spec:
  serviceAccountName: robot
  params: {path: /a}
  watch: {apiVersion: v1, kind: ConfigMap}
  endpoints: {api: {url: "https://example.com"}}
  steps:
    - {id: copy, apply: {apiVersion: v1, kind: Secret}}
    - {id: call, http: {endpoint: api, method: PUT, path: "${params.path}", undo: {method: DELETE, path: /a}}}
`

const teamRuleTest = `apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: rule.yaml
rule: site
tests:
  - name: it undoes with no finalizer
    params: {path: b}
    parent: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}
    expect: {state: ready, finalizers: [], requests: [{method: PUT, path: /b}]}
    then:
      - delete: true
        expect: {state: gone, requests: [{method: DELETE, path: /a}]}
`

func TestCommandsTakeANamespacedRule(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	rules, pinned := write("rule.yaml", teamRule), write("pinned.yaml", strings.Replace(teamRule, "name: site", "name: site, namespace: shop", 1))
	const parent = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"

	callKindred(t, "", "validate", "--rules", rules).wants(0, "no findings", "")
	callKindred(t, parent, "render", "--rules", rules, "-f", "-", "-n", "shop", "--set", "site.path=b").wants(0, "namespace: shop", "(rule shop/site): not sent: PUT /b")
	callKindred(t, parent, "render", "--rules", pinned, "-f", "-").wants(0, "", "the rule works only in namespace shop")
	callKindred(t, "", "test", write("rule_test.yaml", teamRuleTest)).wants(0, "1 passed", "")
	callKindred(t, "", "run", "--rules", pinned, "--allow-endpoint", "https://example.com").wants(2, "", "with no scheme or path")

	for _, c := range []struct {
		old, new string
		code     int
		want     string
	}{
		{"kind: Secret", "kind: Namespace", 1, "Namespace is cluster-scoped, and a NamespacedRule stays in its own namespace"},
		{"kind: ConfigMap", "kind: Node", 1, "Node is cluster-scoped, and a NamespacedRule"},
		{"kind: Secret", "kind: Secret, metadata: {namespace: other}", 1, "its own namespace, shop, and cannot reach other"},
		{"id: copy", "id: copy, anyNamespace: true", 0, "`anyNamespace` has no effect"},
	} {
		callKindred(t, strings.Replace(teamRule, c.old, c.new, 1), "validate", "--rules", "-", "-n", "shop").wants(c.code, c.want, "")
	}
	callKindred(t, "{apiVersion: v1, kind: Node, metadata: {name: a}}", "render", "-f", "-", "--rules", write("nodes.yaml", strings.Replace(teamRule, "ConfigMap", "Node", 1))).
		wants(1, "", "Node is cluster-scoped")
}
