package manager

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/crdinstall"
	"yamtam.io/kindred/internal/rule"
)

const (
	// schemaInterval is how often the leader looks for a CRD to narrow. That takes no request.
	schemaInterval = 250 * time.Millisecond
	// maxSchemaInterval is the longest wait before a CRD that could not be changed is tried again.
	maxSchemaInterval = 5 * time.Minute
)

// schemas holds the CRDs that the rules' schemas make.
type schemas struct {
	mu     sync.Mutex
	byRule map[string]*schemaCRD
	// said holds what the log last said of each rule's CRD.
	said map[string]string
}

// schemaCRD is the CRD of one loaded rule. It is immutable.
type schemaCRD struct {
	crdinstall.Installer
	plan crdinstall.Plan
	// isInstalled is set once the plan has been carried out.
	isInstalled bool
}

// planSchema writes nothing. It returns nil for a rule that has no schema.
func (m *manager) planSchema(ctx context.Context, r *rule.Rule) (*schemaCRD, error) {
	made, err := crd.For(r)
	if made == nil {
		return nil, err
	}
	s := &schemaCRD{Installer: crdinstall.Installer{Rule: r, CRD: made, Cluster: m.env.Cluster, State: m.env.State}}
	if r.ServiceAccount != "" {
		s.Account = m.env.Cluster.As(m.env.AccountOf(r))
	}
	s.plan, err = s.Plan(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// installSchema carries a plan out, and tells the log what is new.
func (m *manager) installSchema(ctx context.Context, planned *schemaCRD) (*schemaCRD, error) {
	plan, err := planned.Install(ctx, planned.plan)
	if err != nil {
		return nil, err
	}
	s := &schemaCRD{Installer: planned.Installer, plan: plan, isInstalled: true}
	switch {
	case plan.Next == nil:
	case plan.Live == nil:
		m.Log.Info("installed a CRD", "rule", s.Rule.Name, "crd", s.CRD.Name())
	default:
		m.Log.Info("updated a CRD", "rule", s.Rule.Name, "crd", s.CRD.Name(), "keepsEarlierFields", plan.State == crdinstall.Wide)
	}
	m.warnOfSchema(s, plan.Note)
	return s, nil
}

// warnOfSchema logs a text unless it was the last one about that rule's CRD.
func (m *manager) warnOfSchema(s *schemaCRD, text string) {
	m.schemas.mu.Lock()
	defer m.schemas.mu.Unlock()
	if text != "" && text != m.schemas.said[s.Rule.Name] {
		m.Log.Warn(text, "rule", s.Rule.Name, "crd", s.CRD.Name())
	}
	m.schemas.said[s.Rule.Name] = text
}

// collectSchemas plans or installs each item. It returns the CRDs for which that has worked, and why it has not for the others.
func collectSchemas[T *rule.Rule | *schemaCRD](
	ctx context.Context, items []T, step func(context.Context, T) (*schemaCRD, error),
) (done []*schemaCRD, errs error) {
	for _, item := range items {
		s, err := step(ctx, item)
		if s != nil {
			done = append(done, s)
		}
		errs = errors.Join(errs, err)
	}
	return done, errs
}

// setSchemas notes the CRDs that have been installed for the rules that now run, and forgets those of other rules.
func (m *manager) setSchemas(rules []*rule.Rule, installed []*schemaCRD) {
	m.schemas.mu.Lock()
	defer m.schemas.mu.Unlock()
	running := map[string]*rule.Rule{}
	for _, r := range rules {
		running[r.Name] = r
	}
	for _, s := range installed {
		if r := running[s.Rule.Name]; r != nil && r.IsSame(s.Rule) {
			m.schemas.byRule[r.Name] = s
		}
	}
	maps.DeleteFunc(m.schemas.byRule, func(name string, s *schemaCRD) bool { return running[name] == nil || !running[name].IsSame(s.Rule) })
	maps.DeleteFunc(m.schemas.said, func(name, _ string) bool { return m.schemas.byRule[name] == nil })
}

// warning says why a rule's CRD is not just what its schema makes, if that is known.
func (s *schemas) warning(ruleName string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return clip(s.said[ruleName])
}

func (s *schemas) all() map[string]*schemaCRD {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byRule)
}

// followSchemas is the leader's part: it takes each CRD to just its rule's schema, until stop is called. With Once, stop has one try.
func (m *manager) followSchemas(leading context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(leading)
	var following sync.WaitGroup
	// Another replica may have changed them while this one stood by.
	early := m.schemas.all()
	follow := func() {
		stops := map[*schemaCRD]func(){}
		for {
			current := m.schemas.all()
			for s, stop := range stops {
				if current[s.Rule.Name] != s {
					stop()
					delete(stops, s)
				}
			}
			for name, s := range current {
				if stops[s] == nil && !s.Rule.Suspend {
					ctx, stop := context.WithCancel(ctx)
					stops[s] = stop
					following.Go(func() { m.followSchema(ctx, s, m.candidate != nil && early[name] == s) })
				}
			}
			if !sleep(ctx, schemaInterval) {
				return
			}
		}
	}
	if !m.Once && !m.Suspend {
		following.Go(follow)
	}
	return func() {
		for _, s := range m.schemas.all() {
			if m.Once && ctx.Err() == nil && s.plan.State == crdinstall.Wide && m.pool.IsIdle() && m.runsAlone(s.Rule) {
				m.narrow(ctx, s)
			}
		}
		cancel()
		following.Wait()
	}
}

// followSchema returns once the CRD is exact. It is then left alone, so that processes whose rules differ do not take turns.
func (m *manager) followSchema(ctx context.Context, s *schemaCRD, isStale bool) {
	for delay := time.Second; ctx.Err() == nil; {
		switch crdState := s.plan.State; {
		case isStale:
		case crdState == crdinstall.Exact:
			return
		case crdState == crdinstall.Wide:
			if !m.runsAlone(s.Rule) {
				sleep(ctx, schemaInterval)
				continue
			}
			if m.narrow(ctx, s) {
				return
			}
			sleep(ctx, delay)
			delay = min(2*delay, maxSchemaInterval)
			continue
		case crdState == crdinstall.Foreign && s.AwaitChange(ctx, s.plan.Live) == nil:
			// Its owner may write to it often.
			sleep(ctx, time.Second)
		default:
			sleep(ctx, time.Minute)
		}
		next, err := m.planSchema(ctx, s.Rule)
		// Whoever deletes a CRD does not want the running rule to make it again.
		if err == nil && next.plan.Live == nil && next.plan.Next != nil {
			return
		}
		if err == nil {
			next, err = m.installSchema(ctx, next)
		}
		isStale = err != nil
		if err == nil {
			s = next
		} else if ctx.Err() == nil {
			m.warnOfSchema(s, "the CRD is left as it is: "+err.Error())
			sleep(ctx, delay)
			delay = min(2*delay, maxSchemaInterval)
		}
	}
}

// narrow reports whether nothing is left to do.
func (m *manager) narrow(ctx context.Context, s *schemaCRD) bool {
	isWritten, err := s.Narrow(ctx)
	if isWritten {
		m.Log.Info("narrowed a CRD", "rule", s.Rule.Name, "crd", s.CRD.Name())
	}
	switch {
	case ctx.Err() != nil:
	case err == nil:
		m.warnOfSchema(s, "")
	default:
		m.warnOfSchema(s, "the CRD keeps an earlier revision's fields for now: "+err.Error())
	}
	return err == nil
}

// runsAlone reports whether every parent, in every shard, is on this revision of the rule.
func (m *manager) runsAlone(r *rule.Rule) bool {
	for _, runner := range m.pool.Runners() {
		if loaded := runner.Loaded().Rule; loaded.IsSame(r) && loaded.Name == r.Name {
			return isAlone(runner)
		}
	}
	return false
}

func isAlone(runner controller.Runner) bool {
	if !runner.IsSettled() || runner.Err() != nil {
		return false
	}
	running, rollout := runner.Controllers(), runner.Rollout()
	return len(running) == 1 && !running[0].IsSuspended() && (rollout == nil || (!rollout.IsActive() && rollout.Target == running[0].Rule.Revision))
}

// sleep reports whether ctx has outlasted the wait.
func sleep(ctx context.Context, period time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(period):
	}
	return ctx.Err() == nil
}
