package restore

import (
	"errors"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// A site also has a Deployment for reloader, and a Node of its name for node-labels. Its
// Namespace is the parent of pull-secret. Each function here takes an Env in the site.

const (
	reloaded   = "reloaded"
	capacity   = `capacity: {memory: 128Gi, nvidia.com/gpu: "1"}`
	otherTaint = `{key: example.com/trial}, {key: node.kubernetes.io/not-ready}`
	gpuTaint   = `{key: node-labels.example.com/gpu}`
)

func seenOf(deployment object.Object) string {
	return deployment.Text("metadata", "annotations", "reloader.example.com/seen")
}

func versionOf(deployment object.Object) string {
	return deployment.Text("spec", "template", "metadata", "annotations", "reloader.example.com/version")
}

func createPatched(e *harness.Env) {
	e.T.Helper()
	e.ApplyFile("examples/reloader/setup.yaml")
	for rule, edit := range map[string]string{"reloader": `spec: {replicas: 0}`, "node-labels": `metadata: {name: ` + e.Namespace + `}`} {
		e.ApplyObjects(object.Patched(e.Example(rule), e.Object(edit)))
	}
	e.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: theirs}]}`)
	e.Patch("Namespace", e.Namespace, `metadata: {labels: {`+syncNamespace+`: "true"}}`)
}

// expectRolled changes a ConfigMap of a Deployment that the rule has seen.
func expectRolled(e *harness.Env, colour string) {
	e.T.Helper()
	before := e.Wait("Deployment", reloaded, harness.Has(`metadata: {annotations: {reloader.example.com/enabled: "true"}}`), func(o object.Object) error {
		if seenOf(o) == "" {
			return errors.New("the rule has not seen it")
		}
		return nil
	})
	e.Patch("ConfigMap", "reloaded-settings", `data: {COLOUR: `+colour+`}`)
	e.Wait("Deployment", reloaded, func(o object.Object) error {
		if versionOf(o) == versionOf(before) {
			return errors.New("it has not rolled")
		}
		return nil
	})
}

// savePatched counts as children all that is neither a parent nor a record.
func savePatched(e *harness.Env, allRecords []object.Object) backup {
	e.T.Helper()
	saved := backup{
		parents: {e.Get("Deployment", reloaded), e.Expect("Node", e.Namespace, harness.Has(`spec: {taints: [`+otherTaint+`, `+gpuTaint+`]}`))},
		children: {
			e.Get("ConfigMap", "reloaded-settings"), e.Get("ConfigMap", "reloaded-pages"), e.Get("Secret", "reloaded-token"), e.Get("Secret", "registry"),
			e.Expect("ServiceAccount", "default", harness.Has(`imagePullSecrets: [{name: theirs}, {name: registry}]`)),
		},
	}
	for _, parent := range append(slices.Clone(saved[parents]), e.Get("Namespace", e.Namespace)) {
		saved[records] = append(saved[records], belongingTo(parent, allRecords)...)
	}
	return saved
}

// restorePatched brings back one part. The Namespace is there from the start, and gets its label with the parents.
func (r *restoration) restorePatched(e *harness.Env, p part) {
	e.T.Helper()
	if p == children {
		// The new cluster has made its own ServiceAccount, so the tool leaves that alone.
		e.Wait("ServiceAccount", "default")
	}
	r.restore(e, r.patched[p])
	if p == parents {
		e.Patch("Namespace", e.Namespace, `metadata: {labels: {`+syncNamespace+`: "true"}}`)
		// A kubelet reports anew.
		e.SetStatus("Node", e.Namespace, capacity)
	}
}

// expectPatchedAsBefore needs a kindred that has settled. Nothing has rolled or is there twice, and a change still rolls.
func (r *restoration) expectPatchedAsBefore(e *harness.Env) {
	e.T.Helper()
	e.Expect("Node", e.Namespace, harness.Has(`{metadata: {labels: {node-labels.example.com/size: large}}, spec: {taints: [`+otherTaint+`, `+gpuTaint+`]}}`))
	e.Expect("ServiceAccount", "default", harness.Has(`imagePullSecrets: [{name: registry}]`))
	waitOwned(e, e.Get("Secret", "registry"), e.Get("Namespace", e.Namespace))
	saved, now := r.patched[parents][0], e.Get("Deployment", reloaded)
	if versionOf(now) != versionOf(saved) || seenOf(now) == seenOf(saved) {
		e.T.Errorf("%s: want the Deployment seen anew and not rolled, got the version %q for %q, and %s", r.site, versionOf(now), versionOf(saved), seenOf(now))
	}
	expectRolled(e, "red")
}

// leaveOut makes the three parents stop matching.
func leaveOut(e *harness.Env) {
	e.T.Helper()
	e.Patch("Deployment", reloaded, `metadata: {annotations: {reloader.example.com/enabled: null}}`)
	e.Patch("Node", e.Namespace, `metadata: {labels: {node-labels.example.com/skip: ""}}`)
	e.Patch("Namespace", e.Namespace, `metadata: {labels: {`+syncNamespace+`: null}}`)
}

func (r *restoration) expectPatchesTakenBack(e *harness.Env) {
	e.T.Helper()
	e.Wait("Deployment", reloaded, harness.Has(`metadata: {annotations: {reloader.example.com/seen: null}}`))
	e.Wait("ServiceAccount", "default", harness.Has(`imagePullSecrets: null`))
	e.Wait("Node", e.Namespace, harness.Has(`{metadata: {labels: {node-labels.example.com/size: null}}, spec: {taints: [`+otherTaint+`]}}`))
}
