package webhook

import (
	"strings"
	"testing"
	"time"
)

func TestTheChecksOfOneWriteShareABudget(t *testing.T) {
	checks := strings.Repeat(`{check: "${self.spec.text.startsWith(self.spec.text)}", message: never}, `, 120)
	parent := thing(t, "spec: {}")
	parent.Set(strings.Repeat("a", 5_000_000), "spec", "text")
	messages := newWrite(t.Context(), load(t, watchThings, oneStep, "admission: {checks: ["+checks+"]}"), parent, nil, time.Time{}).failedChecks()
	if len(messages) != 1 || !strings.Contains(messages[0], "cost limit of 50000000") {
		t.Errorf("the messages are %q", messages)
	}
}
