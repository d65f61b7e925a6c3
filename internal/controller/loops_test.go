package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// loopScene makes passes over one parent, each a millisecond long, on a clock of its own.
type loopScene struct {
	*loopDetector
	rule     *rule.Rule
	item     item
	now      time.Time
	waited   time.Duration
	warnings int
	message  string
}

func newLoopScene(t *testing.T) *loopScene {
	t.Helper()
	const text = `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: a}, spec: {watch: {apiVersion: v1, kind: Service}, steps: [
  {id: all, list: {apiVersion: v1, kind: ConfigMap}},
  {id: items, forEach: "${self.spec.ports}", apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item.name}"}}},
  {id: grows, forEach: "${lists.range(size(all) + 1)}", apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "a${item}"}}}]}}`
	set, err := rule.Load([]source.File{{Name: "rule.yaml", Data: []byte(text)}}, rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil {
		t.Fatal(err)
	}
	return &loopScene{loopDetector: newLoopDetector(), rule: set.Rules[0], item: item{"a", object.Key{Name: "a"}}, now: time.Unix(1e9, 0)}
}

// pass waits as long as it is told to, makes a pass that writes, and returns the chain of that write.
func (s *loopScene) pass(cause chain, report engine.Report) chain {
	s.addCause(s.item, cause)
	pass, delay := s.begin(s.item, s.now)
	if delay > 0 {
		s.waited += delay
		s.now = s.now.Add(delay)
		pass, _ = s.begin(s.item, s.now)
	}
	pass.wrote = true
	s.now = s.now.Add(time.Millisecond)
	pass.end(s.rule, &report, s.now)
	for _, notice := range report.Notices {
		s.warnings++
		s.message = notice.Message
	}
	return pass.chain
}

func changeOf(verb action.Verb, step string, item int) engine.Change {
	return engine.Change{Verb: verb, Step: step, Item: fmt.Sprint(item)}
}

func TestOnlyPassesThatFollowFromOneAnotherAreSlowed(t *testing.T) {
	status := engine.Report{WroteStatus: true}
	changes := func(changes ...engine.Change) engine.Report {
		return engine.Report{WroteStatus: true, Changes: changes}
	}
	// Each case gives the cause and the report of a pass, from its number and the chain of the pass before.
	for name, c := range map[string]struct {
		next func(i int, last chain) (chain, engine.Report)
		want string
	}{
		"a busy child":              {next: func(int, chain) (chain, engine.Report) { return nil, status }},
		"children that are parents": {next: func(int, chain) (chain, engine.Report) { return chain{"a": 2, "b": 1}, status }},
		"the loop of another rule":  {next: func(i int, _ chain) (chain, engine.Report) { return chain{"b": i}, status }},
		"one item after another": {next: func(i int, last chain) (chain, engine.Report) {
			return last, changes(changeOf(action.Created, "items", i/5))
		}},
		"one removal after another": {next: func(i int, last chain) (chain, engine.Report) {
			return last, changes(changeOf(action.Deleted, "grows", i))
		}},
		"a status":  {want: "the status keeps changing", next: func(_ int, last chain) (chain, engine.Report) { return last, status }},
		"two rules": {want: "the writes of rule b", next: func(i int, last chain) (chain, engine.Report) { return last.after("b", i), status }},
		"a loop beside a busy child": {want: "the status keeps changing", next: func(i int, last chain) (chain, engine.Report) {
			if i%30 == 0 {
				return nil, status
			}
			return last, status
		}},
		"items that replace each other": {want: "step items keeps writing", next: func(i int, last chain) (chain, engine.Report) {
			return last, changes(changeOf(action.Created, "items", i), changeOf(action.Deleted, "items", i-1))
		}},
		"items from a list of themselves": {want: "it reads step all", next: func(i int, last chain) (chain, engine.Report) {
			return last, changes(changeOf(action.Created, "grows", i))
		}},
	} {
		s := newLoopScene(t)
		var last chain
		for i := range 2000 {
			last = s.pass(c.next(i, last))
		}
		if isLoop := c.want != ""; isLoop != (s.waited > 0) || isLoop != (s.warnings > 0) || !strings.Contains(s.message, c.want) {
			t.Errorf("%s: the passes waited %s, with %d warnings, the last %q", name, s.waited, s.warnings, s.message)
		}
	}
}

func TestManyItemsThatPollInTurnAreNoLoop(t *testing.T) {
	const items = 50
	for period, isLoop := range map[time.Duration]bool{time.Second: false, 50 * time.Millisecond: true} {
		s := newLoopScene(t)
		for i := 0; i < 2000 && s.warnings == 0; i++ {
			s.now = s.now.Add(period / items)
			pass, _ := s.begin(s.item, s.now)
			pass.noteCall(action.Call{Step: "items", Item: fmt.Sprint(i % items), Period: period})
			report := engine.Report{Working: true, WakeAt: s.now.Add(period / items)}
			pass.end(s.rule, &report, s.now)
			s.pass(s.callCause(s.item), report)
			s.warnings += len(report.Notices)
		}
		if isLoop != (s.warnings > 0) {
			t.Errorf("every %s: %d warnings, the last %q", period, s.warnings, s.message)
		}
	}
}

func TestTheTimerOfAnEarlierPassDoesNotHideALoop(t *testing.T) {
	s := newLoopScene(t)
	var last chain
	for i := range 200 {
		report := engine.Report{WroteStatus: true, WakeAt: s.now.Add(time.Minute)}
		last = s.pass(last, report)
		if i%5 != 0 {
			continue
		}
		if pass, _ := s.begin(s.item, s.now); pass != nil {
			report.Working = true
			pass.end(s.rule, &report, s.now)
		}
	}
	if s.waited == 0 || s.warnings == 0 {
		t.Errorf("the passes waited %s, with %d warnings", s.waited, s.warnings)
	}
}

func TestAnEditPassesASlowedLoopAndEndsIt(t *testing.T) {
	s := newLoopScene(t)
	var last chain
	for range 500 {
		last = s.pass(last, engine.Report{WroteStatus: true})
	}
	s.addCause(s.item, last)
	if _, delay := s.begin(s.item, s.now); delay != action.MaxBackOff {
		t.Errorf("the pause has grown to %s", delay)
	}
	s.waited, last = 0, nil
	for i := range 500 {
		last = s.pass(last, engine.Report{Changes: []engine.Change{changeOf(action.Updated, "items", i)}})
	}
	if s.waited > 0 {
		t.Errorf("the work after an edit waited %s", s.waited)
	}
}

func TestARecursionIsSlowedForItsOwnTreeOnly(t *testing.T) {
	limiter := &recursionLimiter{}
	thing := object.Object{"apiVersion": "a.test/v1", "kind": "Thing"}
	admitted := func(root string, depth int) (n int) {
		id := thing.ID()
		id.Name = root
		ancestors := make([]object.ID, depth)
		for i := range ancestors {
			ancestors[i] = id
		}
		guard := &recursionGuard{limiter: limiter, ancestors: func() []object.ID { return ancestors }}
		for range 3 * recursionBurst {
			if guard.admit(thing) == nil {
				n++
			}
		}
		return n
	}
	if n := admitted("a", 1); n != 3*recursionBurst {
		t.Errorf("a parent may make only %d children of its own kind", n)
	}
	for _, root := range []string{"a", "b"} {
		if n := admitted(root, 2); n < recursionBurst || n > recursionBurst+10 {
			t.Errorf("the tree %s got %d objects at once", root, n)
		}
	}
	now := time.Now()
	first, isNews := limiter.retryAt(thing.ID(), now)
	second, isStillNews := limiter.retryAt(thing.ID(), now)
	if !isNews || isStillNews || second.Sub(first) != recursionInterval {
		t.Errorf("two refused parents try again at %s and %s, and warn: %t, %t", first, second, isNews, isStillNews)
	}
}
