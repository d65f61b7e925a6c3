package controller

import (
	"fmt"
	"net/http"
	"strings"
)

// Probes serves /healthz and /readyz.
func (c *Controller) Probes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		var report strings.Builder
		bindings := c.Bindings()
		ready := len(bindings) > 0
		for _, b := range bindings {
			if err := b.Err(); err != nil {
				ready = false
				fmt.Fprintf(&report, "rule %s: %v\n", b.Rule.Name, err)
			}
		}
		if !ready {
			http.Error(w, report.String(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}
