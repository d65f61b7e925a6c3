package preview

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/test/harness"
)

func TestTreeSaysWhy(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - id: claim
		      get: {apiVersion: v1, kind: PersistentVolumeClaim, name: absent}
		    - id: settings
		      forEach: [a, b]
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}"}, data: {foo: "${self.spec.foo}"}}
		    - id: pod
		      apply: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}
		    - id: after
		      waitFor: ${steps.pod.ready}
		      value: 1
		    - id: never
		      when: ${self.spec.foo == 'never'}
		      value: 1`))
	b.Apply(parent("one", "hello"))
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "(rule trial)  pending  kindred has work to do", "ConfigMap a  pending  it has yet to be created")
	b.runOnce()
	b.SetStatus("Pod", "one", "{phase: Failed, reason: Evicted, message: no memory left}")
	b.Patch("ConfigMap", "b", "data: {foo: drifted}")
	want := strings.ReplaceAll(harness.Dedent(`CRDResource NS/one (rule trial)  failed  pod: Pod one: FAILURE
		├─ claim  ready  found nothing
		├─ settings  pending
		│  ├─ [a]  ready
		│  │  └─ ConfigMap a  ready
		│  └─ [b]  pending
		│     └─ ConfigMap b  pending  it has yet to be changed: data.foo
		├─ pod  failed
		│  └─ Pod one  failed  FAILURE
		├─ after  waiting  waiting for steps.pod.ready
		└─ never  skipped  `+"`when`"+` is false: self.spec.foo == 'never'
		`), "NS", b.Namespace)
	got := b.preview(0, "tree", "crdresource/one").Stdout
	_, failure, _ := strings.Cut(strings.Split(got, "\n")[0], "Pod one: ")
	b.has(failure, "no memory left")
	if d := cmp.Diff(strings.ReplaceAll(want, "FAILURE", failure), got); d != "" {
		t.Errorf("tree (-want +got):\n%s", d)
	}
	if local := b.as(b.User(readOnly)).preview(0, "tree", "crdresources.crd.example.com", "one").Stdout; local != got {
		t.Errorf("with read-only credentials:\n%s", local)
	}
}

func TestTreeTakesNamesAsKubectl(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/yamtam-agent.yaml", "--rules", "rules/cat.yaml")
	b.ApplyFile("examples/yamtam-agent/sample.yaml", "examples/cat/sample.yaml")
	b.has(b.preview(0, "tree", "ya/my-agent", "Cat.v1alpha1.example.cats.io/felix").Stdout, "YamtamAgent NS/my-agent", "\n\nCat NS/felix")
	b.has(b.preview(1, "tree", "ya", "my-agnet").Stderr, "there is no YamtamAgent NS/my-agnet; did you mean `my-agent`?")
	b.has(b.preview(1, "tree", "deployment/my-agent").Stderr, `no rule watches "deployment"; these rules watch cats, yamtamagents`)
	unwritable := b.command("tree", "ya")
	unwritable.Binary, unwritable.Args = "sh", append([]string{"-c", `"$0" "$@" 1</dev/null`, suite.Binary(t)}, unwritable.Args...)
	if result := b.Exec(unwritable); result.Code != 1 || !strings.Contains(result.Stderr, "write") {
		t.Errorf("with an output that cannot be written: %s", result)
	}
	// The namespace is the context's.
	b.flags = b.flags[:2]
	b.has(b.preview(0, "tree", "yamtamagents").Stdout, "YamtamAgent NS/my-agent")
}

func TestControlCharactersAreEscaped(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - {id: copy, apply: {apiVersion: v1, kind: ConfigMap, data: {foo: "${self.spec.foo}"}}}
		    - {id: each, forEach: ["${self.spec.foo}"], value: "${{'a': 1}[item]}"}`))
	b.Apply(parent("one", "plain"))
	b.Patch("CRDResource", "one", `spec: {foo: "x\u001b[2J\u202e"}`)
	for _, args := range [][]string{{"diff"}, {"tree", "crdresource/one"}} {
		result := b.Exec(b.command(args[0], args[1:]...))
		b.has(result.Stdout, `\u202e`)
		b.lacks(result.Stdout+result.Stderr, "\x1b", "\u202e")
	}
}
