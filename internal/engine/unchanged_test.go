package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// converged holds the ConfigMaps that a scene has made, as a cache would. Unlike a scene it gives
// them resourceVersions, and reads cost nothing. A write puts the child back as the scene made it.
type converged struct {
	action.Client
	t        testing.TB
	rule     *rule.Rule
	parent   object.Object
	made     map[object.Key]object.Object
	children []action.Child
	version  int
	carry    *engine.Carry
	isCostly bool
}

func converge(t testing.TB, spec string, count int) *converged {
	t.Helper()
	var items []string
	for i := range count {
		items = append(items, fmt.Sprintf("{name: m%04d, size: 1}", i))
	}
	s := newScene(t, spec).pass("{text: a, items: [" + strings.Join(items, ", ") + "]}")
	set, err := compileOrdered(spec)
	if err != nil {
		t.Fatal(err)
	}
	c := &converged{t: t, rule: set.Rules[0], parent: s.Parent().Clone(), made: map[object.Key]object.Object{}}
	for _, id := range s.Children() {
		c.made[id.Key] = s.Get(id)
		c.store(s.Get(id))
	}
	return c
}

func (c *converged) find(key object.Key) (int, bool) {
	return slices.BinarySearchFunc(c.children, key, func(child action.Child, key object.Key) int { return child.ID.Key.Compare(key) })
}

func (c *converged) store(o object.Object) *object.Observed {
	c.version++
	o = o.Clone()
	o.Set(fmt.Sprint(c.version), "metadata", "resourceVersion")
	kind, _ := c.Kind(o.GVK())
	child := action.Child{Kind: kind, Observed: object.Observe(o, engine.ChildTransform(c.rule, kind))}
	i, found := c.find(child.ID.Key)
	// The pass may still hold the list that it was given.
	c.children = slices.Clone(c.children)
	if !found {
		c.children = slices.Insert(c.children, i, child)
	}
	c.children[i] = child
	return child.Observed
}

func (c *converged) Kind(gvk kschema.GroupVersionKind) (object.Kind, error) {
	return object.Kind{GroupVersionKind: gvk, Namespaced: true, HasStatus: gvk.Kind == "Thing"}, nil
}

func (*converged) Schema(object.Kind) *schema.Schema { return nil }

func (*converged) Record() (action.Record, error) { return action.Record{}, nil }

func (c *converged) Children() ([]action.Child, map[kschema.GroupKind]error) { return c.children, nil }

func (c *converged) Child(_ object.Kind, key object.Key) (*object.Observed, error) {
	if i, found := c.find(key); found {
		return c.children[i].Observed, nil
	}
	return nil, nil
}

func (c *converged) Create(_ context.Context, _ object.Kind, o object.Object) (*object.Observed, error) {
	return c.store(c.made[o.ID().Key]), nil
}

func (c *converged) Apply(ctx context.Context, kind object.Kind, o object.Object) (*object.Observed, error) {
	return c.Create(ctx, kind, o)
}

func (c *converged) pass(cachesItems bool) *engine.Report {
	kind, _ := c.Kind(c.parent.GVK())
	report := engine.Run(c.t.Context(), engine.Input{
		Rule: c.rule, Actions: builtin.Actions(), Client: c, Kind: kind, Carry: c.carry, CachesItems: cachesItems,
		Parent: object.Observe(c.parent, engine.ParentTransform(c.rule, kind)), MaxRequests: func() int { return 16 },
		OnCostly: func() { c.isCostly = true },
	})
	c.carry = report.Carry
	return report
}

func (c *converged) expect(when string, rendered, written int) *engine.Report {
	c.t.Helper()
	report := c.pass(true)
	leaves := slices.DeleteFunc(report.Leaves(), func(s *engine.Step) bool { return s.Manifest == nil })
	if len(leaves) != rendered || len(report.Changes) != written {
		c.t.Errorf("%s, %d items were rendered and %d written; want %d and %d. %s", when, len(leaves), len(report.Changes), rendered, written, report.Message)
	}
	return report
}

func loopOfMaps(options string) string {
	return `
		steps:
		  - {id: text, value: "${self.spec.?other.orValue(0)}"}
		  - {id: maps, forEach: "${self.spec.items}", ` + options + `
		     apply: {CONFIG, metadata: {name: "${item.name}"}, data: {text: "${self.spec.text}", size: "${item.size}x", ready: "${steps.text.ready}x"}}}`
}

func TestAChangeToOneItemRendersOneItem(t *testing.T) {
	for name, options := range map[string]string{"plain": "", "paced": "maxUnavailable: 20,"} {
		t.Run(name, func(t *testing.T) {
			c := converge(t, loopOfMaps(options), 20)
			c.expect("at first", 20, 0)
			c.expect("with no change", 0, 0)
			c.parent.Set(int64(1), "spec", "other")
			c.expect("after a change that no item reads", 0, 0)
			c.children = slices.Delete(c.children, 3, 4)
			c.expect("after a deletion", 1, 1)

			edited := c.made[c.children[5].ID.Key].Clone()
			delete(edited.Maps("metadata", "managedFields")[0].Map("fieldsV1", "f:data"), "f:text")
			c.store(edited)
			c.expect("after drift", 1, 1)
			// Its repair is remembered for a while.
			c.expect("after a repair", 1, 0)
			c.parent.Maps("spec", "items")[7]["size"] = int64(2)
			c.expect("after a change of one item", 2, 1)
			c.parent.Set("b", "spec", "text")
			c.expect("after a change that all items read", 20, 20)
		})
	}
}

func TestUnchangedItemsKeepTheirValuesAndStates(t *testing.T) {
	c := converge(t, `
		steps:
		  - {id: maps, forEach: "${self.spec.items}", readyWhen: "${maps.data.name != self.spec.text}",
		     apply: {CONFIG, metadata: {name: "${item.name}"}, data: {name: "${item.name}"}}}
		  - {id: check, value: 1, readyWhen: "${maps.map(m, m.data.name) == self.spec.items.map(i, i.name)}"}`, 20)
	c.expect("at first", 20, 0)
	if report := c.expect("with no change", 0, 0); report.State != engine.Ready {
		t.Errorf("the parent is %s: %s", report.State, report.Message)
	}
	c.parent.Set("m0004", "spec", "text")
	want := c.expect("after a change that readyWhen reads", 20, 0).Message
	if got := c.expect("with no further change", 0, 0).Message; got != want || !strings.HasPrefix(got, "maps[m0004]: waiting") {
		t.Errorf("the message is %q, and was %q", got, want)
	}
}

func TestUnchangedItemsCountAgainstTheBudget(t *testing.T) {
	c := converge(t, `steps: [{id: maps, forEach: "${self.spec.items}", when: "${lists.range(item.size).all(i, i >= 0)}",
		  apply: {CONFIG, metadata: {name: "${item.name}"}}}]`, 20)
	for _, item := range c.parent.Maps("spec", "items") {
		item["size"] = int64(20_000)
	}
	for _, rendered := range []int{20, 0} {
		c.isCostly = false
		c.expect("with costly items", rendered, 0)
		if !c.isCostly {
			t.Errorf("a pass that renders %d items does not count as costly", rendered)
		}
	}
}

func BenchmarkRepairOneOf2000Children(b *testing.B) {
	c := converge(b, `steps: [{id: maps, forEach: "${self.spec.items}",
		  apply: {CONFIG, metadata: {name: "${item.name}"}, data: {text: "${self.spec.text}", size: "${item.size}x"}}}]`, 2000)
	for _, cachesItems := range []bool{false, true} {
		b.Run(fmt.Sprint("cached=", cachesItems), func(b *testing.B) {
			c.pass(cachesItems)
			b.ReportAllocs()
			for b.Loop() {
				c.children = slices.Delete(c.children, 1000, 1001)
				if report := c.pass(cachesItems); len(report.Changes) != 1 {
					b.Fatalf("%d writes: %s", len(report.Changes), report.Message)
				}
			}
		})
	}
}

func BenchmarkTearDownAPacedLoopOf2000(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		s := newScene(b, `steps: [{id: maps, forEach: "${lists.range(2000)}", maxUnavailable: 1, apply: {CONFIG, metadata: {name: "m${item}"}}}]`).pass("{}")
		b.StartTimer()
		s.finalize().children("")
	}
}

// A step that may give a list counts as one, and `size` reads nothing of a list's items.
func TestAChangeOfAMapThatMightHaveBeenAListIsSeen(t *testing.T) {
	c := converge(t, `
		steps:
		  - {id: sizes, forEach: "${self.spec.items}", value: "${item.size}"}
		  - {id: either, value: "${self.spec.text == 'list' ? dyn(sizes) : fromJson(self.spec.?json.orValue('{}'))}"}
		  - {id: maps, forEach: "${self.spec.items}", apply: {CONFIG, metadata: {name: "${item.name}"}, data: {count: "${size(either)}x"}}}`, 20)
	c.expect("at first", 20, 0)
	c.expect("with no change", 0, 0)
	c.parent.Set(`{"a": 1}`, "spec", "json")
	c.expect("with one more key", 20, 20)
}
