package manager

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"sync"
	"sync/atomic"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/webhook"
)

// WebhookOptions says where the rules' webhooks are served.
type WebhookOptions struct {
	Address string
	// URL is nil for the add-on's Service.
	URL     *url.URL
	CertDir string
}

// webhooks serves the rules' admission and conversions on every replica, leading or not.
type webhooks struct {
	// server is nil if they are turned off.
	server *webhook.Server
	log    *slog.Logger
	// caveat is logged once, if a rule has webhooks.
	caveat string
	logged sync.Once
	needed atomic.Bool
}

func (m *manager) newWebhooks(env *controller.Env) *webhooks {
	options, w := m.Webhooks, &webhooks{log: m.Log}
	switch {
	case isOff(options.Address):
		w.caveat = "the rules' webhooks are neither served nor registered, as --webhook-bind-address is 0"
		return w
	case m.Once:
		w.caveat = "with --once, the rules' webhooks are served but not registered"
	case options.URL == nil && os.Getenv("KUBERNETES_SERVICE_HOST") == "":
		w.caveat = "kindred is not running in a pod, but the API server will call the webhooks at the Service " + webhook.ServiceName + "; set --webhook-url if that Service does not lead to this process"
	}
	w.server = webhook.New(webhook.Options{Env: env, Actions: m.Actions, Address: options.Address, URL: options.URL, CertDir: options.CertDir, Passive: m.Once})
	return w
}

func (w *webhooks) setRules(ctx context.Context, rules []*rule.Rule) error {
	needed := webhook.Needed(rules)
	if needed && w.caveat != "" {
		w.logged.Do(func() { w.log.Warn(w.caveat) })
	}
	if w.server == nil {
		return nil
	}
	err := w.server.SetRules(ctx, rules)
	if err == nil {
		w.needed.Store(needed)
	}
	return err
}

// readiness reports whether the API server calls this process, and why that would fail now.
func (w *webhooks) readiness() (isCalled bool, err error) {
	isCalled = w.needed.Load()
	if isCalled && !w.server.Serving() {
		err = errors.New("the webhooks have no certificate yet; the log says why")
	}
	return isCalled, err
}

// problem says why a rule's webhooks are not in force, unless they are turned off.
func (w *webhooks) problem(r *rule.Rule) error {
	if w.server == nil {
		return nil
	}
	return w.server.Problem(r)
}

func (w *webhooks) close() {
	if w.server != nil {
		w.server.Close()
	}
}
