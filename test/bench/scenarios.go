package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

const (
	trialTimeout = 15 * time.Minute
	// edits is how many parents are edited during the large backlog: one at each tenth of its first half.
	edits = 5
	// restarts is how often a restart is repeated where one run has to give a median.
	restarts = 3
)

// fixture is one trial on its own control plane.
type fixture struct {
	*bench
	plane  *plane.Plane
	result run
}

// applications converges on parents that exist beforehand, and then measures what needs a converged cluster.
func (s *fixture) applications(ctx context.Context) error {
	r := &s.result
	parents := s.Small
	if r.Scenario == large {
		parents = s.Large
	}
	if err := s.createAll(ctx, parents, parent); err != nil {
		return err
	}
	if err := s.firstStart(ctx, parents); err != nil || r.Contender == bare {
		return err
	}
	var err error
	if r.Scenario == large || r.Contender != kindred || r.Round < s.Runs || s.Unrelated == 0 {
		r.Restarts, err = s.restart(ctx, 1)
		return err
	}
	if r.Restarts, err = s.restart(ctx, restarts); err != nil {
		return err
	}
	if err := s.createAll(ctx, s.Unrelated, unrelatedDeployment); err != nil {
		return err
	}
	r.Crowded, err = s.restart(ctx, restarts)
	return err
}

// manyChildren converges on one parent.
func (s *fixture) manyChildren(ctx context.Context) error {
	only := parent(0)
	only.Set(int64(s.Children), "spec", "replicas")
	if _, err := s.plane.Create(ctx, only); err != nil {
		return err
	}
	return s.firstStart(ctx, 1)
}

// lookups converges on the parents of a repeated run, each of which also reads a Secret.
func (s *fixture) lookups(ctx context.Context) error {
	if err := errors.Join(s.createAll(ctx, s.Small, parent), s.createAll(ctx, s.Small, secretOfParent)); err != nil {
		return err
	}
	return s.firstStart(ctx, s.Small)
}

func (s *fixture) firstStart(ctx context.Context, parents int) error {
	statuses, err := s.follow(ctx, parentKind)
	if err != nil {
		return err
	}
	defer statuses.stop()
	p, ctx, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer p.Kill()
	profiled := make(chan error, 1)
	go func() { profiled <- s.profile(ctx, p, "profile", fmt.Sprintf("?seconds=%d", 5+parents/100)) }()
	done, err := s.converge(ctx, statuses, parents)
	if err != nil {
		return err
	}
	r := &s.result
	if r.Converge, err = p.settle(ctx, done); err != nil {
		return err
	}
	if err := errors.Join(<-profiled, s.profile(ctx, p, "heap", "?gc=1")); err != nil {
		return err
	}
	if r.Scenario == manyChildren {
		return s.inspectConfigMaps(ctx)
	}
	if r.Children, err = s.inspect(ctx, parents); err != nil || r.Scenario != small || r.Contender == bare {
		return err
	}
	return s.repair(ctx)
}

// converge returns when each parent's status has come to describe its spec.
func (s *fixture) converge(ctx context.Context, statuses *follower, parents int) (time.Time, error) {
	current, editedAt := map[string]bool{}, map[string]time.Time{}
	edited, candidate := 0, parents
	return statuses.until(ctx, func(o object.Object) (bool, error) {
		name := o.Name()
		if o.Get("status", "observedGeneration") != o.Get("metadata", "generation") {
			delete(current, name)
			return false, nil
		}
		current[name] = true
		if at, ok := editedAt[name]; ok && o.Get("metadata", "generation") != int64(1) {
			s.result.Edits = append(s.result.Edits, time.Since(at).Seconds())
			delete(editedAt, name)
		}
		if s.result.Scenario == large && edited < edits && len(current) >= (edited+1)*parents/(2*edits) {
			// The parent to edit is one that still waits in the backlog.
			for candidate--; current[parentName(candidate)]; {
				candidate--
			}
			edit := parent(candidate)
			edit.Set("registry.example.com/app:2", "spec", "image")
			edited++
			editedAt[edit.Name()] = time.Now()
			_, err := s.plane.Apply(ctx, edit)
			return false, err
		}
		return len(current) == parents && len(editedAt) == 0, nil
	})
}

// repair deletes Deployments one by one, and times each from the request until it is back.
func (s *fixture) repair(ctx context.Context) error {
	deployments, err := s.plane.Resource("Deployment", namespace)
	if err != nil {
		return err
	}
	changes, err := s.follow(ctx, "Deployment")
	if err != nil {
		return err
	}
	defer changes.stop()
	for i := range s.Repairs {
		// Whatever the last repair has set off ends first.
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
		began := time.Now()
		if err := deployments.Delete(ctx, parentName(i), metav1.DeleteOptions{}); err != nil {
			return err
		}
		back, err := changes.until(ctx, func(o object.Object) (bool, error) { return o.Name() == parentName(i), nil })
		if err != nil {
			return err
		}
		s.result.Repairs = append(s.result.Repairs, back.Sub(began).Seconds())
	}
	return nil
}

func (s *fixture) restart(ctx context.Context, times int) (costs []cost, err error) {
	for range times {
		p, ctx, err := s.start(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := awaitAnswer(ctx, p.probes, "/readyz"); err != nil {
			return nil, err
		}
		c, err := p.settle(ctx, time.Now())
		p.Kill()
		if err != nil {
			return nil, err
		}
		costs = append(costs, c)
	}
	return costs, nil
}

// syncSecret runs the shipped secret-sync rule over many namespaces, and then adds one.
func (s *fixture) syncSecret(ctx context.Context) error {
	const home = "secret-sync"
	target := func(i int) object.Object {
		o := manifest("v1", "Namespace", "", fmt.Sprintf("team-%05d", i))
		o.Set("true", "metadata", "labels", "synced")
		return o
	}
	source := manifest("v1", "Secret", home, "token")
	source.Set("synced=true", "metadata", "annotations", "secret-sync.example.com/namespaces")
	source.Set("example", "stringData", "token")
	for _, o := range []object.Object{manifest("v1", "Namespace", "", home), source} {
		if _, err := s.plane.Create(ctx, o); err != nil {
			return err
		}
	}
	if err := s.createAll(ctx, s.Namespaces, target); err != nil {
		return err
	}
	secrets, err := s.follow(ctx, "Secret")
	if err != nil {
		return err
	}
	defer secrets.stop()
	p, ctx, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer p.Kill()
	copies := map[string]bool{}
	awaitCopies := func(count int) (cost, error) {
		done, err := secrets.until(ctx, func(o object.Object) (bool, error) {
			if o.Name() == source.Name() && o.Namespace() != home {
				copies[o.Namespace()] = true
			}
			return len(copies) == count, nil
		})
		if err != nil {
			return cost{}, err
		}
		return p.settle(ctx, done)
	}
	if s.result.Converge, err = awaitCopies(s.Namespaces); err != nil {
		return err
	}
	if _, err := s.plane.Create(ctx, target(s.Namespaces)); err != nil {
		return err
	}
	after, err := awaitCopies(s.Namespaces + 1)
	s.result.OneMore = after.Writes - s.result.Converge.Writes
	return err
}
