package expr

import (
	"math"
	"runtime"
	"runtime/metrics"
)

// A pass's own limits are the same everywhere, and can be more than a pod has. So a pass that
// keeps growing also looks at the process's heap, if GOMEMLIMIT says how large that may get.
const (
	// heapPercent is the part of GOMEMLIMIT that live objects may take. The rest is for the runtime and for garbage.
	heapPercent = 80
	// checksPerLimit has a pass look at the heap whenever it has grown by this part of GOMEMLIMIT.
	// A smaller pass is not the cause of a shortage, and never fails for one.
	checksPerLimit = 32
	// firstHeapCheck spares the usual pass from even asking for the limit.
	firstHeapCheck = 1 << 20
)

// heapWatch looks at the heap for one pass.
type heapWatch struct {
	// limit is GOMEMLIMIT, which is huge if it is not set.
	limit int
	// checkedAt is how much the pass held at the last look.
	checkedAt int
}

// isFull reports whether a pass that has come to hold so many bytes must stop.
func (h *heapWatch) isFull(bytes int) bool {
	if bytes < firstHeapCheck {
		return false
	}
	if h.limit == 0 {
		h.limit = runtimeMetric("/gc/gomemlimit:bytes")
	}
	if bytes-h.checkedAt < h.limit/checksPerLimit {
		return false
	}
	h.checkedAt = bytes
	room := h.limit / 100 * heapPercent
	if runtimeMetric("/memory/classes/heap/objects:bytes") <= room {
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
