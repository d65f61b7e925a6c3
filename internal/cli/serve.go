package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"yamtam.io/kindred/internal/controller"
)

// serve starts the endpoints that are turned on, and returns what ends them.
func (r *runner) serve() (stop func(), err error) {
	var servers []*http.Server
	stop = func() {
		for _, server := range servers {
			_ = server.Close()
		}
	}
	for _, endpoint := range []struct {
		what, flag, address string
		handler             http.Handler
	}{
		{"probes", "--health-probe-bind-address", r.flags.probeAddress, r.controller.Probes(r.readiness)},
		{"metrics", "--metrics-bind-address", r.flags.metricsAddress, r.metrics.Handler(r.controller, r.cluster)},
		{"profiles", "--pprof-bind-address", r.flags.pprofAddress, profiles()},
	} {
		if endpoint.address == "0" || endpoint.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", endpoint.address)
		if err != nil {
			stop()
			return nil, fmt.Errorf("cannot serve %s: %w; give %s another address, or 0 for none", endpoint.what, err, endpoint.flag)
		}
		server := &http.Server{Handler: endpoint.handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
		servers = append(servers, server)
		go func() { _ = server.Serve(listener) }()
		r.log.Info("serving "+endpoint.what, "address", listener.Addr().String())
	}
	return stop, nil
}

func (r *runner) readiness() (readiness controller.Readiness) {
	for _, c := range r.companions {
		serving, err := c.Ready()
		if readiness.Serving = readiness.Serving || serving; err != nil {
			readiness.Faults = append(readiness.Faults, err)
		}
	}
	if r.candidate != nil {
		if err := r.candidate.Err(); err != nil {
			readiness.Faults = append(readiness.Faults, fmt.Errorf("election: %w", err))
		}
	}
	return readiness
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
