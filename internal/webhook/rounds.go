package webhook

import (
	"context"
	"errors"
	"slices"
	"time"

	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/rule"
)

const (
	// interval paces what no watch announces: files, expiry and retries. A round that finds all well sends nothing.
	interval = time.Second
	// patience is how long SetRules holds its caller up.
	patience = 15 * time.Second
)

// SetRules serves and registers the webhooks of rules, and unregisters all others. It returns
// once that has been tried, so that a rule's first list is already converted. Only an unusable
// address or certificate folder is an error; what the cluster refuses is logged. Both are tried again.
func (s *Server) SetRules(ctx context.Context, rules []*rule.Rule) error {
	s.warnOfOneWay(rules)
	s.rules.Store(&rules)
	defer s.poke()
	if !Needed(rules) {
		return nil
	}
	for deadline := time.Now().Add(patience); ; {
		problems, err := s.round(ctx)
		if err != nil || time.Now().After(deadline) || !errors.Is(errors.Join(problems...), kube.ErrSyncing) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) warnOfOneWay(rules []*rule.Rule) {
	for _, r := range rules {
		if old := s.rules.Load(); old != nil && slices.ContainsFunc(*old, func(o *rule.Rule) bool { return o.Digest == r.Digest }) {
			continue
		}
		for _, c := range r.Conversions {
			if _, listed := conversionOf(r, c.To, c.From); !listed && (c.Set != nil || len(c.Remove) > 0) {
				s.log.Warn("a conversion has no way back, so in that direction fields keep their names and may be lost",
					"rule", r.Name, "at", c.Pos.String(), "missing", c.To+" to "+c.From)
			}
		}
	}
}

func (s *Server) poke() {
	select {
	case s.poked <- struct{}{}:
	default:
	}
}

func (s *Server) keepUp(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.poked:
		case <-ticker.C:
		}
		if s.rules.Load() == nil {
			continue
		}
		problems, err := s.round(ctx)
		if ctx.Err() == nil {
			s.tell(append(problems, err))
		}
	}
}

// round does whatever is due. Nothing is registered before it can be answered.
func (s *Server) round(ctx context.Context) (problems []error, fatal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules, now := *s.rules.Load(), time.Now()
	if Needed(rules) {
		if err := s.listen(); err != nil {
			return nil, err
		}
		certificate, err := s.keeper.refresh(ctx, now)
		if certificate == nil && s.options.CertDir != "" {
			return nil, err
		}
		if problems = append(problems, err); certificate == nil || errors.Is(err, kube.ErrSyncing) {
			return problems, nil
		}
		s.certificate.Store(certificate)
	} else {
		s.keeper.rest()
	}
	if s.options.Passive {
		return problems, nil
	}
	if !s.swept {
		s.swept = true
		if err := s.registrar.sweep(ctx, rules, now); err != nil {
			s.log.Debug("cannot look for the webhooks of an earlier process", "error", err)
		}
	}
	return append(problems, s.registrar.sync(ctx, rules, s.keeper.bundle, now)...), nil
}

// tell logs each problem once for as long as it stands.
func (s *Server) tell(problems []error) {
	standing := map[string]bool{}
	for _, err := range problems {
		switch {
		case err == nil:
		case errors.Is(err, kube.ErrSyncing) || errors.Is(err, errLater):
			// Between two attempts, what was said of the first still stands.
			for text := range s.told {
				standing[text] = true
			}
		default:
			if standing[err.Error()] = true; !s.told[err.Error()] {
				s.log.Error("the webhooks are not as they should be; trying again", "error", err)
			}
		}
	}
	s.told = standing
}
