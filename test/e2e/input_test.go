package e2e

import (
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const sharesRule = `
	  steps:
	    - id: shares
	      apply:
	        apiVersion: v1
	        kind: ConfigMap
	        metadata: {name: "${self.spec.name}"}
	        data: {each: "${string(100 / self.spec.heads)}"}
`

func TestBadStartSaysWhyAndChangesNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	good := e.File("rule.yaml", trialRule(sharesRule))
	applyTrial(e, "cake", `{name: cake, heads: 4}`)
	mustSucceed(t, runOnce(e, "--rules", good))
	child := e.Get("ConfigMap", "cake")
	// A run that got as far as a pass would now replace the child.
	applyTrial(e, "cake", `{name: pie, heads: 5}`)

	spoiled := func(old, with string) string {
		return e.File("bad.yaml", strings.Replace(trialRule(sharesRule), old, with, 1))
	}
	nowhere := e.FreeAddress()
	unreachable := e.File("kubeconfig", `
		{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],
		 clusters: [{name: c, cluster: {server: "https://`+nowhere+`"}}]}
	`)
	for name, test := range map[string]struct{ args, says []string }{
		"unknown key":         {[]string{"--rules", spoiled("apply:", "aply:")}, []string{"bad.yaml:9:7:", "did you mean `apply`"}},
		"bad expression":      {[]string{"--rules", spoiled("100 /", "100 / /")}, []string{"bad.yaml:13:"}},
		"bad YAML":            {[]string{"--rules", spoiled("kind: ConfigMap", "kind: a: b")}, []string{"bad.yaml:11:"}},
		"one bad file of two": {[]string{"--rules", good, "--rules", e.File("bad.yaml", "[")}, []string{"bad.yaml:1:"}},
		"empty file":          {[]string{"--rules", e.File("empty.yaml", "")}, []string{"empty.yaml", "should hold a rule"}},
		"missing file":        {[]string{"--rules", good, "--rules", "absent.yaml"}, []string{"absent.yaml"}},
		"missing CRD file":    {[]string{"--rules", good, "--crd", "absent.yaml"}, []string{"absent.yaml"}},
		"unknown parameter":   {[]string{"--rules", good, "--set", "trial.size=1"}, []string{"size"}},
		"missing kubeconfig":  {[]string{"--rules", good, "--kubeconfig", "absent.conf"}, []string{"absent.conf"}},
		"unreachable cluster": {[]string{"--rules", good, "--kubeconfig", unreachable}, []string{nowhere}},
	} {
		t.Run(name, func(t *testing.T) {
			e := e.For(t)
			result := runOnce(e, test.args...)
			if result.Code < 1 || result.Stdout != "" || strings.Contains(result.Stderr, "goroutine") || strings.Contains(result.Stderr, "Usage:") {
				t.Errorf("want a plain failure: %s", result)
			}
			for _, text := range test.says {
				if !strings.Contains(result.Stderr, text) {
					t.Errorf("the message lacks %q: %s", text, result)
				}
			}
			if writes := result.Requests.Writes(); len(writes) > 0 {
				t.Errorf("kindred wrote:%s", writes)
			}
			e.Expect("ConfigMap", "cake", harness.Unchanged(child))
		})
	}
}

func TestParentThatCannotBeRenderedKeepsItsChild(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: trialRule(sharesRule)})
	parent := applyTrial(e, "cake", `{name: cake, heads: 4}`)
	child := e.Wait("ConfigMap", "cake")

	for _, test := range []struct{ spec, says string }{
		{`{name: cake, heads: 0}`, "division by zero"},
		{`{name: cake}`, "self.spec.heads"},
		{`{heads: 5}`, "self.spec.name"},
		{`{name: "", heads: 5}`, "name is empty"},
		{`{name: Not_A_Name, heads: 5}`, "Not_A_Name"},
	} {
		applyTrial(e, "cake", test.spec)
		e.Wait("Trial", "cake", harness.NotReady("shares", test.says))
		e.WaitEvent(parent, "Warning", test.says)
		k.WaitLog("cake", test.says)
	}
	k.Restart()
	k.WaitLog("cake", "Not_A_Name")
	k.Stop()
	e.Expect("ConfigMap", "cake", harness.Unchanged(child))

	k.Start()
	applyTrial(e, "cake", `{name: cake, heads: 5}`)
	e.Wait("Trial", "cake", harness.Ready())
	e.Expect("ConfigMap", "cake", harness.Has(`data: {each: "20"}`))
}
