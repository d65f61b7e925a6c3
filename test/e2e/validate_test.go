package e2e

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const misspeltAgentRule = `
	apiVersion: kindred.yamtam.io/v1
	kind: Rule
	metadata: {name: misspelt}
	spec:
	  watch: {apiVersion: yamtam.io/v1alpha1, kind: YamtamAgent}
	  steps:
	    - {id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {tier: "${self.spec.?teir}"}}}`

func TestValidateLiveAgreesWithCRDFiles(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	nobody := e.User("[]")
	live := func(rules string) harness.Result {
		return e.Exec(harness.Command{Args: []string{"validate", "--live", "--rules", rules}, User: nobody})
	}
	// A new CRD's schema is published a moment late.
	e.Eventually("the shipped rules have no findings", func() error {
		if r := live("rules"); r.Code != 0 || !strings.HasSuffix(r.Stdout, "rules: no findings\n") {
			return fmt.Errorf("%s", r)
		}
		return nil
	})

	path := e.File("rule.yaml", harness.Dedent(misspeltAgentRule))
	got, want := live(path), e.Kindred("validate", "--rules", path, "--crd", "examples/yamtam-agent/crd.yaml")
	if got.Code != 1 || got.Stdout != want.Stdout || !strings.Contains(got.Stdout, "did you mean `tier`?") {
		t.Errorf("with --live: %s\nwith --crd: %s", got, want)
	}
	if len(got.Requests.Writes()) > 0 || len(want.Requests) > 0 {
		t.Errorf("with --live: %s\nwith --crd: %s", got.Requests.Writes(), want.Requests)
	}

	other := live(e.File("rule.yaml", strings.Replace(harness.Dedent(misspeltAgentRule), "v1alpha1", "v2", 1)))
	if other.Code != 1 || !strings.Contains(other.Stdout, "did you mean `apiVersion: yamtam.io/v1alpha1`?") {
		t.Errorf("a version that is not served: %s", other)
	}
}

func TestRunLogsFindingsAndGoesOn(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: misspeltAgentRule})
	k.WaitLog("WARN", "`self.spec` has no field `teir`", "misspelt", "did you mean `tier`?")
	e.ApplyFile("examples/yamtam-agent/sample.yaml")
	e.Wait("ConfigMap", "my-agent")
	if n := strings.Count(k.Logs(), "teir"); n != 1 {
		t.Errorf("the finding was logged %d times", n)
	}
}

func TestRunChecksConversionsAgainstEachServedVersion(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.Apply(`
	apiVersion: apiextensions.k8s.io/v1
	kind: CustomResourceDefinition
	metadata: {name: gauges.lint.example.com}
	spec:
	  group: lint.example.com
	  scope: Namespaced
	  names: {kind: Gauge, plural: gauges}
	  versions:
	    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {level: {type: integer}}}}}
	    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}`)
	const rule = `
	apiVersion: kindred.yamtam.io/v1
	kind: Rule
	metadata: {name: gauge}
	spec:
	  watch: {apiVersion: lint.example.com/v1, resource: gauges}
	  conversions: [{from: v1beta1, to: v1, set: {level: "${self.sise}"}}]`
	path := e.File("rule.yaml", harness.Dedent(rule))
	e.Eventually("validate finds the slip", func() error {
		if r := e.Kindred("validate", "--live", "--rules", path); !strings.Contains(r.Stdout, "did you mean `size`?") {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	e.Start(harness.Operator{Text: rule}).WaitLog("WARN", "did you mean `size`?")
}
