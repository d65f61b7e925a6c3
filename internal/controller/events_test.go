package controller

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action"
)

func TestEventsBeyondTheBacklogAreDroppedWithOneWarning(t *testing.T) {
	var log bytes.Buffer
	// Without writers, it is as if the server never answered.
	r := &eventRecorder{env: &Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, backlog: make(chan *queuedEvent, 2)}
	for i, want := range []int{0, 0, 1, 1} {
		r.record(Subject{Rule: "site"}, action.Event{})
		if got := strings.Count(log.String(), errBacklogFull.Error()); got != want {
			t.Fatalf("after %d Events there are %d warnings, want %d:\n%s", i+1, got, want, &log)
		}
	}
}
