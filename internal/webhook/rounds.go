package webhook

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/rule"
)

const (
	// interval paces what no watch announces: files, expiry and retries. A round that finds all well sends nothing.
	interval = time.Second
	// setRulesTimeout is how long SetRules holds its caller up.
	setRulesTimeout = 15 * time.Second
)

// SetRules serves and registers the webhooks of rules, and unregisters all others. It returns
// once that has been tried, so that a rule's first list is already converted. An unusable address or
// certificate folder is an error, and the old rules stay; what the cluster refuses is logged and tried again.
func (s *Server) SetRules(ctx context.Context, rules []*rule.Rule) error {
	s.warnOfOneWay(rules)
	defer s.requestSync()
	if !Needed(rules) {
		s.rules.Store(&rules)
		return nil
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.rules.Store(&rules)
	for deadline := time.Now().Add(setRulesTimeout); ; {
		if !errors.Is(errors.Join(s.round(ctx)...), cache.ErrSyncing) || time.Now().After(deadline) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// prepare does what only other flags or files could put right.
func (s *Server) prepare(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.CertDir != "" {
		if certificate, err := s.certificates.refresh(ctx, time.Now()); certificate == nil {
			return err
		}
	}
	return s.listen()
}

func (s *Server) warnOfOneWay(rules []*rule.Rule) {
	for _, r := range rules {
		if old := s.rules.Load(); old != nil && slices.ContainsFunc(*old, func(o *rule.Rule) bool { return o.Digest == r.Digest }) {
			continue
		}
		for _, c := range r.Conversions {
			if _, listed := conversionOf(r, c.To, c.From); !listed && (c.Set != nil || len(c.Remove) > 0) {
				s.log.Warn("a conversion has no way back; add one for the opposite direction, or fields may be lost in it",
					"rule", r.Name, "at", c.Pos.String(), "missing", c.To+" to "+c.From)
			}
		}
	}
}

func (s *Server) requestSync() {
	select {
	case s.syncNow <- struct{}{}:
	default:
	}
}

func (s *Server) run(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.syncNow:
		case <-ticker.C:
		}
		if s.rules.Load() == nil {
			continue
		}
		if problems := s.round(ctx); ctx.Err() == nil {
			s.logProblems(problems)
			s.noteProblems(problems)
		}
	}
}

// round does whatever is due. Nothing is registered before it can be answered.
func (s *Server) round(ctx context.Context) (problems []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules, now := *s.rules.Load(), time.Now()
	if Needed(rules) {
		certificate, err := s.certificates.refresh(ctx, now)
		problems = append(problems, err)
		if certificate == nil || errors.Is(err, cache.ErrSyncing) {
			return problems
		}
		s.certificate.Store(certificate)
	} else {
		s.certificates.close()
	}
	if s.options.Passive {
		return problems
	}
	if !s.swept {
		err := s.registrar.sweep(ctx, rules, now)
		// Only an outage is worth another try.
		s.swept = !cluster.IsAmbiguous(err) && !apierrors.IsTooManyRequests(err)
		if err != nil {
			s.log.Debug("cannot look for the webhooks of an earlier process", "error", err)
		}
	}
	return append(problems, s.registrar.sync(ctx, rules, s.certificates.bundle, now)...)
}

// logProblems logs each problem once for as long as it stands.
func (s *Server) logProblems(problems []error) {
	current := map[string]bool{}
	for _, err := range problems {
		switch {
		case err == nil:
		case errors.Is(err, cache.ErrSyncing) || errors.Is(err, errLater):
			// Between two attempts, what was said of the first still stands.
			for text := range s.logged {
				current[text] = true
			}
		default:
			current[err.Error()] = true
			if !s.logged[err.Error()] {
				s.log.Error("cannot set up the webhooks; will retry", "error", err)
			}
		}
	}
	s.logged = current
}
