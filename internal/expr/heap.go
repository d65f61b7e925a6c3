package expr

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// A pass's own limits are the same everywhere, and can be more than a pod has. So a pass that
// keeps growing also looks at the process's heap, if GOMEMLIMIT says how large that may get.
const (
	// heapPercent is the part of GOMEMLIMIT that live objects may take. The rest is for the runtime and for garbage.
	heapPercent = 85
	// tightPercent is the part from which growing passes take turns. The rest is for those that wait, and for the two that go on.
	tightPercent = 50
	// checksPerLimit has a pass look at the heap whenever it has grown by this part of GOMEMLIMIT.
	// A smaller pass is not the cause of a shortage, and never fails for one.
	checksPerLimit = 32
	// firstHeapCheck spares the usual pass from even asking for the limit.
	firstHeapCheck = 1 << 20
	// largeCallCost is about the least that a call with a result of 7 MiB costs.
	largeCallCost = 50_000
)

// heapWatch looks at the heap for one pass.
type heapWatch struct {
	// limit is GOMEMLIMIT, which is huge if it is not set.
	limit int
	// checkedAt is how much the pass held at the last look.
	checkedAt int
	// wasTight is set once a look has found little room, if only because of garbage or of other passes.
	wasTight bool
}

// isFull reports whether a pass that has come to hold so many bytes must stop. The first look that finds little
// room stops none: most passes have all that they need by then, and free it as soon by ending as by failing.
func (h *heapWatch) isFull(bytes int) bool {
	if bytes < firstHeapCheck {
		return false
	}
	if h.limit == 0 {
		h.limit = heapLimit()
	}
	if bytes-h.checkedAt < h.limit/checksPerLimit {
		return false
	}
	h.checkedAt = bytes
	if h.wasTight {
		return isHeapFull(h.limit)
	}
	h.wasTight = heapBytes() > h.limit/100*tightPercent
	return false
}

// largeCalls lets one call at a time build a large result. Otherwise every worker could build one before any is counted.
var largeCalls sync.Mutex

// mayBuildMuch reports whether a call may build megabytes. None of these functions evaluates an expression or waits.
func mayBuildMuch(function string, cost int) bool {
	if cost < largeCallCost {
		return false
	}
	switch function {
	case "fromJson", "fromYaml", "lists.range", "split", operators.Add:
		return true
	}
	return false
}

// buildLarge makes a call in its turn, and stops the pass if the heap has no room for the result.
func (r *run) buildLarge(body implementation, args []Value) Value {
	limit := heapLimit()
	if limit == math.MaxInt {
		return body(args)
	}
	largeCalls.Lock()
	defer largeCalls.Unlock()
	if err := r.budget.stopped(); err != nil {
		return types.WrapErr(err)
	}
	v := body(args)
	size := tally{limit: limit / checksPerLimit}
	size.add(v)
	if size.isFull() && isHeapFull(limit) {
		r.budget.exceedHeap(r.start)
		return types.WrapErr(r.budget.Exceeded())
	}
	return v
}

func heapLimit() int { return runtimeMetric("/gc/gomemlimit:bytes") }

// heapBytes includes garbage.
func heapBytes() int { return runtimeMetric("/memory/classes/heap/objects:bytes") }

func isHeapFull(limit int) bool {
	room := limit / 100 * heapPercent
	if heapBytes() <= room {
		return false
	}
	// That may be garbage, such as the values of a pass that has just failed.
	runtime.GC()
	return runtimeMetric("/gc/heap/live:bytes") > room
}

func runtimeMetric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(min(sample[0].Value.Uint64(), math.MaxInt))
}
