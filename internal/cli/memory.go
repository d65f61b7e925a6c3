package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between two collections. Once that means more than largeHeap bytes, kindred
// allows half as much. Below it, collecting more often would cost a tenth more CPU and save 3 MiB.
const (
	largeHeap          = 16 << 20
	largeHeapGCPercent = 50
)

// tuneMemory sets the runtime up for a process that holds its memory all day, and is busy only now and then.
func tuneMemory(isProfiled bool) {
	if !isProfiled {
		// Nobody could fetch the samples.
		runtime.MemProfileRate = 0
	}
	if os.Getenv("GOGC") == "" {
		tightenGCOnceHeapIsLarge()
	}
}

func tightenGCOnceHeapIsLarge() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if live[0].Value.Uint64() > largeHeap {
		debug.SetGCPercent(largeHeapGCPercent)
		return
	}
	// Nothing refers to the new object, so its cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { tightenGCOnceHeapIsLarge() }, struct{}{})
}
