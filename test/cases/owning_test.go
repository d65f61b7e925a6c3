package cases

import (
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// shared is a step whose child has one name for all parents, open for more options.
const shared = `
	steps:
	  - id: config
	    when: ${self.spec.?wanted.orValue(true)}
	    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: "${self.spec.data}"}`

func TestAForeignObjectIsNeverTouched(t *testing.T) {
	c := prepare(t)
	// An apply without force would merge into this one silently.
	foreign := c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {theirs: x}}")
	parent := c.run(shared).put("a", "{data: {ours: x}}", failed("ConfigMap", "shared", "already exists", "managed by", "adopt"))
	c.WaitEvent(parent, "Warning NameTaken")
	c.put("b", "{data: {ours: x}}", failed("already exists"))
	c.Delete("Thing", "b")
	c.put("a", "{wanted: false}", ready())
	c.put("a", "{data: {ours: x}}", failed("already exists"))
	c.spares("configmaps")
	c.Expect("ConfigMap", "shared", harness.Unchanged(foreign))

	c.Delete("ConfigMap", "shared")
	c.Wait("Thing", "a", ready())
	c.Expect("ConfigMap", "shared", ownedBy(parent), has("data: {ours: x, theirs: null}"))
}

func TestTheFirstParentKeepsASharedChild(t *testing.T) {
	c := begin(t, shared+"\n    adopt: true")
	c.put("first", "{data: {by: first}}", ready())
	child := c.Get("ConfigMap", "shared")
	second := c.put("second", "{data: {by: second}}", failed("belongs to Thing", "first"))
	c.k.Restart()
	c.k.Settle()
	c.Expect("ConfigMap", "shared", harness.Unchanged(child))

	c.Delete("Thing", "first")
	c.Wait("ConfigMap", "shared", ownedBy(second), has("data: {by: second}"))
}

func TestTheFirstLoopItemKeepsASharedChild(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: maps
		    forEach: ${self.spec.items}
		    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item.child}"}, data: {by: "${item.name}"}}`)
	c.put("a", "{items: [{name: one, child: same}, {name: two, child: same}, {name: three, child: other}]}", failed("two", "already made by step maps[one]"))
	c.Expect("ConfigMap", "same", has("data: {by: one}"))
	c.Expect("ConfigMap", "other")
	c.k.Quiet()
}

func TestStrippedMarksAreRestored(t *testing.T) {
	c := begin(t, shared)
	parent := c.put("a", "{data: {a: b}}", ready())
	child := c.Get("ConfigMap", "shared")
	restored := has("metadata: {labels: {kindred.yamtam.io/rule: case}, annotations: {kindred.yamtam.io/step: config}}")
	for _, strip := range []string{
		"metadata: {labels: null, annotations: null}",
		"metadata: {annotations: null}",
		"metadata: {ownerReferences: null}",
		"metadata: {labels: null, annotations: null, ownerReferences: null, managedFields: [{}]}",
	} {
		c.Patch("ConfigMap", "shared", strip)
		c.Wait("ConfigMap", "shared", restored, sameUID(child), ownedBy(parent))
	}
	c.k.Stop()
	c.Patch("ConfigMap", "shared", "metadata: {labels: null, annotations: null}")
	c.k.Start()
	c.Wait("ConfigMap", "shared", restored, sameUID(child))
	c.k.Quiet()
	c.Expect("Thing", "a", harness.Unchanged(parent))
}

func TestACopyOfAChildsMarksMakesNoChild(t *testing.T) {
	c := begin(t, shared)
	c.put("a", "{data: {a: b}}", ready())
	marks := c.Get("ConfigMap", "shared").Map("metadata")
	copied := c.ApplyObjects(object.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{
		"name": "copy", "labels": marks["labels"], "annotations": marks["annotations"], "ownerReferences": marks["ownerReferences"],
	}})
	c.k.Restart()
	c.put("a", "{wanted: false}", ready())
	c.WaitGone("ConfigMap", "shared")
	c.k.Settle()
	c.Expect("ConfigMap", "copy", harness.Unchanged(copied))
}

func TestAParentMadeAgainGetsChildrenOfItsOwn(t *testing.T) {
	c := begin(t, shared)
	c.put("a", "{data: {a: b}}", ready())
	var parent object.Object
	for range 4 {
		c.Delete("Thing", "a")
		parent = c.put("a", "{data: {a: b}}")
	}
	c.Wait("Thing", "a", ready())
	child := c.Wait("ConfigMap", "shared", ownedBy(parent))
	c.k.Quiet()
	c.Expect("ConfigMap", "shared", harness.Unchanged(child))
}

func TestAdoptTakesOverWhatNoControllerOwns(t *testing.T) {
	c := prepare(t)
	owner := c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: boss}}")
	foreign := c.Apply(`
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: shared
		  ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: boss, controller: true, uid: "` + string(owner.UID()) + `"}]
		data: {a: theirs, extra: theirs}`)
	parent := c.run(shared+"\n    adopt: true").put("a", "{data: {a: ours}}", failed("controlled by ServiceAccount boss"))
	c.Expect("ConfigMap", "shared", harness.Unchanged(foreign))

	c.Patch("ConfigMap", "shared", "metadata: {ownerReferences: null}")
	c.Wait("ConfigMap", "shared", sameUID(foreign), ownedBy(parent), has("data: {a: ours, extra: theirs}"))
	c.Wait("Thing", "a", ready())
	c.k.QuietAfterRestart()
	c.put("a", "{wanted: false}")
	c.WaitGone("ConfigMap", "shared")
}

func TestAKeptChildStaysAndOnlyItsParentTakesItBack(t *testing.T) {
	const keep = shared + "\n    keep: true"
	c := begin(t, keep)
	c.put("a", "{data: {by: a, only: a}}", ready(), held(false))
	child := c.Expect("ConfigMap", "shared", unowned())
	c.put("a", "{wanted: false}", ready())
	c.put("b", "{data: {by: b}}", failed("left behind by Thing", "adopt"))
	c.put("a", "{data: {by: again, only: a}}", ready())
	c.Expect("ConfigMap", "shared", sameUID(child), has("data: {by: again}"))

	c.rewrite("steps: [{id: other, value: 1}]")
	c.Wait("Thing", "b", ready())
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.rewrite(keep + "\n    adopt: true")
	c.Wait("ConfigMap", "shared", sameUID(child), unowned(), has("data: {by: b, only: null}"))
	c.Delete("Thing", "b")
	c.spares("configmaps")
	c.Expect("ConfigMap", "shared", sameUID(child))
}

func TestTurningKeepOnTakesTheOwnerReferenceOff(t *testing.T) {
	c := begin(t, shared)
	parent := c.put("a", "{data: {a: b}}", ready())
	child := c.Expect("ConfigMap", "shared", ownedBy(parent))
	c.rewrite(shared + "\n    keep: true")
	c.Wait("ConfigMap", "shared", sameUID(child), unowned())
	c.rewrite(shared)
	c.Wait("ConfigMap", "shared", sameUID(child), ownedBy(parent))
}

func TestKeepSavesTheChildOfAStepThatCannotRun(t *testing.T) {
	const step = `steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {v: "${self.spec.v}"}}`
	c := begin(t, step+"}]")
	parent := c.put("a", "{v: one}", ready())
	child := c.Expect("ConfigMap", "a", ownedBy(parent))
	c.put("a", "{}", failed("spec.v"))
	c.rewrite(step + ", keep: true}]")
	c.Wait("ConfigMap", "a", sameUID(child), unowned(), has("data: {v: one}"))
	c.k.Quiet()
	c.put("a", "{v: two}", ready())
	c.Expect("ConfigMap", "a", unowned(), has("data: {v: two}"))
	c.rewrite(step + "}]")
	c.Wait("ConfigMap", "a", sameUID(child), ownedBy(parent))
	c.k.Quiet()
}
