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

func TestLargeHeapIsCollectedMoreOften(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	tightenGCOnceHeapIsLarge()
	held := make([]byte, 2*largeHeap)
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
