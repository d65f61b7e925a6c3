// Command bench measures kindred beside a typed operator and a bare client, each
// run on a control plane of its own. It sees all three only from outside: through
// the API server, its audit log and Linux's /proc. Start it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"yamtam.io/kindred/test/plane"
)

// The contenders.
const (
	bare    = "bare"
	typed   = "typed"
	kindred = "kindred"
)

// sizes says how much is measured. A zero leaves its scenario out.
type sizes struct {
	Small, Runs, Large, Children, Unrelated, Repairs, Namespaces int
	Lookups                                                      bool
}

type bench struct {
	sizes
	root, contenders, profiles string
	largeRuns                  int
	resume, publish            bool
}

func main() {
	var b bench
	flag.IntVar(&b.Small, "small", 1000, "parents in each small run")
	flag.IntVar(&b.Runs, "runs", 11, "runs of kindred and of the typed operator with -small parents")
	flag.IntVar(&b.Large, "large", 10000, "parents in each large run; 0 leaves those out")
	flag.IntVar(&b.largeRuns, "large-runs", 3, "runs of kindred and of the typed operator with -large parents")
	flag.IntVar(&b.Children, "children", 2000, "children of a single parent; 0 leaves that out")
	flag.BoolVar(&b.Lookups, "lookups", true, "also run -small parents that each read a Secret of their own")
	flag.IntVar(&b.Unrelated, "unrelated", 5000, "unrelated Deployments, added after kindred's last small run; 0 leaves them out")
	flag.IntVar(&b.Repairs, "repairs", 31, "children deleted after each small run")
	flag.IntVar(&b.Namespaces, "namespaces", 1000, "namespaces that a Secret is synced to; 0 leaves that out")
	flag.StringVar(&b.contenders, "contenders", "bare,typed,kindred", "whom to measure")
	flag.StringVar(&b.profiles, "profiles", "", "a `folder` for kindred's CPU and heap profiles, which distort its figures")
	flag.BoolVar(&b.resume, "resume", false, "keep the runs in "+resultsFile+", and make only the missing ones")
	flag.BoolVar(&b.publish, "publish", false, "write the figures into "+pageFile+" and "+chartFile)
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := b.run(ctx); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.root, name) }

func (b *bench) run(ctx context.Context) (err error) {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("the benchmark reads /proc, so it needs Linux")
	case b.Small < max(b.Repairs, 1) || (b.Large != 0 && b.Large < 100):
		return errors.New("-small must be at least 1 and at least -repairs, and -large 0 or at least 100")
	case b.publish && b.profiles != "":
		return errors.New("profiling distorts the figures: drop -publish or -profiles")
	}
	if b.root, err = plane.Root(); err != nil {
		return err
	}
	r := &results{Sizes: b.sizes}
	if b.resume {
		if err := r.load(b.path(resultsFile)); err != nil {
			return err
		}
	}
	var failures []error
	for _, t := range b.schedule() {
		if slices.ContainsFunc(r.Runs, func(done run) bool { return done.trial == t }) {
			continue
		}
		// One contender's failure does not cost the others their figures.
		if err := b.measure(ctx, t, r); ctx.Err() != nil {
			failures = append(failures, errors.New("interrupted"))
			break
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", t, err))
			log.Printf("%s: failed: %v", t, err)
		}
	}
	fmt.Print(r.markdown())
	// The page shows only what was measured, so a run that was cut short is still worth publishing.
	if b.publish && len(r.Runs) > 0 {
		if err := r.publish(b.path(pageFile), b.path(chartFile)); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w\n-resume makes only the runs that are missing", errors.Join(failures...))
	}
	return nil
}

// schedule has the contenders take turns at going first, so that a drift of the machine favours
// nobody. The long runs come late, and last come those that no target depends on.
func (b *bench) schedule() (trials []trial) {
	add := func(isWanted bool, scenario string, round int, contenders ...string) {
		for _, name := range contenders {
			if isWanted && slices.Contains(strings.Split(b.contenders, ","), name) {
				trials = append(trials, trial{Scenario: scenario, Contender: name, Round: round})
			}
		}
	}
	alternate := func(isWanted bool, scenario string, rounds int) {
		pair := []string{kindred, typed}
		for round := range rounds {
			add(isWanted, scenario, round+1, pair...)
			slices.Reverse(pair)
		}
	}
	alternate(true, small, b.Runs)
	add(b.Children > 0, manyChildren, 1, kindred, typed, bare)
	add(b.Lookups, lookups, 1, kindred)
	alternate(b.Large > 0, large, b.largeRuns)
	add(b.Runs > 0, small, 1, bare)
	add(b.Namespaces > 0, secretSync, 1, kindred)
	return trials
}

func (b *bench) measure(ctx context.Context, t trial, r *results) (err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	crds, err := plane.Load(b.path(crdFile))
	if err != nil {
		return err
	}
	p, err := plane.Start(ctx, plane.Options{CRDs: crds, NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Stop()) }()
	if r.Machine, err = describeMachine(p); err != nil {
		return err
	}
	s := &fixture{bench: b, plane: p, result: run{trial: t}}
	switch t.Scenario {
	case secretSync:
		err = s.syncSecret(ctx)
	case manyChildren:
		err = s.manyChildren(ctx)
	case lookups:
		err = s.lookups(ctx)
	default:
		err = s.applications(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.add(s.result); err != nil {
		return err
	}
	c := s.result.Converge
	log.Printf("%s: %.1f s, %.2f s of CPU, %.1f MiB (%.1f of them its binary), %d requests", t, c.Seconds, c.CPU, c.RSS, c.FileRSS, c.Requests)
	return r.save(b.path(resultsFile))
}
