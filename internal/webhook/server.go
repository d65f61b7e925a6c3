package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

const (
	// schemaAge is how old a schema may be when a review is judged by it.
	schemaAge = 5 * time.Second
	// callTimeout is the longest that the API server ever waits for a webhook.
	callTimeout = 30 * time.Second
)

// Options configures a Server.
type Options struct {
	Env     *controller.Env
	Actions action.Registry
	// Address is where to listen.
	Address string
	// URL is where the API server calls, or nil for the Service in the state namespace.
	URL *url.URL
	// CertDir holds the certificate, or is empty for a self-managed one.
	CertDir string
	// Passive answers reviews and registers nothing, for a process that will not stay.
	Passive bool
}

// Server is the webhooks of one process. It does not listen until a rule has one.
type Server struct {
	options     Options
	log         *slog.Logger
	rules       atomic.Pointer[[]*rule.Rule]
	certificate atomic.Pointer[tls.Certificate]
	listening   atomic.Bool
	// problems holds, by rule, what the last round could not put right.
	problems atomic.Pointer[map[string]error]

	syncNow chan struct{}
	stop    context.CancelFunc
	loop    sync.WaitGroup
	// logged is the loop's own: the problems that it has logged, and that still stand.
	logged map[string]bool

	// mu lets one round happen at a time, and guards the rest.
	mu           sync.Mutex
	http         *http.Server
	certificates certificateSource
	registrar    *registrar
	swept        bool
}

// New returns a server with no rules. The caller must Close it.
func New(options Options) *Server {
	env := options.Env
	s := &Server{options: options, log: env.Log, syncNow: make(chan struct{}, 1), swept: options.Passive}
	at, host := site{stateNamespace: env.State.Namespace, namespaces: env.Namespaces}, ServiceName+"."+env.State.Namespace+".svc"
	if options.URL != nil {
		at.url, host = options.URL.String(), options.URL.Hostname()
	}
	s.registrar = &registrar{
		env: env, site: at, requestSync: s.requestSync,
		registrations: map[target]*registration{}, plurals: map[kschema.GroupVersionKind]object.Kind{},
	}
	s.certificates = &secretSource{env: env, host: host, requestSync: s.requestSync}
	if options.CertDir != "" {
		s.certificates = &folderSource{dir: options.CertDir, log: s.log}
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.loop.Go(func() { s.run(ctx) })
	return s
}

// Serving reports whether reviews can be answered. That takes none of the rules'
// caches, which may themselves be waiting for a conversion.
func (s *Server) Serving() bool { return s.certificate.Load() != nil && s.listening.Load() }

// Close finishes the reviews under way. The webhooks stay registered, for the other replicas and the next start.
func (s *Server) Close() {
	s.stop()
	s.loop.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listening.Swap(false) {
		ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			_ = s.http.Close()
		}
	}
	s.certificates.close()
	s.registrar.close()
}

func (s *Server) listen() error {
	if s.http != nil {
		return nil
	}
	listener, err := net.Listen("tcp", s.options.Address)
	if err != nil {
		return fmt.Errorf("cannot serve webhooks: %w; choose another --webhook-bind-address", err)
	}
	h := &handler{log: s.log, actions: s.options.Actions, catalog: s.catalog, rules: func() []*rule.Rule { return *s.rules.Load() }}
	server := &http.Server{
		Handler: h.routes(), ReadHeaderTimeout: timeoutSeconds * time.Second, ReadTimeout: callTimeout, WriteTimeout: callTimeout,
		// Longer than the API server keeps an idle connection, so that it is never the one surprised.
		IdleTimeout: 5 * time.Minute,
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		TLSConfig:   &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.currentCertificate},
	}
	s.http = server
	go func() { _ = server.ServeTLS(listener, "", "") }()
	s.listening.Store(true)
	s.log.Info("serving webhooks", "address", listener.Addr().String())
	return nil
}

func (s *Server) currentCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := s.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// catalog goes by the last answer if the server gives no new one: schemas are a help, not a need.
func (s *Server) catalog(ctx context.Context, versions ...kschema.GroupVersion) *schema.Catalog {
	served := map[object.Kind]*schema.Schema{}
	for _, gv := range versions {
		if schema.IsBuiltinGroup(gv.Group) {
			continue
		}
		api, _ := s.options.Env.Cluster.Discovery.API(ctx, gv, schemaAge, false)
		if api != nil && len(api.Schemas) == 0 {
			// A new CRD's is published a moment late.
			api, _ = s.options.Env.Cluster.Discovery.API(ctx, gv, schemaAge/50, true)
		}
		if api == nil {
			continue
		}
		for _, kind := range api.Kinds {
			served[kind] = api.Schemas[kind.Kind]
		}
	}
	return schema.Served(served)
}
