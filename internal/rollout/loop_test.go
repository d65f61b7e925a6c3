package rollout

import (
	"log/slog"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
)

func TestAPanicFailsOnlyTheRolloutOfItsRule(t *testing.T) {
	t.Parallel()
	// With no Env, opening the store panics while it holds a lock.
	l := &loop{Coordinator: &Coordinator{log: slog.New(slog.DiscardHandler)}}
	for range 2 {
		if _, err := l.sync(t.Context()); err == nil || !strings.Contains(err.Error(), "internal error") {
			t.Errorf("a sync has ended with %v", err)
		}
	}
	// Parents are planned on other goroutines.
	if _, err := l.forecast(t.Context(), nil, object.Key{Name: "one"}); err == nil || !strings.Contains(err.Error(), "internal error") {
		t.Errorf("a forecast has ended with %v", err)
	}
}
