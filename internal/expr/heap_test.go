package expr_test

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// The limit is that of the process, so this test is not a parallel one.
func TestALargeResultOfACallMustFitInTheHeap(t *testing.T) {
	self := selfIs("[" + strings.Repeat(`{"a":1},`, 125_000) + "1]")
	template := compile(t, testEnv(), "${size(fromJson(self)) > 0 || true}")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, isShort := range map[int64]bool{32 << 20: true, 1 << 30: false} {
		debug.SetMemoryLimit(limit)
		_, err := template.Bool(expr.NewBudget(t.Context(), expr.Limits{}).Over(self))
		if expr.IsShortOfMemory(err) != isShort || (err != nil) != isShort {
			t.Errorf("with %d MiB, the error is %v", limit>>20, err)
		}
	}
}

func TestOnAFullHeapAPassTakesATurnAndFailsOnlyIfItGrowsOn(t *testing.T) {
	others := make([]byte, 60<<20)
	defer runtime.KeepAlive(others)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	turns := 0
	budget := expr.NewBudget(t.Context(), expr.Limits{OnLarge: func() { turns++ }})
	budget.HoldBytes(source.Pos{}, 5<<20)
	if err := budget.Exceeded(); err != nil || turns != 1 {
		t.Errorf("after one lookup, the pass has taken %d turns, and the error is %v", turns, err)
	}
	budget.HoldBytes(source.Pos{}, 5<<20)
	if err := budget.Exceeded(); !expr.IsShortOfMemory(err) {
		t.Errorf("after a second, the error is %v", err)
	}
}
