package preview

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

// chain makes a ConfigMap of each word of a parent, and two ServiceAccounts of each such ConfigMap. One of those is kept.
func chain(value string) string {
	return ruleFor(`
		  steps:
		    - {id: key, get: {apiVersion: v1, kind: Secret, name: key}}
		    - id: words
		      forEach: ${self.spec.foo.split(' ')}
		      recreate: true
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}", labels: {chain: link}}, data: {value: "`+value+`"}}`) + `---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: inner}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {chain: link}}}
  steps:
    - {id: account, apply: {apiVersion: v1, kind: ServiceAccount, metadata: {annotations: {value: "${self.data.value.upperAscii()}"}}}}
    - {id: kept, keep: true, adopt: true, apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${self.metadata.name}-kept"}}}
`
}

func TestPreviewsFollowAChildThatIsAParent(t *testing.T) {
	t.Parallel()
	b := newFixture(t, chain("first"))
	b.Apply(parent("one", "a"))
	b.has(b.preview(1, "diff").Stdout, "# ConfigMap NS/a (rule inner), a child of CRDResource NS/one\ncreate ServiceAccount NS/a\n", "value: FIRST", "2 of 2 parents: 3 to create")
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "ConfigMap a  pending  it has yet to be created\n         └─ rule inner  pending\n", "ServiceAccount a  pending  it has yet to be created")
	b.runOnce()
	b.noDiff()
	want := strings.ReplaceAll(harness.Dedent(`CRDResource NS/one (rule trial)  ready
		├─ key  ready  found nothing
		└─ words  ready
		   └─ [a]  ready
		      └─ ConfigMap a  ready
		         └─ rule inner  ready
		            ├─ account  ready
		            │  └─ ServiceAccount a  ready
		            └─ kept  ready
		               └─ ServiceAccount a-kept  ready
		`), "NS", b.Namespace)
	if d := cmp.Diff(want, b.preview(0, "tree", "configmap/a", "crdresource/one").Stdout); d != "" {
		t.Errorf("tree (-want +got):\n%s", d)
	}

	// The live child's own plan would repair the drift. It gives way to that for the child as it would be.
	b.Patch("ServiceAccount", "a", "metadata: {annotations: {value: drifted}}")
	b.use(chain("second"))
	b.has(b.preview(1, "diff").Stdout, "-    value: drifted\n+    value: SECOND\n", "2 of 2 parents: 2 to change\n")
	b.has(b.as(b.User(readOnly)).preview(1, "diff", "--summary").Stdout, "change         1 ServiceAccount\n", "2 of 2 parents: 2 to change\n")

	deletion := b.preview(3, "diff", "--fail-on=delete", "-f", b.File("one.yaml", parent("one", "b"))).Stdout
	b.has(deletion, "delete ConfigMap NS/a\n", "delete ServiceAccount NS/a\n", "create ServiceAccount NS/b\n", "2 to delete")
	b.lacks(deletion, "delete ServiceAccount "+b.Namespace+"/a-kept")

	b.Patch("ConfigMap", "a", "immutable: true")
	b.has(b.preview(1, "diff").Stdout, "replace ConfigMap NS/a", "replace ServiceAccount NS/a", "value: SECOND")

	b.Patch("CRDResource", "one", "spec: {foo: b}")
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "ConfigMap a  pending  it has yet to be deleted", "ServiceAccount a  pending  it has yet to be deleted")
}

func TestFollowingKeepsSecrets(t *testing.T) {
	t.Parallel()
	b := newFixture(t, chain("x${key.data.token}"))
	b.Apply("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: hunter22}}")
	b.Apply(parent("one", "a"))
	diff := b.preview(1, "diff").Stdout
	b.has(diff, "create ServiceAccount NS/a", "value: '***'")
	b.lacks(strings.ToLower(diff), "hunter22", strings.ToLower("aHVudGVyMjI"))

	// A child that stays as it is still holds the value, whether or not -f names it too.
	b.runOnce()
	b.use(strings.Replace(chain("x${key.data.token}"), "upperAscii", "lowerAscii", 1))
	both := b.File("both.yaml", parent("one", "a")+"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {chain: link}}}")
	for _, args := range [][]string{nil, {"-f", both}} {
		diff = b.preview(1, "diff", args...).Stdout
		b.has(diff, "change ServiceAccount NS/a", "*** (after)")
		b.lacks(strings.ToLower(diff), "hunter22", strings.ToLower("aHVudGVyMjI"))
	}
}

func TestFollowingStopsAndSaysSo(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - {id: next, apply: {apiVersion: crd.example.com/v1, kind: CRDResource, metadata: {name: "${self.metadata.name}x"}, spec: {foo: again}}}`))
	b.Apply(parent("one", "a"))
	const stop = "warning: CRDResource NS/onexxxxxx (rule trial): not followed into rule trial: children are followed only 6 levels down"
	diff := b.preview(1, "diff")
	b.has(diff.Stdout, "7 of 7 parents: 7 to create")
	b.has(diff.Stderr, stop)
	b.has(b.preview(0, "tree", "crdresource/one").Stderr, stop)
}

func TestFollowingLeavesTheNamespaceAndNeedsNoInstalledCRD(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/cat.yaml")
	far := b.NewNamespace().Namespace
	b.use(ruleFor(`
		  steps:
		    - {id: link, apply: {apiVersion: follow.example.com/v1, kind: Link}}`) + `---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: link}
spec:
  watch: {apiVersion: follow.example.com/v1, kind: Link}
  steps:
    - {id: far, anyNamespace: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ` + far + `, labels: {chain: far}}}}
---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: far}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {chain: far}}}
  steps:
    - {id: account, apply: {apiVersion: v1, kind: ServiceAccount}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: links.follow.example.com}
spec:
  group: follow.example.com
  scope: Namespaced
  names: {kind: Link, plural: links}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`)
	b.Apply(parent("one", "a"))
	b.has(b.preview(1, "diff").Stdout, "create Link NS/one", "create ConfigMap "+far+"/one", "create ServiceAccount "+far+"/one")
}

func TestDeletingAFollowedChildShowsItsUndo(t *testing.T) {
	t.Parallel()
	routes := fault.NewRoutes(t, nil)
	b := newFixture(t, chain("first")+`    - {id: route, http: {endpoint: out, method: PUT, path: /r, body: {}, undo: {method: DELETE, path: /r}}}
  endpoints: {out: {url: "`+routes.URL+`"}}
`)
	b.Apply(parent("one", "a"))
	b.runOnce()
	sent := routes.Requests()
	b.Patch("CRDResource", "one", "spec: {foo: b}")
	b.has(b.preview(1, "diff").Stdout, "send DELETE /r to out", "delete ServiceAccount NS/a\n")
	if n := routes.Requests() - sent; n != 0 {
		t.Errorf("%d requests were sent", n)
	}

	blind := b.as(b.User(`[{apiGroups: ["", crd.example.com], resources: [configmaps, secrets, crdresources], verbs: [get, list, watch]}]`))
	tree := blind.preview(0, "tree", "crdresource/one")
	b.has(tree.Stdout, "ConfigMap b  pending")
	b.has(tree.Stderr, "rule inner", "serviceaccounts")
}
