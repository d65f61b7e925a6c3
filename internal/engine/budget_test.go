package engine_test

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"time"
)

func TestAPassOverItsBudgetSaysSoRemovesNothingAndRests(t *testing.T) {
	t.Parallel()
	const loop = `forEach: "${lists.range(self.spec.over ? 1000 : 1)}", `
	const costly = `"${self.spec.over && params.text.startsWith(params.text)}"`
	for name, c := range map[string]struct{ step, status, says string }{
		"a loop":         {step: loop + "value: " + costly, says: "cost limit of 50000000"},
		"one template":   {step: "value: [" + strings.Repeat(costly+",", 600) + "]", says: "cost limit of 50000000"},
		"a Secret's":     {step: loop + `value: ["${login.data}", ` + costly + "]", says: "cost limit of 50000000"},
		"shared items":   {step: `forEach: "${lists.range(self.spec.over ? 2000 : 1).map(i, {'text': params.text})}", value: 1`, says: "cost limit of 50000000"},
		"distinct texts": {step: loop + `value: "${params.text + string(item)}"`, says: "limit of 256 MiB"},
		"joined texts":   {step: `forEach: "${lists.range(self.spec.over ? 2000 : 1)}", get: {apiVersion: v1, kind: Secret, name: "${self.spec.over ? params.text : ''}a"}`, says: "cost limit of 50000000"},
		"the status":     {step: "value: 1", status: strings.Repeat(costly+",", 120), says: "cost limit of 10000000"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "params: {text: "+strings.Repeat("x", 1_000_000)+`}
				steps:
				- {id: early, when: "${!self.spec.over}", apply: {CONFIG, metadata: {name: early}}}
				- {id: login, get: {apiVersion: v1, kind: Secret, name: login}}
				- {id: hog, `+c.step+`}
				- {id: late, apply: {CONFIG, metadata: {name: late}}}
				wakeAt: ${now + duration('1s')}
				conditions: [{type: Ready}]
				status: {all: [`+c.status+`]}`, "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: ns}, data: {a: YWJjZGVm}}")
			s.pass("{over: false}").children("early late")
			s.pass("{over: true}").says("rule.yaml:", c.says).children("early late")
			if last := s.last; last.OverLimit == "" || last.Again || !last.WakeAt.IsZero() || last.RetryAfter < time.Minute {
				t.Errorf("over a limit for %q; again %t, at %s, after %s", last.OverLimit, last.Again, last.WakeAt, last.RetryAfter)
			}
			if len(s.last.Notices) != 1 {
				t.Errorf("the notices are %v", s.last.Notices)
			}
			if message := s.Parent().Condition("Ready").Text("message"); c.status == "" && !strings.Contains(message, c.says) {
				t.Errorf("the condition says %q", message)
			}
			s.pass("{over: false}").children("early late").equal("the state", string(s.last.State), "ready")
		})
	}
}

func TestItemsThatShareAValueCostNoMemory(t *testing.T) {
	t.Parallel()
	s := newScene(t, "params: {text: "+strings.Repeat("x", 900_000)+`}
		steps: [{id: all, forEach: "${lists.range(1000)}", value: {text: "${params.text}"}}]
		status: {count: "${size(all)}"}`)
	s.pass("{}").status("{count: 1000}")
}

func TestSkippedItemsCountAsMemory(t *testing.T) {
	t.Parallel()
	steps := ""
	for i := range 60 {
		steps += fmt.Sprintf(`{id: loop%d, forEach: "${lists.range(10000)}", when: "${false}", value: 1},`, i)
	}
	newScene(t, "steps: ["+steps+"]").pass("{}").says("limit of 256 MiB")
}

func TestFinalizerStepsOverTheBudgetRemoveNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, "params: {text: "+strings.Repeat("x", 1_000_000)+`}
		steps: []
		finalizer:
		  steps:
		  - {id: early, when: "${!self.spec.over}", apply: {CONFIG, metadata: {name: early}}}
		  - {id: hog, forEach: "${lists.range(self.spec.over ? 1000 : 1)}", value: "${params.text.startsWith(params.text)}"}
		  - {id: last, waitFor: false, value: 1}`)
	s.pass("{over: false}").finalize().children("early")
	s.pass("{over: true}").says("cost limit of 50000000").children("early")
}

// The limit on memory is that of the process, so this test is not a parallel one.
func TestAPassThatIsShortOfMemoryIsTriedAgainAndGivesNothingUp(t *testing.T) {
	s := newScene(t, "params: {text: "+strings.Repeat("x", 1_000_000)+`}
		steps: []
		finalizer: {steps: [{id: large, forEach: "${lists.range(40)}", value: "${params.text + string(item)}"}]}`,
		"{apiVersion: v1, kind: Namespace, metadata: {name: ns, deletionTimestamp: '2030-01-01T00:00:00Z'}}")
	s.pass("{}")
	usual := debug.SetMemoryLimit(32 << 20)
	defer debug.SetMemoryLimit(usual)
	s.finalize()
	s.equal("the first wait", s.last.RetryAfter.String(), "5s")
	s.pass("{}")
	if s.Parent() == nil {
		t.Fatal("the finalizer steps were given up")
	}
	s.says("do not fit").equal("the second wait", s.last.RetryAfter.String(), "10s")

	debug.SetMemoryLimit(usual)
	s.pass("{}")
	if s.Parent() != nil || len(s.last.Notices) > 0 {
		t.Errorf("with room, the parent is %v, and the notices are %v", s.Parent(), s.last.Notices)
	}
}
