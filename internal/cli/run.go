package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/metrics"
)

// drainTimeout is how long the passes under way may take after a signal: less than a pod's grace period.
const drainTimeout = 20 * time.Second

// companion runs beside the controller on every replica, leading or not.
type companion interface {
	// SetRules gets the rules at the start and at each reload, once their CRDs are installed and
	// before the controller does. An error ends the start, and leaves a reload to be tried again.
	SetRules(ctx context.Context, given *loaded) error
	// Ready reports whether the API server calls this process, and why that would fail now.
	Ready() (serving bool, err error)
	// Close is called after the controller has stopped and the Lease is handed over.
	Close()
}

// runner is one `kindred run`.
type runner struct {
	*app
	flags      *runFlags
	log        *slog.Logger
	cluster    *live.Cluster
	controller *controller.Controller
	metrics    *metrics.Metrics
	companions []companion
	// candidate is nil without an election.
	candidate *election.Candidate
	// crds is the digest of the CRDs that were last installed.
	crds string
}

func (a *app) run(ctx context.Context, f *runFlags) error {
	shard, err := f.check()
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.dryRun(ctx, f)
	}
	r := &runner{app: a, flags: f, metrics: metrics.New(buildVersion(), shard)}
	if r.log, err = f.log.logger(a.Err); err != nil {
		return err
	}
	follow := r.follower()
	given, err := a.load(&f.rules)
	if err != nil {
		return err
	}
	if err := r.connect(ctx, shard); err != nil {
		return unlessStopped(ctx, err)
	}
	r.controller = controller.New(controller.Options{
		Cluster: r.cluster, Actions: a.actions, Workers: f.workers,
		Wrap: r.metrics.Wrap, OnPass: r.metrics.OnPass, OnError: r.metrics.OnError,
		OnBound: logFindings(ctx, r.log, r.cluster.Discovery),
	})
	defer r.controller.Close()
	for _, c := range r.companions {
		defer c.Close()
	}
	stopServing, err := r.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	if _, err := r.use(ctx, given); err != nil || ctx.Err() != nil {
		return unlessStopped(ctx, err)
	}
	err = r.lead(ctx, follow(ctx))
	r.log.Info("stopped")
	return unlessStopped(ctx, err)
}

func (r *runner) connect(ctx context.Context, shard live.Shard) error {
	f := r.flags
	config, namespace, err := f.cluster.config(r.log)
	if err != nil {
		return err
	}
	config.Wrap(r.metrics.Transport)
	unfenced := rest.CopyConfig(config)
	if f.elect || shard.Count > 1 {
		client, err := kube.NewClient(config)
		if err != nil {
			return err
		}
		r.candidate = election.New(election.Options{
			Client: client, Namespace: cmp.Or(f.cluster.stateNamespace, namespace), Name: f.leaseName,
			Shard: shard, Duration: f.leaseDuration, Log: r.log,
		})
		config = rest.CopyConfig(config)
		config.Wrap(r.candidate.Fence)
	}
	if f.qps > 0 {
		config.QPS, config.Burst = f.qps, cmp.Or(f.burst, max(int(2*f.qps), 1))
	}
	if r.cluster, err = f.cluster.connect(ctx, config, namespace, live.Options{Log: r.log, Shard: shard}); err != nil {
		return err
	}
	r.log.Info("starting", "version", buildVersion(), "server", config.Host, "stateNamespace", r.cluster.StateNamespace, "shard", f.shard)
	hooks, err := r.webhooks(unfenced)
	if err == nil {
		r.companions = append(r.companions, hooks)
	}
	return err
}

// lead stands by with warm caches until it is this process's turn, and then works.
func (r *runner) lead(ctx context.Context, stopReloading func()) (err error) {
	defer stopReloading()
	work := func(held context.Context) {
		r.metrics.SetLeading(true)
		defer r.metrics.SetLeading(false)
		err = r.reconcile(ctx, held)
		// Calls under way count as work: they end before the Lease is handed over.
		stopReloading()
		r.controller.Close()
	}
	if r.candidate == nil {
		work(context.WithoutCancel(ctx))
		return err
	}
	if err := r.candidate.Win(ctx); err != nil {
		return err
	}
	if lost := r.candidate.Lead(ctx, work); lost != nil {
		return lost
	}
	return err
}

// reconcile drains when ctx ends, and stops dead when held does.
func (r *runner) reconcile(ctx, held context.Context) error {
	stop, end := context.WithCancel(ctx)
	defer end()
	abort, cutShort := context.WithCancel(held)
	defer cutShort()
	context.AfterFunc(stop, func() { time.AfterFunc(drainTimeout, cutShort) })
	verdict := make(chan error, 1)
	if r.flags.once {
		go func() {
			verdict <- r.controller.WaitIdle(stop)
			end()
		}()
	} else {
		verdict <- nil
	}
	r.controller.Run(stop, abort, r.candidate != nil)
	end()
	return <-verdict
}

// unlessStopped drops the error that a signal has caused.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
