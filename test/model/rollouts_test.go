package model

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

func TestRandomChangesOfARuleStayWithinItsLimits(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		f, began := newFleet(t, seed), time.Now()
		for isFirst := true; isFirst || time.Since(began) < *soak; isFirst = false {
			f.breakParents()
			f.removeChildren()
			f.rounds++
		}
		logCounts(t, f.counts)
	})
}

// breakParents rolls out a bad image, at times a second one, and then goes back or on to a fix.
func (f *fleet) breakParents() {
	reached, stop := f.watchBadImages()
	defer stop()
	invariant := func() {
		if names := reached(); len(names) > maxUnavailable {
			f.T.Fatalf("a bad image has reached %q, with maxUnavailable: %d", names, maxUnavailable)
		}
	}
	faults := [][]string{{"stuck", "failing"}, {"stuck"}, {"failing"}, {"failing", "stuck"}}
	for _, fault := range faults[f.rounds%len(faults)] {
		bad := f.next()
		bad.image = fmt.Sprint(fault, bad.number)
		f.change("an image that is "+fault, bad)
		f.await("the rollout to stop, while edits and repairs go on", invariant, func(r *state.Rollout) error {
			moved := f.parentsWith(bad.image)
			switch {
			case fault == "failing" && (len(moved) == 0 || r.Halted() == ""):
				return fmt.Errorf("it has not halted at %q", moved)
			case fault == "stuck" && len(moved) < maxUnavailable:
				return fmt.Errorf("it has only reached %q", moved)
			}
			return f.compare(f.current, reached())
		})
	}
	if f.random.IntN(2) == 0 {
		f.change("go back from a bad image", f.current)
		f.settle(f.current, invariant)
		return
	}
	fix := f.next()
	fix.image = fmt.Sprint("good", fix.number)
	f.change("fix the image", fix)
	f.settle(fix, invariant)
}

// removeChildren makes a change that must be held, and then goes back or approves it.
func (f *fleet) removeChildren() {
	invariant := f.nothingIsRemoved()
	before, bad := f.current, f.next()
	name := []string{"drop a step", "rename a child", "spoil a when"}[f.rounds%3]
	switch name {
	case "drop a step":
		bad.volume = ""
	case "rename a child":
		bad.volume = fmt.Sprint("volume", bad.number)
	default:
		bad.routed = false
	}
	f.change(name, bad)
	f.await("the change to be held, while edits and repairs go on", invariant, func(r *state.Rollout) error {
		if r.Held() == nil {
			return errors.New("it is not held")
		}
		bad.approve = r.Target
		return f.compare(before, nil)
	})
	if f.rounds%2 == 0 {
		f.change("go back from a held change", before)
		f.settle(before, invariant)
		return
	}
	f.change("approve", bad)
	f.settle(bad, func() {})
	if bad.volume == "" || !bad.routed {
		invariant = f.nothingIsRemoved()
		f.change("bring back what was removed", before)
		f.settle(before, invariant)
	}
}

// next returns a new revision that alters no child yet.
func (f *fleet) next() release {
	f.releases++
	next := f.current
	next.number = f.releases
	next.approve = ""
	return next
}

func (f *fleet) change(name string, to release) {
	f.T.Log(name)
	f.counts[name]++
	harness.WriteFile(f.T, f.rulesFile, to.rule(f.gateway.URL))
	f.disturb()
}

// nothingIsRemoved returns a check that kindred has since sent no undo, and deleted only the parts that parents have dropped.
func (f *fleet) nothingIsRemoved() (invariant func()) {
	calls := len(f.gateway.callsFrom(0))
	for _, k := range f.processes {
		k.Mark()
	}
	return func() {
		for _, k := range f.processes {
			for _, r := range k.Requests().Writes() {
				if r.Verb == "delete" && r.Namespace == f.Namespace && !strings.HasSuffix(r.Name, "-part") {
					f.T.Fatalf("%s was deleted without approval, with maxDeletions: 0", r.Name)
				}
			}
		}
		for _, call := range f.gateway.callsFrom(calls) {
			if call.method == http.MethodDelete {
				f.T.Fatalf("%s was undone without approval, with maxDeletions: 0", call.path)
			}
		}
	}
}

// watchBadImages lists the parents that have had a bad image since, however briefly.
func (f *fleet) watchBadImages() (reached func() []string, stop func()) {
	watcher, err := f.Resource("ConfigMap").Watch(f.T.Context(), metav1.ListOptions{LabelSelector: object.LabelRule, ResourceVersion: f.resourceVersion()})
	if err != nil {
		f.T.Fatal(err)
	}
	var mu sync.Mutex
	parents, hasEnded := map[string]bool{}, false
	go func() {
		for event := range watcher.ResultChan() {
			child, isObject := event.Object.(*unstructured.Unstructured)
			if !isObject {
				break
			}
			if image := object.Object(child.Object).Text("data", "image"); image != "" && !strings.HasPrefix(image, "good") {
				mu.Lock()
				parents[parentOf(child.GetName())] = true
				mu.Unlock()
			}
		}
		mu.Lock()
		defer mu.Unlock()
		hasEnded = true
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		if hasEnded {
			f.T.Fatal("the watch of the children has ended")
		}
		return slices.Sorted(maps.Keys(parents))
	}, watcher.Stop
}

func (f *fleet) resourceVersion() string {
	list, err := f.Resource("ConfigMap").List(f.T.Context(), metav1.ListOptions{})
	if err != nil {
		f.T.Fatal(err)
	}
	return list.GetResourceVersion()
}

func parentOf(child string) string {
	parent, _, _ := strings.Cut(child, "-")
	return parent
}

func (f *fleet) parentsWith(image string) (names []string) {
	for _, child := range f.List("ConfigMap", object.LabelRule) {
		if child.Text("data", "image") == image {
			names = append(names, parentOf(child.Name()))
		}
	}
	return names
}

// await waits until check passes, and holds kindred to the invariant all the while.
func (f *fleet) await(what string, invariant func(), check func(*state.Rollout) error) {
	f.Eventually(what, func() error {
		invariant()
		secret := f.state().Find("Secret", state.RolloutName("fleet"))
		if secret == nil {
			return errors.New("no revision is stored")
		}
		r, err := state.DecodeRollout(secret)
		if err != nil {
			return err
		}
		if err := check(r); err != nil {
			return fmt.Errorf("%w\nfrom %s to %s, with the moves %+v and the shards %+v", err, r.Current, r.Target, r.Moved, r.Shards)
		}
		return nil
	})
	invariant()
}

// settle waits until a release has been rolled out to all parents.
func (f *fleet) settle(to release, invariant func()) {
	f.await("the rollout to end", invariant, func(r *state.Rollout) error {
		if r.IsActive() {
			return errors.New("it goes on")
		}
		return f.compare(to, nil)
	})
	f.current = to
}

// compare checks that all parents are as a release makes them. The broken ones only have to follow their edits.
func (f *fleet) compare(r release, broken []string) error {
	want, got := map[string]string{}, f.gateway.Stored()
	for name, t := range f.things {
		want[name] = fmt.Sprintf("release %d, ready True", r.number)
		want[name+"-main"] = r.image
		want[name+" value"] = fmt.Sprint(t.value)
		for _, suffix := range append([]string{r.volume}, t.parts...) {
			if suffix != "" {
				want[name+"-"+suffix] = ""
			}
		}
		if r.routed {
			want["/"+name] = "1"
		}
	}
	for _, parent := range f.List("Thing", "") {
		got[parent.Name()] = fmt.Sprintf("release %v, ready %s", parent.Get("status", "release"), parent.Condition("Ready").Text("status"))
	}
	for _, child := range f.List("ConfigMap", object.LabelRule) {
		got[child.Name()] = child.Text("data", "image")
		if value := child.Text("data", "value"); value != "" {
			got[parentOf(child.Name())+" value"] = value
		}
	}
	isExcused := func(name, _ string) bool { return slices.Contains(broken, parentOf(name)) }
	maps.DeleteFunc(want, isExcused)
	maps.DeleteFunc(got, isExcused)
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("-want +got:\n%s", diff)
	}
	return nil
}
