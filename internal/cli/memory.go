package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between two collections. kindred lets a large heap grow by half, but by no less
// than leastGrowth bytes: below that, collecting more often costs much CPU and saves a few MiB.
const (
	leastGrowth        = 28 << 20
	largeHeapGCPercent = 50
)

// tuneMemory sets the runtime up for a process that holds its memory all day, and is busy only now and then.
func tuneMemory(isProfiled bool) {
	if !isProfiled {
		// Nobody could fetch the samples.
		runtime.MemProfileRate = 0
	}
	if os.Getenv("GOGC") == "" {
		tightenGCAsHeapGrows()
	}
}

func gcPercentFor(liveHeap uint64) int {
	return max(int(100*leastGrowth/max(liveHeap, leastGrowth)), largeHeapGCPercent)
}

// tightenGCAsHeapGrows sets the percentage after each collection, until the heap has been large once.
func tightenGCAsHeapGrows() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := gcPercentFor(live[0].Value.Uint64())
	debug.SetGCPercent(percent)
	if percent == largeHeapGCPercent {
		return
	}
	// Nothing refers to the new object, so its cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { tightenGCAsHeapGrows() }, struct{}{})
}
