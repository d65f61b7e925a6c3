package cli

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/webhook"
)

// webhooks is the companion that serves the rules' admission and conversions.
type webhooks struct {
	// server is nil if they are turned off.
	server *webhook.Server
	log    *slog.Logger
	// caveat is said once, if a rule has webhooks.
	caveat string
	said   sync.Once
	needed atomic.Bool
}

// parseWebhookURL returns nil for the default.
func parseWebhookURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || (u.Path != "" && u.Path != "/") || u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "" {
		return nil, misuse("--webhook-url is https://HOST or https://HOST:PORT, with nothing else")
	}
	return u, nil
}

// webhooks takes a config that no election fences, as standbys serve and register too.
func (r *runner) webhooks(config *rest.Config) (*webhooks, error) {
	f, w := r.flags, &webhooks{log: r.log}
	switch {
	case f.webhookAddress == "0" || f.webhookAddress == "":
		w.caveat = "the rules' webhooks are neither served nor registered, as --webhook-bind-address is 0"
		return w, nil
	case f.once:
		w.caveat = "with --once, the rules' webhooks are served but not registered"
	case f.webhookURL == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "":
		w.caveat = "this is not a pod, and the API server will call the webhooks at the Service " + webhook.ServiceName + "; give --webhook-url if that does not lead here"
	}
	address, err := parseWebhookURL(f.webhookURL)
	if err != nil {
		return nil, err
	}
	cluster, err := live.NewCluster(config, r.cluster.Options)
	if err != nil {
		return nil, err
	}
	w.server = webhook.New(webhook.Options{
		Cluster: cluster, Actions: r.actions, Address: f.webhookAddress, URL: address, CertDir: f.tlsCertDir, Passive: f.once,
	})
	return w, nil
}

func (w *webhooks) SetRules(ctx context.Context, given *loaded) error {
	needed := webhook.Needed(given.rules)
	if needed && w.caveat != "" {
		w.said.Do(func() { w.log.Warn(w.caveat) })
	}
	if w.server == nil {
		return nil
	}
	err := w.server.SetRules(ctx, given.rules)
	if err == nil {
		w.needed.Store(needed)
	}
	return err
}

func (w *webhooks) Ready() (serving bool, err error) {
	if serving = w.needed.Load(); serving && !w.server.Serving() {
		err = errors.New("the webhooks have no certificate yet; the log says why")
	}
	return serving, err
}

func (w *webhooks) Close() {
	if w.server != nil {
		w.server.Close()
	}
}
