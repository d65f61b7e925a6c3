package ops

import (
	"fmt"
	"testing"
	"time"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// BenchmarkTakeover times, at the default Lease duration, from a leader's end until its standby has passed over the parents.
func BenchmarkTakeover(b *testing.B) {
	for name, end := range map[string]func(*harness.Kindred){"SIGTERM": (*harness.Kindred).Stop, "SIGKILL": (*harness.Kindred).Kill} {
		b.Run(name, func(b *testing.B) {
			var worst time.Duration
			for range b.N {
				e := suite.Env(b)
				leader, standby := pair(e, "--leader-elect", nil)
				began := time.Now()
				end(leader)
				standby.WaitSample(`kindred_parents{rule="echo",state="ready"}`, 1)
				worst = max(worst, time.Since(began))
				standby.Stop()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}

// BenchmarkShardMemory reports the live heap of one shard over 1,000 converged parents. Run it with -benchtime 1x.
func BenchmarkShardMemory(b *testing.B) {
	const parents = 1000
	e := suite.Env(b)
	heap := func(count, made int) float64 {
		own, profiles := 0, e.FreeAddress()
		for i := range made {
			if (cluster.Shard{Count: count}).Has(object.Key{Namespace: e.Namespace, Name: fmt.Sprint("w", i)}) {
				own++
			}
		}
		k := e.Start(harness.Operator{Text: echo(), Metrics: true, Flags: []string{fmt.Sprint("--shard=0/", count), "--pprof-bind-address", profiles}})
		defer k.Stop()
		k.WaitSample(`kindred_parents{rule="echo",state="ready"}`, float64(own))
		k.Settle()
		return liveHeap(b, profiles) / (1 << 20)
	}
	b.ReportMetric(heap(1, 0), "MiB-empty")
	for i := range parents {
		widget(e, fmt.Sprint("w", i), "one")
	}
	heap(1, parents)
	for _, count := range []int{1, 2, 4} {
		b.ReportMetric(heap(count, parents), fmt.Sprint("MiB-1/", count))
	}
	b.ReportMetric(0, "ns/op")
}
