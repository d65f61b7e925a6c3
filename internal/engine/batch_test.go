package engine

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

func batchOf(limit int) *batch { return &batch{limit: func() int { return limit }} }

func TestABatchOverlapsRequestsUpToItsLimit(t *testing.T) {
	const limit = 4
	b := batchOf(limit)
	var arrived sync.WaitGroup
	arrived.Add(limit)
	var underWay, most int
	b.run(20, func(i int) {
		underWay++
		most = max(most, underWay)
		action.Await(b.overlapping(t.Context()), func() {
			if i < limit {
				// None of the first requests is answered until all of them have been sent.
				arrived.Done()
				arrived.Wait()
			}
		})
		underWay--
	})
	if most != limit || underWay != 0 {
		t.Errorf("at most %d requests were under way, and %d still are; want %d and 0", most, underWay, limit)
	}
}

func TestABatchWithoutRequestsStartsNoGoroutine(t *testing.T) {
	b := batchOf(16)
	b.run(100, func(i int) {
		b.claim(object.ID{Key: object.Key{Name: fmt.Sprint(i % 3)}})
		if b.goroutines != 1 {
			t.Errorf("task %d runs beside %d others", i, b.goroutines-1)
		}
	})
}

func TestABatchKeepsItsOrders(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := &batch{limit: func() int { return 1 + random.IntN(8) }}
		var reported []int
		var want []int
		targets, ended := make([]object.ID, 40), make([]bool, 40)
		b.run(len(targets), func(i int) {
			id := &targets[i]
			id.Kind, id.Name = fmt.Sprint(random.IntN(8)/7), fmt.Sprint(random.IntN(20))
			requests := random.IntN(4)
			want = append(want, slices.Repeat([]int{i}, requests+1)...)
			b.claim(*id)
			for j, earlier := range targets[:i] {
				if !ended[j] && (earlier == *id || earlier.Kind != id.Kind) {
					t.Errorf("seed %d: task %d, on %s, has overtaken task %d, on %s", seed, i, id, j, earlier)
				}
			}
			for range requests {
				b.inOrder(func() { reported = append(reported, i) })
				action.Await(b.overlapping(t.Context()), runtime.Gosched)
			}
			b.inOrder(func() { reported = append(reported, i) })
			ended[i] = true
		})
		if slices.Contains(ended, false) || !slices.IsSorted(want) || !slices.Equal(reported, want) {
			t.Errorf("seed %d: the reports are %v, want %v", seed, reported, want)
		}
	}
}

func TestAPanicInABatchReachesItsCallerAndLosesNoReport(t *testing.T) {
	b := batchOf(4)
	var started, reported []int
	defer func() {
		cause := fmt.Sprint(recover())
		if !strings.Contains(cause, "the third") || len(started) > 8 || !slices.Equal(reported, started) {
			t.Errorf("tasks %v started, and %v reported; the panic is %s", started, reported, cause)
		}
	}()
	b.run(100, func(i int) {
		started = append(started, i)
		defer b.inOrder(func() { reported = append(reported, i) })
		action.Await(b.overlapping(t.Context()), func() {
			if i == 2 {
				panic("the third")
			}
		})
	})
}

func TestTasksWithSeveralTargetsAllEndAndKeepTheirOrder(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := &batch{limit: func() int { return 1 + random.IntN(8) }}
		targets, ended := make([][]object.ID, 40), make([]bool, 40)
		claimsAll := make([]bool, len(targets))
		b.run(len(targets), func(i int) {
			for range random.IntN(4) {
				var id object.ID
				id.Kind, id.Name = fmt.Sprint(random.IntN(16)/15), fmt.Sprint(random.IntN(20))
				if random.IntN(30) == 0 {
					claimsAll[i] = true
					b.claimAll()
				}
				b.claim(id)
				targets[i] = append(targets[i], id)
			}
			for j, earlier := range targets[:i] {
				clashes := func(id object.ID) bool { return claimsAll[i] || claimsAll[j] || slices.Contains(earlier, id) }
				if !ended[j] && slices.ContainsFunc(targets[i], clashes) {
					t.Errorf("seed %d: task %d, on %s, has overtaken task %d, on %s", seed, i, targets[i], j, earlier)
				}
			}
			for range random.IntN(3) {
				b.yield()
				action.Await(b.overlapping(t.Context()), runtime.Gosched)
			}
			ended[i] = true
		})
		if slices.Contains(ended, false) {
			t.Errorf("seed %d: not every task has run: %v", seed, ended)
		}
	}
}
