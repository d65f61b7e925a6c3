// Package ops tests what an operator of kindred relies on: elections, shards,
// reloads, probes, metrics and the release of a retired rule.
package ops

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{CRDs: []string{"testdata/widget.yaml"}, NoExamples: true, NoControllers: true})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

// ruleOver returns a rule over a kind of ops.example.com that has the steps given, one to a line.
func ruleOver(kind, name string, steps ...string) string {
	return "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:\n" +
		"  watch: {apiVersion: ops.example.com/v1, kind: " + kind + "}\n  steps:\n    - " + strings.Join(steps, "\n    - ") + "\n"
}

// configMap returns a step that makes the ConfigMap PARENT-ID.
func configMap(id, text string) string {
	return fmt.Sprintf(`{id: %s, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-%[1]s"}, data: {text: %q}}}`, id, text)
}

// echo is a rule that copies a Widget's text to the ConfigMap PARENT-copy and to its status.
func echo() string {
	return ruleOver("Widget", "echo", configMap("copy", "${self.spec.text}")) + "  status: {text: '${copy.data.text}'}\n"
}

func widget(e *harness.Env, name, text string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: ops.example.com/v1, kind: Widget, metadata: {name: %s}, spec: {text: %q}}`, name, text))
}

func hasText(text string) harness.Check { return harness.Has(fmt.Sprintf(`data: {text: %q}`, text)) }

func waitEcho(e *harness.Env, name, text string) {
	e.T.Helper()
	e.Wait("Widget", name, harness.Has(fmt.Sprintf(`status: {text: %q}`, text)))
	e.Expect("ConfigMap", name+"-copy", hasText(text))
}

// wroteNothing fails the test if a process has written more than Leases since its mark.
func wroteNothing(t *testing.T, k *harness.Kindred) {
	t.Helper()
	if writes := k.Requests().Writes().Except("leases"); len(writes) > 0 {
		t.Fatalf("%s wrote:%s", k, writes)
	}
}
