package rollout

import (
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

func TestAPlanThatIsShortOfMemoryMovesNoParent(t *testing.T) {
	t.Parallel()
	const large = `    - {id: large, forEach: "${lists.range(1000)}", value: "${params.text + string(item)}"}` + "\n"
	f := newFleet(t, 1, "maxDeletions: 1")
	k := f.launch(harness.Operator{Env: []string{"GOMEMLIMIT=64MiB"}})
	f.waitReady()
	line := f.logOf(k, halted, func() {
		f.edit("  params:\n", "  params:\n    text: "+strings.Repeat("x", 100_000)+"\n", "image: v1", "image: v2", "  endpoints:", large+"  endpoints:")
	})
	if !strings.Contains(line, "too little memory to count the removals of "+f.Namespace+"/"+widget(0)) {
		t.Errorf("the log says: %s", line)
	}
	f.staysOn("v1", 1)

	f.setRollout("maxDeletions: 1, approve: " + revisionIn(t, line))
	f.waitOn("v2", 1)
}
