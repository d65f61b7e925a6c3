// Package manager is the life of one `kindred run`: where its rules come from, its
// election, its endpoints and its shutdown. It knows no flag, and decides nothing about a parent.
package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/metrics"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rollout"
	"yamtam.io/kindred/internal/rule"
)

// drainTimeout is how long the passes under way may take after a signal: less than a pod's grace period.
const drainTimeout = 20 * time.Second

// Options configures a process.
type Options struct {
	Config         *rest.Config
	Scope          cluster.Scope
	StateNamespace string
	Actions        action.Registry
	Log            *slog.Logger
	Version        string

	Workers int
	// QPS is zero for no limit, and Burst for twice that.
	QPS   float32
	Burst int
	// Once stops the process when nothing is left to do but wait.
	Once bool
	// Suspend suspends every rule. CRDs are still installed, as restored parents need them.
	Suspend bool
	// MaxDeletions is the limit for the rules that set none, or nil.
	MaxDeletions *int
	// KeepLastGood stores every rule's revision, and RuleOptions loads a stored one.
	KeepLastGood bool
	RuleOptions  rule.Options
	// ClusterRules runs the cluster's Rule and NamespacedRule objects too.
	ClusterRules bool
	// CheckObject, if set, may refuse one of them for what the cluster serves.
	CheckObject func(context.Context, *cluster.Discovery, *rule.Rule) error
	// AllowedEndpoints holds the hosts that a NamespacedRule may call.
	AllowedEndpoints []string

	// LeaderElect is implied by more than one shard.
	LeaderElect   bool
	LeaseName     string
	LeaseDuration time.Duration

	// An address that is "0" or empty turns its endpoint off.
	ProbeAddress, MetricsAddress, PprofAddress string
	Webhooks                                   WebhookOptions
}

// Rules is what a process runs.
type Rules struct {
	Rules []*rule.Rule
	// CRDs leaves out those that the rules' schemas make.
	CRDs []object.Object
	// isLastGood is set for stored rules, which run whatever becomes of the CRDs of their schemas.
	isLastGood bool
	// Check, if set, may refuse them for what the cluster serves.
	Check func(context.Context, *cluster.Discovery) error
}

type manager struct {
	Options
	env      *controller.Env
	pool     *controller.Pool
	metrics  *metrics.Metrics
	webhooks *webhooks
	// candidate is nil without an election.
	candidate *election.Candidate
	// crds is the digest of the CRDs that were last installed.
	crds    string
	schemas schemas
	// objects is nil without ClusterRules.
	objects     *objects
	findings    *findings
	firstPasses firstPasses

	// changing lets one change of the rules happen at a time, and guards fileRules.
	changing  sync.Mutex
	fileRules []*rule.Rule
	// hasRules is set once the first rules have been put to work.
	hasRules atomic.Bool
}

// Run reconciles until ctx ends or, with Once, until nothing is left to do.
func Run(ctx context.Context, options Options, files *Files) error {
	m := &manager{Options: options, metrics: metrics.New(options.Version, options.Scope.Shard)}
	m.schemas.byRule, m.schemas.said = map[string]*schemaCRD{}, map[string]string{}
	if err := m.connect(ctx); err != nil {
		return err
	}
	m.findings = &findings{log: m.Log, discovery: m.env.Cluster.Discovery, byRule: map[string]checked{}}
	if m.ClusterRules {
		m.objects = newObjects(m)
		defer m.objects.close()
	}
	m.pool = controller.NewPool(controller.PoolOptions{
		Env: m.env, Workers: m.Workers,
		NewRunner: rollout.Options{
			Env: m.env, Actions: m.Actions, RuleOptions: m.RuleOptions, MaxDeletions: m.MaxDeletions, KeepLastGood: m.KeepLastGood,
		}.NewCoordinator,
		MaxRequests: m.maxRequests(),
		Wrap:        m.metrics.Wrap, OnPass: m.onPass, OnError: m.metrics.OnError,
		OnSchemas: m.findings.check,
	})
	defer m.pool.Close()
	// The webhooks serve until the Lease is handed over.
	defer m.webhooks.close()
	stopServing, err := m.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	if m.ClusterRules {
		if err := m.watchObjects(ctx); err != nil {
			return err
		}
	}
	if err := m.start(ctx, files); err != nil || ctx.Err() != nil {
		return err
	}
	stopReloading := m.follow(ctx, files)
	defer m.Log.Info("stopped")
	defer stopReloading()
	err = m.lead(ctx, files, stopReloading)
	if m.Once {
		// A job must not pass for having run other rules than it was given.
		return errors.Join(cmp.Or(err, files.firstErr), m.objects.loadErrors())
	}
	return err
}

func (m *manager) connect(ctx context.Context) error {
	config := rest.CopyConfig(m.Config)
	config.Wrap(m.metrics.Transport)
	// The election and the webhooks are neither fenced nor rate-limited: standbys need both, and a busy leader must keep its Lease.
	unfenced, err := cluster.New(config)
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if m.LeaderElect || m.Scope.Shard.Count > 1 {
		m.candidate = election.New(election.Options{
			Client: unfenced, Namespace: m.StateNamespace, Name: m.LeaseName, Shard: m.Scope.Shard, Duration: m.LeaseDuration, Log: m.Log,
		})
		config.Wrap(m.candidate.Fence)
	}
	if m.QPS > 0 {
		config.QPS, config.Burst = m.QPS, cmp.Or(m.Burst, max(int(2*m.QPS), 1))
	}
	fenced, err := cluster.New(config)
	if err == nil {
		err = fenced.Ping(ctx)
	}
	if err != nil {
		return err
	}
	m.env = controller.NewEnv(fenced, m.Scope, m.StateNamespace, m.Log)
	m.env.Suspend, m.env.AllowedEndpoints = m.Suspend, m.AllowedEndpoints
	if m.candidate != nil {
		m.env.Fence = m.candidate.CheckLease
	}
	m.Log.Info("starting", "version", m.Version, "server", config.Host, "stateNamespace", m.StateNamespace, "shard", m.Scope.Shard.String())
	m.webhooks = m.newWebhooks(controller.NewEnv(unfenced, m.Scope, m.StateNamespace, m.Log))
	return nil
}

// maxRequests keeps the queue of a rate limit to a second's worth, as a request's timeout runs while it waits there.
func (m *manager) maxRequests() int {
	if m.QPS > 0 {
		return int(min(m.QPS, controller.DefaultMaxRequests))
	}
	return controller.DefaultMaxRequests
}

// setRules puts the files' rules to work, and returns the names of those that are new, changed or gone.
func (m *manager) setRules(ctx context.Context, given Rules) (changed []string, err error) {
	schemas, err := collectSchemas(ctx, given.Rules, m.planSchema)
	if err != nil && !given.isLastGood {
		return nil, err
	}
	digest := ""
	for _, crd := range given.CRDs {
		digest += object.Digest(map[string]any(crd))
	}
	if digest != m.crds {
		// A failure may leave some of them installed.
		m.crds = "unknown"
		if err := m.env.Cluster.InstallCRDs(ctx, given.CRDs, m.Log); err != nil {
			return nil, err
		}
		m.crds = digest
	}
	schemas, err = collectSchemas(ctx, schemas, m.installSchema)
	if err != nil && !given.isLastGood {
		return nil, err
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	return m.run(ctx, given.Rules, schemas...)
}

// run puts the files' rules to work, and the objects that can run beside them. The caller holds changing.
func (m *manager) run(ctx context.Context, files []*rule.Rule, schemas ...*schemaCRD) (changed []string, err error) {
	states := m.objects.admitAndInstall(ctx, files)
	err = m.webhooks.setRules(ctx, slices.Concat(files, rulesOf(states)))
	if err != nil && m.ClusterRules && ctx.Err() == nil {
		// It may be only some objects that cannot be served.
		states = m.objects.admit(files, err)
		err = m.webhooks.setRules(ctx, slices.Concat(files, rulesOf(states)))
	}
	if err != nil {
		m.objects.retry()
		return nil, err
	}
	rules := slices.Concat(files, rulesOf(states))
	m.fileRules = files
	m.metrics.SetRules(rules)
	m.findings.setRules(rules)
	m.firstPasses.setRules(rulesOf(states))
	changed = m.pool.SetRules(rules)
	m.setSchemas(rules, slices.Concat(schemas, schemasOf(states)))
	m.objects.publish(states)
	m.hasRules.Store(true)
	return changed, nil
}

func (m *manager) onPass(ruleName string, key object.Key, result *controller.Result, took time.Duration) {
	m.metrics.OnPass(ruleName, key, result, took)
	m.firstPasses.onPass(ruleName, key, result)
}

// lead stands by with warm caches until it is this process's turn, and then works.
func (m *manager) lead(ctx context.Context, files *Files, stopReloading func()) (err error) {
	work := func(leading context.Context) {
		m.metrics.SetLeading(true)
		defer m.metrics.SetLeading(false)
		defer m.storeOutcomes(leading, &files.outcome)()
		stopWriting := m.objects.writeStatuses(leading)
		stopSchemas := m.followSchemas(leading)
		err = m.reconcile(ctx, leading)
		stopSchemas()
		stopWriting()
		// Calls under way count as work: they end before the Lease is handed over.
		stopReloading()
		m.pool.Close()
	}
	if m.candidate == nil {
		work(context.WithoutCancel(ctx))
		return err
	}
	if err := m.candidate.Win(ctx); err != nil {
		return err
	}
	if lost := m.candidate.Lead(ctx, work); lost != nil {
		return lost
	}
	return err
}

// reconcile drains when ctx ends, and stops at once when leading does.
func (m *manager) reconcile(ctx, leading context.Context) error {
	draining, drain := context.WithCancel(ctx)
	defer drain()
	aborted, abort := context.WithCancel(leading)
	defer abort()
	context.AfterFunc(draining, func() { time.AfterFunc(drainTimeout, abort) })
	outcome := make(chan error, 1)
	if m.Once {
		go func() {
			outcome <- m.pool.WaitIdle(draining)
			drain()
		}()
	} else {
		outcome <- nil
	}
	m.pool.Run(draining, aborted, m.candidate != nil)
	drain()
	return <-outcome
}
