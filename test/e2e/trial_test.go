package e2e

import (
	"fmt"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// trialRule returns a rule over Trials with more keys of spec, which are given
// with an indent of two spaces.
func trialRule(spec string) string {
	return harness.Dedent(`
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: trial}
		spec:
		  watch: {apiVersion: lab.example.org/v1, kind: Trial}
		  conditions: [{type: Ready}]
	`) + harness.Dedent(spec)
}

// applyTrial creates a Trial or replaces its spec, given as one line of YAML.
func applyTrial(e *harness.Env, name, spec string) object.Object {
	e.T.Helper()
	return e.Apply(fmt.Sprintf("apiVersion: lab.example.org/v1\nkind: Trial\nmetadata: {name: %s}\nspec: %s", name, spec))
}
