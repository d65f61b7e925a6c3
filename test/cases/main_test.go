// Package cases holds kindred to the promises of its rules language, on a real
// control plane. Each test is named after the promise that it keeps.
package cases

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

var suite = harness.New(harness.Options{CRDs: []string{"testdata/crds.yaml"}, NoExamples: true})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

const (
	finalizer = "kindred.yamtam.io/case"
	// children selects what the rule named case has made.
	children = "kindred.yamtam.io/rule=case"
)

// namedRule completes the spec of a rule. Unless the spec says otherwise, the
// rule watches Things and reports its outcome as Ready.
func namedRule(name, spec string) string {
	spec = "\n" + strings.TrimSpace(harness.Dedent(spec))
	for _, line := range []string{"watch: {apiVersion: cases.test/v1, kind: Thing}", "conditions: [{type: Ready}]"} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains(spec, "\n"+key) {
			spec += "\n" + line
		}
	}
	return "---\napiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:" + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

func rule(spec string) string { return namedRule("case", spec) }

// fixture is one test's namespace, with its own kindred.
type fixture struct {
	*harness.Env
	k *harness.Kindred
	// kind is that of the parents.
	kind string
}

// prepare makes the test a parallel one, and gives it a namespace.
func prepare(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return &fixture{Env: suite.Env(t), kind: "Thing"}
}

// begin is prepare and run.
func begin(t *testing.T, spec string, flags ...string) *fixture {
	t.Helper()
	return prepare(t).run(spec, flags...)
}

func (c *fixture) run(spec string, flags ...string) *fixture {
	c.T.Helper()
	c.k = c.Start(harness.Operator{Text: rule(spec), Flags: flags})
	return c
}

// rewrite changes the rule while kindred is down.
func (c *fixture) rewrite(spec string) {
	c.T.Helper()
	c.k.Stop()
	c.k.SetRules(rule(spec))
	c.k.Start()
}

// put gives a parent its whole spec, then waits until it passes the checks.
func (c *fixture) put(name, spec string, checks ...harness.Check) object.Object {
	c.T.Helper()
	parent := c.Object(fmt.Sprintf("apiVersion: cases.test/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s", c.kind, name, spec))
	if old := c.Find(c.kind, name); old == nil {
		c.ApplyObjects(parent)
	} else {
		// The server refuses an apply that leaves the spec empty.
		patch, _ := json.Marshal(object.Object{"spec": object.MergePatch(old.Map("spec"), parent.Map("spec"))})
		c.Patch(c.kind, name, string(patch))
	}
	return c.Wait(c.kind, name, checks...)
}

// spares fails the test if kindred has deleted any of a resource, or does in the next second.
func (c *fixture) spares(resource string) {
	c.T.Helper()
	c.Consistently("nothing deleted", func() error {
		if deletes := c.k.Requests().To(resource).Where(func(r plane.Request) bool { return r.Verb == "delete" }); len(deletes) > 0 {
			return fmt.Errorf("kindred sent:%s", deletes)
		}
		return nil
	})
}

func (c *fixture) linesWith(text string) (n int) {
	for line := range strings.Lines(c.k.Logs()) {
		if strings.Contains(line, text) {
			n++
		}
	}
	return n
}

func has(fields string) harness.Check { return harness.Has(fields) }

func ready() harness.Check { return harness.Condition("Ready", "True") }

func failed(texts ...string) harness.Check {
	return harness.Condition("Ready", "False", append(texts, "Failed: ")...)
}

func waiting(texts ...string) harness.Check {
	return harness.Condition("Ready", "False", append(texts, "Progressing: ")...)
}

func deleting(texts ...string) harness.Check {
	return harness.Condition("Ready", "False", append(texts, "Deleting: ")...)
}

func sameUID(old object.Object) harness.Check {
	return has(fmt.Sprintf("metadata: {uid: %q}", old.UID()))
}

func ownedBy(parent object.Object) harness.Check {
	return has(fmt.Sprintf("metadata: {ownerReferences: [{uid: %q, controller: true}]}", parent.UID()))
}

func unowned() harness.Check { return has("metadata: {ownerReferences: null}") }

func held(want bool) harness.Check {
	return func(o object.Object) error {
		if got := o.Strings("metadata", "finalizers"); slices.Contains(got, finalizer) != want {
			return fmt.Errorf("the finalizers are %q", got)
		}
		return nil
	}
}
