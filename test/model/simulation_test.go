package model

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

var (
	suite = harness.New(harness.Options{CRDs: []string{"testdata/crd.yaml"}, NoExamples: true})
	seeds = flag.String("seeds", "1,2", "the seeds, each run on its own at the same time")
	soak  = flag.Duration("soak", 0, "how long to go on; 0 is a few rounds")
)

func TestMain(op *testing.M) { os.Exit(suite.Run(op)) }

const (
	// foreignName is taken by an object that a parent will ask for.
	foreignName        = "a-q"
	operationsPerRound = 25
	shortRounds        = 3
)

type simulation struct {
	*harness.Env
	model
	random  *rand.Rand
	proxy   *fault.Proxy
	gateway *gateway
	kindred *harness.Kindred
	foreign object.Object
	counts  map[string]int

	// removalLog is of the removals since they were last checked.
	removalLog removalLog
	// incidents counts those so far, from a start that depends on the seed.
	incidents int
	mayCrash  bool
}

func TestRandomEditsFaultsAndCrashesSettleOnWhatRenderGives(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		s := newSimulation(t, seed)
		if *soak > 0 {
			s.soak()
			return
		}
		for range shortRounds {
			s.round()
		}
	})
}

func forEachSeed(t *testing.T, run func(t *testing.T, seed uint64)) {
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			run(t, seed)
		})
	}
}

// soak stops the crashes half way, so that a leak has time to show.
func (s *simulation) soak() {
	t, began, rounds := s.T, time.Now(), 0
	s.round()
	t.Log("at the start:", s.resourceUsage())
	for rounds++; time.Since(began) < *soak; rounds++ {
		if s.mayCrash && time.Since(began) > *soak/2 {
			s.mayCrash = false
			t.Log("at the last crash:", s.resourceUsage())
		}
		s.round()
	}
	t.Log("at the end:", s.resourceUsage())
	for _, kind := range fault.Kinds() {
		s.counts["fault "+string(kind)] = s.proxy.Count(kind)
	}
	t.Logf("%d rounds", rounds)
	logCounts(t, s.counts)
}

func logCounts(t testing.TB, counts map[string]int) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[name], name)
	}
}

func (s *simulation) resourceUsage() []string {
	return regexp.MustCompile(`(?m)^(go_goroutines|go_memstats_heap_alloc_bytes|process_resident_memory_bytes) .*`).FindAllString(s.kindred.Metrics(), -1)
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		Env: suite.Env(t), model: model{things: map[string]thing{}}, random: rand.New(rand.NewPCG(seed, 1)),
		proxy: &fault.Proxy{}, gateway: newGateway(t), counts: map[string]int{}, mayCrash: true,
		incidents: int(seed % 100), removalLog: removalLog{lines: map[string]int{}, excused: map[string]int{}},
	}
	t.Cleanup(s.proxy.Heal)
	s.foreign = s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + foreignName + `}, data: {value: foreign}}`)
	s.rotateToken()
	s.kindred = s.Start(harness.Operator{
		Text: s.form.rule(s.gateway.URL), Flags: []string{"--reload-delay=100ms", "--log-format=json"}, Proxy: s.proxy.Wrap, Probes: true, Metrics: true,
	})
	s.kindred.WaitReady()
	return s
}

// round is a run of operations among faults, and then one incident.
func (s *simulation) round() {
	s.kindred.Mark()
	s.proxy.Chaos(s.random.Uint64(), 0.05)
	var weighted []operation
	for _, op := range operations() {
		weighted = append(weighted, slices.Repeat([]operation{op}, op.weight)...)
	}
	always := s.needed()
	for range operationsPerRound {
		op := weighted[s.random.IntN(len(weighted))]
		op.do(s)
		s.counts[op.name]++
		needed := s.needed()
		maps.DeleteFunc(always, func(name string, _ bool) bool { return !needed[name] })
		// This is no wait: it varies how far kindred gets between two operations.
		time.Sleep(time.Duration(s.random.IntN(40)) * time.Millisecond)
	}
	s.proxy.Heal()
	// A failed step leaves its children as they are, which render cannot know.
	for _, name := range slices.Sorted(maps.Keys(s.things)) {
		if t := s.things[name]; t.broken {
			t.broken = false
			s.put(name, t)
		}
	}
	s.settle()
	s.checkRemovals(always)
	s.expectQuiet()
	s.incident()
}

func (s *simulation) expectQuiet() {
	s.Expect("ConfigMap", foreignName, harness.Unchanged(s.foreign))
	s.Eventually("kindred to be quiet", func() error {
		s.kindred.Mark()
		// The name that is taken is read again now and then.
		s.kindred.Settle()
		if writes := s.kindred.Requests().Writes(); len(writes) > 0 {
			return fmt.Errorf("it still writes:%s", writes)
		}
		return nil
	})
	s.Consistently("quiet", func() error {
		if writes := s.kindred.Requests().Writes(); len(writes) > 0 {
			return fmt.Errorf("it writes again:%s", writes)
		}
		return nil
	})
}

// settle waits until the cluster equals what render gives.
func (s *simulation) settle() {
	s.WaitNames("Thing", "", slices.Collect(maps.Keys(s.things))...)
	want := s.rendered()
	s.Eventually("the cluster to equal what render gives", func() error {
		got := map[string]object.Object{}
		for _, child := range s.children() {
			got[child.ID().String()] = child.Map("data")
		}
		for _, parent := range s.List("Thing", "") {
			got[parent.ID().String()] = summary(parent)
		}
		if diff := cmp.Diff(want, got) + cmp.Diff(s.routes(), s.gateway.Stored()); diff != "" {
			return fmt.Errorf("-want +got:\n%s", diff)
		}
		if records := s.In(s.kindred.StateNamespace).Names("Secret", ""); len(records) != len(s.routes()) {
			return fmt.Errorf("the records are %q, for the routes %q", records, s.routes())
		}
		return nil
	})
}

func summary(parent object.Object) object.Object {
	ready := parent.Condition("Ready")
	return object.Object{
		"value": parent.Get("status", "value"), "revision": parent.Get("status", "revision"), "ready": ready.Text("status"),
		"current": object.Equal(ready["observedGeneration"], parent.Get("metadata", "generation")),
	}
}

func (s *simulation) rendered() map[string]object.Object {
	want := map[string]object.Object{}
	if len(s.things) == 0 {
		return want
	}
	observed := s.Kubectl("get", "configmaps", "settings", foreignName, "--ignore-not-found", "-o", "yaml") +
		"---\n" + s.Kubectl("get", "secret", "credentials", "-o", "yaml")
	result := s.Exec(harness.Command{
		Args:  []string{"render", "--rules", s.kindred.RulesFile, "-f", "-", "--status", "--observed", s.File("observed.yaml", observed)},
		Stdin: s.Kubectl("get", "things", "-o", "yaml"),
	})
	if collides := slices.Contains(s.things["a"].parts, "q"); (result.Code == 1) != collides || result.Code > 1 {
		s.T.Fatalf("render: %s", result)
	}
	for _, o := range s.Objects(result.Stdout) {
		want[o.ID().String()] = o.Map("data")
		if o.Text("kind") == "Thing" {
			want[o.ID().String()] = summary(o)
		}
	}
	return want
}
