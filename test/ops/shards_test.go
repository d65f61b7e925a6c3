package ops

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

func isList(r plane.Request) bool {
	return r.Verb == "list" || strings.Contains(r.URI, "sendInitialEvents=true")
}

func TestFromTwoShardsToThreeAndBack(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	state := e.NewNamespace()
	start := func(count int) (shards []*harness.Kindred) {
		for i := range count {
			flags := []string{fmt.Sprintf("--shard=%d/%d", i, count), shortLease}
			shards = append(shards, e.Start(harness.Operator{Text: echo(), Flags: flags, StateNamespace: state.Namespace, Metrics: true}))
		}
		return shards
	}
	var names []string
	add := func(count int) {
		for range count {
			names = append(names, fmt.Sprint("w", len(names)))
			widget(e, names[len(names)-1], "one")
		}
	}
	// Each shard has exactly its own parents, and has written to no other.
	converge := func(shards []*harness.Kindred) {
		for i, k := range shards {
			own := map[string]bool{}
			for _, name := range names {
				if (cluster.Shard{Index: i, Count: len(shards)}).Has(object.Key{Namespace: e.Namespace, Name: name}) {
					own[name] = true
				}
			}
			k.WaitLog("msg=leading")
			k.WaitSample(`kindred_parents{rule="echo",state="ready"}`, float64(len(own)))
			for _, r := range k.Requests().Writes() {
				if r.Namespace == e.Namespace && !own[strings.TrimSuffix(r.Name, "-copy")] {
					t.Errorf("%s wrote outside its share: %s", k, r)
				}
			}
			if lists := k.Requests().To("configmaps").Where(isList); len(lists) == 0 || !strings.Contains(lists[0].URI, "bucket") {
				t.Errorf("%s caches more than its share:%s", k, lists)
			}
		}
	}

	two := start(2)
	add(20)
	converge(two)
	three := start(3)
	for _, k := range three {
		k.WaitLog("standing by", "kindred-0-of-2", "kindred-1-of-2")
	}
	add(10)
	converge(two)
	children := e.List("ConfigMap", object.LabelRule)

	// Each of the three has parents of the one that remains.
	two[0].Stop()
	for _, k := range three {
		e.Consistently("to stand by", func() error {
			if strings.Contains(k.Logs(), "msg=leading") {
				return fmt.Errorf("%s leads", k)
			}
			return nil
		})
	}
	two[1].Stop()
	converge(three)

	// On the way back, one goes without handing over, and a parent comes while nobody works.
	two = start(2)
	for _, k := range three {
		wroteNothing(t, k)
	}
	three[0].Stop()
	three[1].Stop()
	three[2].Kill()
	add(1)
	converge(two)
	waitEcho(e, names[30], "one")
	if writes := append(two[0].Requests(), two[1].Requests()...).Writes().Except("leases"); len(writes) != 2 {
		t.Errorf("want the new parent's child and status, got:%s", writes)
	}
	for _, child := range children {
		e.Expect("ConfigMap", child.Name(), harness.Unchanged(child))
	}
	if len(children) != 30 {
		t.Errorf("30 parents had %d children", len(children))
	}
	state.WaitNames("Lease", "", "kindred-0-of-2", "kindred-0-of-3", "kindred-1-of-2", "kindred-1-of-3", "kindred-2-of-3")

	// The Lease that was left held is waited for only once.
	two[0].Restart()
	two[0].WaitLog("msg=leading")
	if strings.Contains(two[0].Logs(), "standing by") {
		t.Error("a restart waited for the lapsed Lease again")
	}
}

// Candidates of many shard counts start at the same moment, over and over.
func TestNoBucketEverHasTwoLeaders(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	config := e.Plane.Config(e.Plane.Admin)
	config.QPS = -1
	client, err := cluster.New(config)
	harness.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var leaders [object.Buckets]atomic.Int32
	for round := range 3 {
		var candidates sync.WaitGroup
		for _, shard := range []cluster.Shard{{Index: 0, Count: 1}, {Index: 0, Count: 2}, {Index: 0, Count: 2}, {Index: 1, Count: 3}, {Index: 3, Count: 4}} {
			candidates.Go(func() {
				c := election.New(election.Options{
					Client: client, Namespace: e.Namespace, Name: fmt.Sprint("round", round), Shard: shard,
					Duration: 6 * time.Second, Log: slog.New(slog.DiscardHandler),
				})
				err := c.Win(ctx)
				if err == nil {
					err = c.Lead(ctx, func(context.Context) {
						for bucket := shard.Index; bucket < object.Buckets; bucket += shard.Count {
							if leaders[bucket].Add(1) > 1 {
								t.Errorf("shard %s is the second to lead bucket %d", shard, bucket)
							}
							defer leaders[bucket].Add(-1)
						}
						time.Sleep(100*time.Millisecond + rand.N(100*time.Millisecond))
					})
				}
				if err != nil {
					t.Errorf("shard %s: %v", shard, err)
				}
			})
		}
		candidates.Wait()
	}
}
