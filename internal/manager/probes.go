package manager

import (
	"fmt"
	"net/http"
	"strings"
)

// probes serves /healthz, /readyz, and /readyz/rules, which any rule that cannot run fails.
func (m *manager) probes() http.Handler {
	ready := func(strict bool) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			lines, rulesRun := m.ruleReadiness(strict)
			// While the API server calls this process, its rules cannot make it unready: that would fail
			// the requests for every kind, and a cache that needs a conversion would never be filled.
			isCalled, err := m.webhooks.readiness()
			isReady := rulesRun || (isCalled && !strict)
			if err != nil {
				lines, isReady = append(lines, err.Error()), false
			}
			if m.candidate != nil {
				if err := m.candidate.Err(); err != nil {
					lines, isReady = append(lines, "election: "+err.Error()), false
				}
			}
			verdict, code := "ok", http.StatusOK
			if !isReady {
				verdict, code = "not ready", http.StatusServiceUnavailable
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.WriteHeader(code)
			_, _ = fmt.Fprintln(w, strings.Join(append([]string{verdict}, lines...), "\n"))
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("/readyz", ready(false))
	mux.Handle("/readyz/rules", ready(true))
	return mux
}

// ruleReadiness returns a line for each thing that a rule lacks, and whether all can run nevertheless.
// Objects count only if strict: anyone's mistake would otherwise make the pod unready, and stop its upgrades.
func (m *manager) ruleReadiness(strict bool) (lines []string, run bool) {
	runners := m.pool.Runners()
	if !m.hasRules.Load() || (len(runners) == 0 && !m.ClusterRules) {
		return []string{"no rule has started yet"}, false
	}
	run = true
	for _, runner := range runners {
		c := runner.Loaded()
		if c.IsSuspended() {
			lines = append(lines, fmt.Sprintf("rule %s is suspended", c.Rule.Title()))
			continue
		}
		if err := runner.Err(); err != nil {
			lines = append(lines, fmt.Sprintf("rule %s is held up: %v", c.Rule.Title(), err))
			run = run && c.Rule.IsObject && !strict
			continue
		}
		for _, problem := range c.Problems() {
			lines = append(lines, fmt.Sprintf("rule %s runs in part: %v", c.Rule.Title(), problem))
		}
	}
	if !m.ClusterRules {
		return lines, run
	}
	if err := m.objects.watchErr(); err != nil {
		lines = append(lines, "cannot watch the rule objects: "+err.Error())
		run = run && !strict
	}
	for _, s := range m.objects.all() {
		// The error may quote the rule, and anyone can ask a probe.
		if s.err != nil {
			lines = append(lines, fmt.Sprintf("rule %s does not load; its status says why", s.key))
		}
		run = run && (s.rule != nil || !strict)
	}
	return lines, run
}
