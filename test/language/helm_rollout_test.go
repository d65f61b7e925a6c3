package language

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

const stagedChartRule = `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: staged-chart}
spec:
  rollout: {maxDeletions: 0, maxUnavailable: 1}
  watch: {apiVersion: cases.test/v1, kind: Thing}
  conditions: [{type: Ready}]
  steps:
    - id: chart
      helm: {chart: ./web, values: "${self.spec}"}
    - id: objects
      forEach: ${chart}
      kinds: [{apiVersion: v1, kind: ConfigMap}, {apiVersion: v1, kind: Secret}]
      apply: ${item}
`

// The two objects share a name, so the ConfigMap gets the Secret's loop key when that goes.
const (
	stagedSecret = `
{{- if not .Values.bare }}
{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }} }, stringData: {password: swordfish}}
{{- end }}
`
	stagedConfig = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {edition: first, size: {{ .Values.size | default "1" | toJson }} } }`
)

func TestAChartsEditIsRolledOutWithinTheLimits(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	dir, write := newFolder(t)
	write("rule.yaml", stagedChartRule)
	write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	write("web/templates/all.yaml", stagedSecret+"---\n"+stagedConfig)
	env := []string{harness.PathWith(filepath.Dir(harness.Tool(t, "helm")))}
	stateNamespace := e.NewNamespace().Namespace
	k := e.Start(harness.Operator{Rules: []string{dir}, Env: env, StateNamespace: stateNamespace, Flags: []string{"--reload-delay=100ms"}})
	for _, name := range []string{"blog", "shop"} {
		e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: " + name + "}, spec: {}}")
		e.Wait("Thing", name, harness.Condition("Ready", "True"))
	}
	blog, shop := e.Get("ConfigMap", "blog"), e.Get("ConfigMap", "shop")

	// The Secret goes in the pass in which the ConfigMap is refused.
	e.Patch("Thing", "blog", "spec: {bare: true, size: 2}")
	e.Wait("Thing", "blog", harness.Condition("Ready", "False"))
	k.Settle()
	e.Expect("ConfigMap", "blog", harness.Unchanged(blog))
	e.Patch("Thing", "blog", "spec: {size: null}")
	e.WaitGone("Secret", "blog")
	e.Wait("Thing", "blog", harness.Condition("Ready", "True"))

	// A held change updates nothing either, so its removal was counted before any parent moved.
	second := strings.Replace(stagedConfig, "first", "second", 1)
	write("web/templates/all.yaml", second)
	held := k.WaitLog("the change is held", "1 Secret")
	e.Expect("ConfigMap", "shop", harness.Unchanged(shop))
	e.Expect("Secret", "shop")

	// These render the stored chart.
	view := []string{"-n", e.Namespace, "--state-namespace", stateNamespace}
	tree := e.Exec(harness.Command{Args: append([]string{"tree", "Thing/shop"}, view...), Env: env})
	if !strings.Contains(tree.Stdout, "ConfigMap") || strings.Contains(tree.String(), "swordfish") {
		t.Errorf("tree lacks a child or shows a Secret: %s", tree)
	}
	watch := e.Launch(harness.Command{Args: append([]string{"watch"}, view...), Env: env})
	watch.WaitOutput("ADDED Thing", "/shop")

	revision := regexp.MustCompile(`rollout.approve to (\w+)`).FindStringSubmatch(held)
	if revision == nil {
		t.Fatalf("no revision to approve in %s", held)
	}
	write("rule.yaml", strings.Replace(stagedChartRule, "rollout: {", "rollout: {approve: '"+revision[1]+"', ", 1))
	e.WaitGone("Secret", "shop")
	k.WaitLog("rolled out")
	if now := e.Expect("ConfigMap", "shop", harness.Has("data: {edition: second}")); now.UID() != shop.UID() {
		t.Error("the ConfigMap was made anew when the Secret of its name went")
	}
	// watch keeps the chart that it started with, which still has the Secret.
	watch.WaitOutput("create Secret")
	if output := watch.Output(); strings.Contains(output, "swordfish") || strings.Contains(output, "c3dvcmRmaXNo") {
		t.Errorf("watch shows a Secret:\n%s", output)
	}

	// A chart that fails to render reaches one parent, and costs it no child.
	write("web/templates/all.yaml", `{{ fail "no such edition" }}`)
	k.WaitLog("the rollout has halted", "no such edition")
	e.Expect("ConfigMap", "blog", harness.Has("data: {edition: second}"))
	e.Expect("ConfigMap", "shop", harness.Has("data: {edition: second}"))
	ready := slices.DeleteFunc(e.List("Thing", ""), func(o object.Object) bool { return harness.Condition("Ready", "True")(o) != nil })
	if len(ready) != 1 {
		t.Errorf("%d parents are still ready, want 1", len(ready))
	}
}
