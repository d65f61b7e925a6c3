package language

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// deleter is a namespace in which a rule that deletes runs over Things.
type deleter struct {
	*harness.Env
	k *harness.Kindred
}

func deleterRule(spec string) string {
	return "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: deleter}\nspec:\n  watch: {apiVersion: cases.test/v1, kind: Thing}\n" +
		"  conditions: [{type: Ready}]\n  " + strings.ReplaceAll(strings.TrimSpace(harness.Dedent(spec)), "\n", "\n  ") + "\n"
}

func newDeleter(t *testing.T) *deleter {
	t.Helper()
	t.Parallel()
	return &deleter{Env: suite.Env(t)}
}

func (d *deleter) thing(name, spec string) object.Object {
	d.T.Helper()
	return d.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: %s}, spec: %s}", name, spec))
}

func (d *deleter) config(name string) object.Object {
	d.T.Helper()
	return d.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}")
}

func (d *deleter) deletions() plane.Requests {
	return d.k.Requests().Writes().Where(func(r plane.Request) bool { return r.Verb == "delete" && r.Namespace != d.k.StateNamespace })
}

func (d *deleter) expectNoDeletion() {
	d.T.Helper()
	if sent := d.deletions(); len(sent) > 0 {
		d.T.Errorf("kindred sent:%s", sent)
	}
}

func (d *deleter) waitConflict(resource string) {
	d.T.Helper()
	d.Eventually("a refused deletion of "+resource, func() error {
		if len(d.deletions().To(resource).Where(func(r plane.Request) bool { return r.Code == http.StatusConflict })) == 0 {
			return fmt.Errorf("kindred sent:%s", d.deletions())
		}
		return nil
	})
}

func (d *deleter) rewrite(spec string) {
	d.T.Helper()
	d.k.SetRules(deleterRule(spec))
}

func TestDeleteTakesWhatComesBackAndStaysInReach(t *testing.T) {
	d := newDeleter(t)
	far := &deleter{Env: d.NewNamespace()}
	far.config("old")
	d.k = d.Start(harness.Operator{Flags: []string{"-n", far.Namespace}, Text: deleterRule(`
		steps:
		  - {id: made, when: "${'own' in self.spec.names}", apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: own}}}
		  - id: old
		    forEach: ${self.spec.names}
		    delete: {apiVersion: v1, kind: ConfigMap, name: "${item}", namespace: "${self.spec.?place.orValue(self.metadata.namespace)}"}
		finalizer:
		  steps: [{id: last, delete: {apiVersion: v1, kind: ConfigMap, name: "${self.metadata.name}-last"}}]`)})
	parent := d.thing("a", "{names: [old, held]}")
	d.thing("far", "{names: [old], place: "+far.Namespace+"}")
	d.Wait("Thing", "a", harness.Condition("Ready", "True"))
	d.Wait("Thing", "far", harness.Condition("Ready", "False", "cannot reach "+far.Namespace))
	d.expectNoDeletion()
	if reads := d.k.Requests().Reads().Where(func(r plane.Request) bool { return r.Namespace == d.Namespace }); len(reads) > 0 {
		t.Errorf("absent objects have cost:%s", reads)
	}

	for _, why := range []string{"its step says so", "it has come back"} {
		d.config("old")
		d.WaitGone("ConfigMap", "old")
		d.k.WaitLog("deleted", "step=old[old]", "ConfigMap "+d.Namespace+"/old", why, "cause=DeleteStep")
		d.WaitEvent(parent, "Normal Deleted", why)
	}

	// Once kindred has seen the later object, its cache holds this one too.
	d.config("a-last")
	d.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [cases.test/hold]}}")
	d.Wait("Thing", "a", harness.Condition("Ready", "False", "held to go"))
	d.Patch("ConfigMap", "held", "metadata: {finalizers: null}")
	d.Wait("Thing", "a", harness.Condition("Ready", "True"))

	d.Delete("Thing", "a")
	d.WaitGone("Thing", "a")
	d.WaitGone("ConfigMap", "a-last")
	far.Expect("ConfigMap", "old")
	if sent := d.deletions(); len(sent) != 4 {
		t.Errorf("want one request for each of four objects, got:%s", sent)
	}

	d.k.Mark()
	d.WaitEvent(d.thing("loop", "{names: [own]}"), "Warning", "slowing down")
	d.Consistently("few deletions of the rule's own child", func() error {
		// The pauses double, so ten take half a minute.
		if sent := d.deletions(); len(sent) > 10 {
			return fmt.Errorf("kindred sent:%s", sent)
		}
		return nil
	})
}

// The watches are frozen while each deletion is on its way, so kindred goes on judging what is no longer there.
func TestDeleteTakesOnlyWhatItHasJudged(t *testing.T) {
	d := newDeleter(t)
	var proxy fault.Proxy
	// By name, since the first deletion may be tried again after its conflict.
	meanwhile := map[string]chan func(){"old": make(chan func(), 1), "a": make(chan func(), 1)}
	d.k = d.Start(harness.Operator{Text: deleterRule(`
		steps:
		  - {id: old, get: {apiVersion: v1, kind: ConfigMap, name: old}}
		  - {id: other, when: "${!has(old.data)}", delete: {apiVersion: v1, kind: ConfigMap, name: old}}
		  - {id: own, when: "${self.spec.done}", delete: self}`),
		Proxy: func(server http.Handler) http.Handler {
			return proxy.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if next := meanwhile[path.Base(r.URL.Path)]; r.Method == http.MethodDelete && len(next) > 0 {
					proxy.Freeze()
					(<-next)()
				}
				server.ServeHTTP(w, r)
			}))
		}})
	d.thing("a", "{done: false}")
	d.Wait("Thing", "a", harness.Condition("Ready", "True"))

	meanwhile["old"] <- func() {
		d.Delete("ConfigMap", "old")
		d.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {keep: me}}")
	}
	d.config("old")
	d.waitConflict("configmaps")
	proxy.Thaw()

	meanwhile["a"] <- func() { d.thing("a", "{done: false}") }
	d.thing("a", "{done: true}")
	d.waitConflict("things")
	proxy.Thaw()
	parent := d.Wait("Thing", "a", harness.Condition("Ready", "True"))
	d.Expect("ConfigMap", "old", harness.Has("data: {keep: me}"))

	d.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owned,
		ownerReferences: [{apiVersion: cases.test/v1, kind: Thing, name: a, uid: %q}]}}`, parent.UID()))
	d.thing("a", "{done: true}")
	d.WaitGone("Thing", "a")
	d.WaitGone("ConfigMap", "owned")
}

func TestDeleteDoesNothingWithAnErrorOrWithoutSight(t *testing.T) {
	d := newDeleter(t)
	d.config("old")
	d.k = d.Start(harness.Operator{
		User: d.User(`
			- {apiGroups: [cases.test], resources: ["*"], verbs: ["*"]}
			- {apiGroups: [""], resources: [configmaps, secrets, events], verbs: ["*"]}
			- {apiGroups: [""], resources: [services], verbs: [delete]}`),
		Text: deleterRule(`
		steps:
		  - {id: typo, when: "${self.spec.typo && !has(self.metadata.lables)}", delete: {apiVersion: v1, kind: ConfigMap, name: old}}
		  - {id: blind, when: "${!self.spec.typo}", delete: {apiVersion: v1, kind: Service, name: old}}`)})
	d.thing("typo", "{typo: true}")
	d.thing("blind", "{typo: false}")
	d.Wait("Thing", "typo", harness.Condition("Ready", "False", "is not deleted while the rule has an error"))
	d.Wait("Thing", "blind", harness.Condition("Ready", "False", "blind", "services", "forbidden"))
	d.expectNoDeletion()
}

func TestDeleteIsHeldByMaxDeletions(t *testing.T) {
	d := newDeleter(t)
	spec := func(field, rollout string) string {
		return `
		rollout: {maxDeletions: 0` + rollout + `}
		steps:
		  - {id: other, when: "${self.spec.?` + field + `.hasValue()}", delete: {apiVersion: v1, kind: ConfigMap, name: "${self.metadata.name}"}}
		  - {id: at, value: "${timestamp(self.spec.?` + field + `.orValue('2100-01-01T00:00:00Z'))}"}
		  - {id: own, when: "${now >= at}", delete: self}
		wakeAt: ${at}`
	}
	const past = `"2000-01-01T00:00:00Z"`
	d.config("a")
	d.thing("a", "{sooner: "+past+"}")
	d.k = d.Start(harness.Operator{Text: deleterRule(spec("later", ""))})
	d.Wait("Thing", "a", harness.Condition("Ready", "True"))

	changed := d.File("changed.yaml", deleterRule(spec("sooner", "")))
	flags := []string{"--rules", changed, "-n", d.Namespace}
	diff := d.Kindred(append([]string{"diff", "--summary", "--fail-on=delete", "--state-namespace", d.k.StateNamespace}, flags...)...)
	if text := strings.Join(strings.Fields(diff.Stdout), " "); diff.Code != 3 ||
		!strings.Contains(text, "delete 1 ConfigMap delete 1 Thing") || !strings.Contains(text, "would be held: 2 removals") {
		t.Errorf("want two deletions that would be held, got %s", diff)
	}
	if tree := d.Kindred(append([]string{"tree", "thing", "a"}, flags...)...); strings.Count(tree.Stdout, "it has yet to be deleted") != 2 {
		t.Errorf("want two pending deletions, got %s", tree)
	}

	d.rewrite(spec("sooner", ""))
	revision := regexp.MustCompile(`revision=(\w+)`).FindStringSubmatch(d.k.WaitLog("the change is held"))[1]
	d.Expect("ConfigMap", "a")

	// What the old revision deletes is not due to the change.
	d.thing("due", "{later: "+past+", sooner: "+past+"}")
	d.WaitGone("Thing", "due")

	// This one is planned before its timer ends. That must not let the change pass once nothing else holds it.
	at := time.Now().Add(time.Second)
	d.thing("timer", fmt.Sprintf("{sooner: %q}", at.Format(time.RFC3339Nano)))
	d.Wait("Thing", "timer", harness.Condition("Ready", "True"))
	time.Sleep(time.Until(at))
	d.k.Mark()
	d.Delete("Thing", "a")
	d.Consistently("the change held", func() error {
		if sent := d.deletions(); len(sent) > 0 {
			return fmt.Errorf("kindred sent:%s", sent)
		}
		return nil
	})

	d.rewrite(spec("sooner", ", approve: "+revision))
	d.WaitGone("Thing", "timer")
}
