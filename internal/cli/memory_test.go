package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestGCPercentFallsFromGosDefaultToHalf(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 8: 100, 28: 100, 40: 70, 56: 50, 4096: 50} {
		if got := gcPercentFor(mebibytes << 20); got != want {
			t.Errorf("a live heap of %d MiB gives %d, want %d", mebibytes, got, want)
		}
	}
}

func TestLargeHeapIsCollectedMoreOften(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	tightenGCAsHeapGrows()
	held := make([]byte, 3*leastGrowth)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		runtime.GC()
		metrics.Read(percent)
		return percent[0].Value.Uint64() == largeHeapGCPercent, nil
	})
	if err != nil {
		t.Errorf("GOGC is still %d", percent[0].Value.Uint64())
	}
	runtime.KeepAlive(held)
}
