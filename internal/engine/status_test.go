package engine_test

import (
	"fmt"
	"testing"
	"time"
)

func TestAStatusFieldIsLeftOutOrKeptByWhatWentWrong(t *testing.T) {
	s := newScene(t, `
		steps:
		  - {id: one, value: "${self.spec.v}"}
		  - {id: child, apply: {CONFIG, data: {v: "${self.spec.v}"}}}
		status:
		  absent: ${self.spec.maybe}
		  failing: ${10 / self.spec.by}
		  needy: {deep: "${one}", fresh: "${self.spec.by}"}
		  child: ${child.data.v}`)
	s.pass("{v: old, maybe: 1, by: 5}").status("{absent: 1, failing: 2, needy: {deep: old, fresh: 5}, child: old}")
	s.pass("{by: 0}").status("{failing: 2, needy: {deep: old, fresh: 0}, child: old}").says("status.failing", "division by zero")
	s.Remove(s.Children()[0])
	s.pass("{by: 1}").status("{failing: 10, needy: {deep: old, fresh: 1}}")
}

func TestComputedValuesLeaveInTheirKubernetesForm(t *testing.T) {
	newScene(t, `
		steps: [{id: later, value: {at: "${now + duration('90s')}", data: "${b'hi'}"}}]
		status: {at: "${later.at}", span: "${later.at - now}", data: "${later.data}"}`).
		pass("{}").status(`{at: "2030-01-01T00:02:30Z", span: 1m30s, data: aGk=}`)
}

func TestConditionsAreFilledIn(t *testing.T) {
	s := newScene(t, `
		steps: [{id: one, waitFor: "${self.spec.go}", value: 1}]
		conditions:
		  - type: Ready
		  - {type: Big, status: "${self.spec.size > 5}", reason: "Size${self.spec.size}", message: "it is ${self.spec.size}"}`)
	check := func(conditionType, want string) {
		t.Helper()
		c := s.Parent().Condition(conditionType)
		s.equal(conditionType, fmt.Sprint(c["status"], "|", c["reason"], "|", c["message"], "|", c.Text("lastTransitionTime")[14:16], "|", c["observedGeneration"]), want)
	}
	s.pass("{go: false, size: 1}")
	check("Ready", "False|Progressing|one: waiting for self.spec.go|01|2")
	check("Big", "False|Size1|it is 1|01|2")
	s.pass("{go: true, size: 2}")
	check("Ready", "True|Ready||02|3")
	check("Big", "False|Size2|it is 2|01|3")
	s.pass("{go: true, size: large}").says("condition Big")
	check("Ready", "True|Ready||02|4")
	check("Big", "False|Size2|it is 2|01|3")
}

func TestOnlyARuleThatReadsItsStatusRunsAgain(t *testing.T) {
	reads := newScene(t, "steps: [{id: one, value: 1}]\nstatus: {first: '${self.?status.first.orValue(now)}'}")
	if !reads.pass("{}").last.Again || reads.pass("{}").last.Again {
		t.Error("want one more pass after the status has changed, and none after that")
	}
	if newScene(t, "steps: [{id: one, value: 1}]\nstatus: {a: b}").pass("{}").last.Again {
		t.Error("a rule that does not read its status runs again")
	}
}

func TestWakeAtSetsATimerOnlyForTheFuture(t *testing.T) {
	s := newScene(t, "steps: [{id: one, value: 1}]\nwakeAt: '${self.spec.?after.optMap(d, now + duration(d))}'")
	for spec, want := range map[string]time.Duration{"{after: 1h}": time.Hour, "{after: 0s}": 0, "{after: -1s}": 0, "{}": 0} {
		if got := s.pass(spec).last.WakeAt; got.IsZero() != (want == 0) || (want != 0 && got.Sub(s.now) != want) {
			t.Errorf("%s: the timer is set for %s", spec, got)
		}
	}
	s.pass("{after: soon}").says("wakeAt")
}
