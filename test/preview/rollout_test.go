package preview

import (
	"regexp"
	"strings"
	"testing"

	"yamtam.io/kindred/test/fault"
)

// limited returns a rule that makes a ConfigMap for each parent whose foo is not "off". Its parameter renames them.
func limited(rollout string) string {
	return ruleFor(`
		  rollout: {` + rollout + `}
		  params: {suffix: old}
		  steps:
		    - id: settings
		      when: ${self.spec.foo != 'off'}
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-${params.suffix}"}}`)
}

const rename = "--set=trial.suffix=new"

func (b *fixture) revision(summary string) string {
	b.T.Helper()
	match := regexp.MustCompile(`^rule trial: revision ([0-9a-f]{10})\n`).FindStringSubmatch(summary)
	if match == nil {
		b.T.Fatalf("no revision in:\n%s", summary)
	}
	return match[1]
}

func TestSummaryCountsRemovalsFirstAndFailOnSeesEachKind(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  params: {suffix: old, image: old, route: true, word: old, broken: false}
		  endpoints: {out: {url: "`+fault.NewRoutes(t, nil).URL+`"}}
		  steps:
		    - id: settings
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${params.suffix}"}, data: {word: "${params.word}"}}
		    - id: job
		      recreate: true
		      apply:
		        apiVersion: batch/v1
		        kind: Job
		        spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "${params.image}"}]}}}
		    - id: route
		      when: ${params.route}
		      http: {endpoint: out, method: PUT, path: /r, body: {}, undo: {method: DELETE, path: /r}}
		    - id: refused
		      when: ${params.broken}
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: refused}, data: {"no key": a}}`))
	b.Apply(parent("one", "hello"))
	b.runOnce()
	const replace, undo, failOn = "--set=trial.image=new", "--set=trial.route=false", "--fail-on=delete"
	unchanged := b.preview(0, "diff", "--summary", failOn).Stdout
	b.preview(1, "diff", failOn, "--set=trial.word=new")
	for _, change := range []string{rename, replace, undo} {
		b.has(b.preview(3, "diff", failOn, change).Stderr, "would be deleted, replaced or undone")
	}
	b.preview(2, "diff", failOn, replace, "--set=trial.broken=true")

	summary := b.preview(1, "diff", "--summary", rename, replace, undo).Stdout
	want := "rule trial: revision " + b.revision(summary) + `
  delete         1 ConfigMap
  replace        1 Job
  undo           1 request
  create         1 ConfigMap
  finalizers     1 CRDResource
1 of 1 parent: 1 to create, 1 to replace, 1 to delete, 1 finalizer change, 1 request
`
	if summary != want || b.revision(unchanged) == b.revision(summary) {
		t.Errorf("want:\n%sgot:\n%sand with no change:\n%s", want, summary, unchanged)
	}
	if result := b.Exec(b.command("diff", "--fail-on=change")); result.Code != 2 || !strings.Contains(result.Stderr, "--fail-on takes delete") {
		t.Errorf("with an unknown --fail-on: %s", result)
	}
}

func TestDiffSaysIfAChangeWouldBeHeld(t *testing.T) {
	t.Parallel()
	b := newFixture(t, limited("maxDeletions: 2"))
	for _, name := range []string{"one", "two", "three"} {
		b.Apply(parent(name, "hello"))
	}
	b.has(b.preview(1, "diff").Stdout, "a first revision is never held")
	b.runOnce()
	b.noDiff()

	summary := b.preview(1, "diff", "--summary", rename).Stdout
	revision := b.revision(summary)
	b.has(summary, "would be held: 3 removals due to the change (3 ConfigMap), and maxDeletions is 2", "approve: "+revision)
	blind := b.as(b.User(`[{apiGroups: ["", crd.example.com], resources: [configmaps, crdresources], verbs: [get, list, watch]}]`))
	b.has(blind.preview(1, "diff", rename).Stderr, "whether the change would be held is unknown")

	// The stored limit outlasts the rule's, and the diff is whole.
	b.use(limited("maxDeletions: 9"), rename)
	b.has(b.preview(1, "diff").Stdout, "rule trial: would be held", "maxDeletions is 2", "delete ConfigMap NS/three-old", "3 to create, 3 to delete")
	b.use(limited("approve: "+revision), rename)
	b.has(b.preview(3, "diff", "--fail-on=delete").Stdout, "not held: it is approved")

	// The old revision would remove this parent's child too.
	b.Patch("CRDResource", "three", "spec: {foo: 'off'}")
	b.use(limited("maxDeletions: 2"), rename)
	b.has(b.preview(1, "diff").Stdout, "not held: 2 removals due to the change", "3 to delete")
	b.use(limited("maxDeletions: 1"), rename)
	b.has(b.preview(1, "diff").Stdout, "would be held: 2 removals due to the change (2 ConfigMap), and maxDeletions is 1")

	// Without the inventory, run ignores the stored revision.
	b.Delete("ConfigMap", "kindred-rule-trial")
	b.has(b.preview(1, "diff").Stdout, "a first revision is never held")
}

func TestPreviewsAgreeWithAControllerThatHoldsAChange(t *testing.T) {
	t.Parallel()
	b := newFixture(t, limited(""))
	b.Apply(parent("one", "hello"))
	run := func() {
		b.Exec(b.command("run", "--once", "--max-deletions=0", "--metrics-bind-address=0", "--health-probe-bind-address=0"))
	}
	run()
	old := b.revision(b.preview(0, "diff", "--summary").Stdout)
	b.lacks(b.preview(0, "tree", "crdresource/one").Stdout, "revision")

	// A parent that stops matching counts, against the limit of the flag.
	b.use(strings.Replace(limited(""), "resource: crdresources", "resource: crdresources, selector: typo", 1))
	b.has(b.preview(1, "diff").Stdout, "would be held: 1 removal due to the change (1 ConfigMap), and maxDeletions is 0")

	b.use(limited(""), rename)
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "still on revision "+old, "kindred has not loaded these files")
	run()
	b.has(b.preview(1, "diff").Stdout, "would be held: 1 removal", "delete ConfigMap NS/one-old")
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "still on revision "+old, "the change is held by maxDeletions")
}
