package controller

import (
	"fmt"
	"net/http"
	"strings"
)

// Readiness is what the rest of a process has to say in /readyz.
type Readiness struct {
	// Faults make the process unready.
	Faults []error
	// Serving is set when the API server calls this process. Its rules then cannot make it unready: that
	// would fail the requests for every kind, and a cache that needs a conversion would never be filled.
	Serving bool
}

// Probes serves /healthz, /readyz, and /readyz/rules, which any rule that cannot run fails.
func (c *Controller) Probes(others func() Readiness) http.Handler {
	ready := func(strict bool) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			rest := others()
			report, rulesRun := c.report()
			for _, fault := range rest.Faults {
				report = append(report, fault.Error())
			}
			verdict, code := "ok", http.StatusOK
			if len(rest.Faults) > 0 || (!rulesRun && (strict || !rest.Serving)) {
				verdict, code = "not ready", http.StatusServiceUnavailable
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.WriteHeader(code)
			_, _ = fmt.Fprintln(w, strings.Join(append([]string{verdict}, report...), "\n"))
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("/readyz", ready(false))
	mux.Handle("/readyz/rules", ready(true))
	return mux
}

// report returns a line for each thing that a rule lacks, and whether all can run nevertheless.
func (c *Controller) report() (lines []string, run bool) {
	bindings := c.Bindings()
	if len(bindings) == 0 {
		return []string{"no rule has started yet"}, false
	}
	run = true
	for _, b := range bindings {
		if err := b.Err(); err != nil {
			lines, run = append(lines, fmt.Sprintf("rule %s is held up: %v", b.Rule.Name, err)), false
			continue
		}
		for _, problem := range b.Problems() {
			lines = append(lines, fmt.Sprintf("rule %s runs in part: %v", b.Rule.Name, problem))
		}
	}
	return lines, run
}
