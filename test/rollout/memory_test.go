package rollout

import (
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const smallHeap = "GOMEMLIMIT=64MiB"

// addLargeStep gives the rule a step that does not fit in smallHeap, and makes more edits with it.
func (f *fleet) addLargeStep(pairs ...string) {
	f.T.Helper()
	const step = `    - {id: large, forEach: "${lists.range(1000)}", value: "${params.text + string(item)}"}` + "\n"
	f.edit(append(pairs, "  params:\n", "  params:\n    text: "+strings.Repeat("x", 100_000)+"\n", "  endpoints:", step+"  endpoints:")...)
}

func TestAPlanThatIsShortOfMemoryMovesNoParent(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, "maxDeletions: 1")
	k := f.launch(harness.Operator{Env: []string{smallHeap}})
	f.waitReady()
	line := f.logOf(k, halted, func() { f.addLargeStep("image: v1", "image: v2") })
	if !strings.Contains(line, "too little memory to count the removals of "+f.Namespace+"/"+widget(0)) {
		t.Errorf("the log says: %s", line)
	}
	f.staysOn("v1", 1)

	f.setRollout("maxDeletions: 1, approve: " + revisionIn(t, line))
	f.waitOn("v2", 1)
}

// A parent that was not ready halts nothing, but a plan that had no room does not show that it was not.
func TestAFailureHaltsTheRolloutThoughTheOldPlanWasShortOfMemory(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, "maxUnavailable: 1")
	broken := f.edited("image: v1", "image: broken")
	f.addLargeStep()
	k := f.launch(harness.Operator{Env: []string{smallHeap}})
	f.waitOn("v1", 3)
	f.logOf(k, halted, func() { f.write(broken) })
	f.staysOn("broken", 1)
}
