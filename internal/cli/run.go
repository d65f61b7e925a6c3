package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/live"
)

// drainTimeout is how long the passes under way may take after a signal: less than a pod's grace period.
const drainTimeout = 20 * time.Second

type runFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	log     logFlags

	once           bool
	workers, burst int
	qps            float32

	probeAddress, metricsAddress, webhookAddress string
}

func (a *app) runCommand() *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "run --rules PATH [--crd PATH]",
		Short: "Reconcile the parents of some rules, until stopped",
		Long:  "Installs the CRDs given, then keeps each parent's children and status as the rules say.",
		Example: `  # Against the current context
  kindred run --rules site.yaml --crd crd.yaml

  # In one namespace, and only until there is nothing left to do
  kindred run --rules rules/ -n team-a --once`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.run(command.Context(), f) },
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	f.log.bind(command)
	flags := command.Flags()
	flags.BoolVar(&f.once, "once", false, "stop when nothing is left to do but wait; exit 1 if a parent failed")
	flags.IntVar(&f.workers, "workers", controller.DefaultWorkers, "parents reconciled at once")
	flags.Float32Var(&f.qps, "kube-api-qps", 0, "at most this many requests a second to the API server (default: no limit)")
	flags.IntVar(&f.burst, "kube-api-burst", 0, "requests allowed at once above --kube-api-qps (default: twice that)")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081", "the `address` of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics; 0 turns it off")
	flags.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "the `address` of the webhooks, if a rule has any")
	return command
}

func (a *app) run(ctx context.Context, f *runFlags) error {
	if f.workers < 1 || f.qps < 0 || f.burst < 0 {
		return misuse("--workers must be at least 1, and --kube-api-qps and --kube-api-burst cannot be negative")
	}
	log, err := f.log.logger(a.Err)
	if err != nil {
		return err
	}
	given, err := a.load(&f.rules)
	if err != nil {
		return err
	}
	config, namespace, err := f.cluster.config(log)
	if err != nil {
		return err
	}
	if f.qps > 0 {
		if config.QPS, config.Burst = f.qps, f.burst; f.burst == 0 {
			config.Burst = max(int(2*f.qps), 1)
		}
	}
	cluster, err := f.cluster.connect(ctx, config, namespace, live.Options{Log: log})
	if err == nil {
		log.Info("starting", "version", buildVersion(), "server", config.Host, "rules", len(given.rules), "stateNamespace", cluster.StateNamespace)
		err = cluster.Client.InstallCRDs(ctx, objectsOf(given.crds), log)
	}
	if err != nil || ctx.Err() != nil {
		return unlessStopped(ctx, err)
	}

	c := controller.New(controller.Options{Cluster: cluster, Actions: a.actions, Workers: f.workers, OnBound: logFindings(ctx, log, cluster.Discovery)})
	defer c.Close()
	stopProbes, err := serve(log, "probes", f.probeAddress, c.Probes())
	if err != nil {
		return err
	}
	defer stopProbes()
	c.SetRules(given.rules)
	err = reconcile(ctx, c, f.once)
	log.Info("stopped")
	return err
}

func reconcile(ctx context.Context, c *controller.Controller, once bool) error {
	stop, end := context.WithCancel(ctx)
	defer end()
	abort, cutShort := context.WithCancel(context.WithoutCancel(ctx))
	defer cutShort()
	context.AfterFunc(stop, func() { time.AfterFunc(drainTimeout, cutShort) })
	verdict := make(chan error, 1)
	if once {
		go func() {
			verdict <- c.WaitIdle(stop)
			end()
		}()
	} else {
		verdict <- nil
	}
	c.Run(stop, abort, false)
	return unlessStopped(ctx, <-verdict)
}

// unlessStopped drops the error that a signal has caused.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
