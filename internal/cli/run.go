package cli

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/manager"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/reload"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/status"
)

type runFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	log     logFlags

	options manager.Options

	maxDeletions      int
	dryRun, strict    bool
	reloadDelay       time.Duration
	shard, webhookURL string
}

func (a *app) runCommand() *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "run --rules PATH [--crd PATH]",
		Short: "Run the operator until it is stopped",
		Long: `Installs the CRDs that you give, and then keeps each parent's children and status as the rules say.

When a rules file changes, kindred loads it again. If the new version has a mistake, kindred logs it and keeps
running the old rules.`,
		Example: `  # Against the current context
  kindred run --rules site.yaml --crd crd.yaml

  # For the Rule and NamespacedRule objects of the cluster
  kindred run --cluster-rules

  # In one namespace, and only until there is nothing left to do
  kindred run --rules rules/ -n team-a --once

  # As one of several replicas, for the first third of the parents
  kindred run --rules rules/ --leader-elect --shard 0/3`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("max-deletions") {
				f.options.MaxDeletions = &f.maxDeletions
			}
			return a.run(command.Context(), f)
		},
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	f.log.bind(command)
	flags := command.Flags()
	flags.BoolVar(&f.options.ClusterRules, "cluster-rules", false, "also run the cluster's Rule and NamespacedRule objects; --rules is then optional")
	flags.StringSliceVar(&f.options.AllowedEndpoints, "allow-endpoint", nil, "a `host` that NamespacedRules may call: HOST, HOST:PORT or *.DOMAIN; may be repeated (default: none)")
	flags.BoolVar(&f.options.Once, "once", false, "exit once every parent is ready, waiting or failed; the exit code is 1 if one has failed")
	flags.BoolVar(&f.options.Suspend, "suspend", false, "suspend every rule: install the CRDs and serve the webhooks, but reconcile nothing")
	flags.IntVar(&f.maxDeletions, "max-deletions", 0, "the default for rollout.maxDeletions: how much a change of a rule may remove without approval (default: no limit)")
	flags.BoolVar(&f.options.KeepLastGood, "keep-last-good", false, "store each rule in the cluster, and run the stored rules if the files do not load at startup")
	flags.BoolVar(&f.dryRun, "dry-run", false, "change nothing, and print what would be done, as kindred watch does")
	flags.BoolVar(&f.strict, "strict", false, "refuse to load a rule in which kindred validate --live finds an error")
	flags.IntVar(&f.options.Workers, "workers", controller.DefaultWorkers, "the number of parents to reconcile at the same time")
	flags.Float32Var(&f.options.QPS, "kube-api-qps", 0, "the most requests per second to send to the API server (default: no limit)")
	flags.IntVar(&f.options.Burst, "kube-api-burst", 0, "the most requests to send in a burst (default: twice --kube-api-qps)")
	flags.DurationVar(&f.reloadDelay, "reload-delay", reload.DefaultDelay, "how long to wait after the last change of a file before reloading; 0 turns reloading off")
	flags.BoolVar(&f.options.LeaderElect, "leader-elect", false, "elect a leader with a Lease, so that only one replica works at a time")
	flags.StringVar(&f.options.LeaseName, "leader-elect-resource-name", election.DefaultName, "the `name` of the Lease; with shards, -I-of-N is appended")
	flags.DurationVar(&f.options.LeaseDuration, "leader-elect-lease-duration", election.DefaultDuration, "how long it takes at most to replace a leader that has died, in whole seconds")
	flags.StringVar(&f.shard, "shard", "0/1", "handle only shard `I/N` of the parents, where I counts from 0; more than one shard turns on --leader-elect")
	flags.StringVar(&f.options.ProbeAddress, "health-probe-bind-address", ":8081", "the `address` of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.options.MetricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics; 0 turns it off")
	flags.StringVar(&f.options.PprofAddress, "pprof-bind-address", "", "the `address` of /debug/pprof (default: off)")
	flags.StringVar(&f.options.Webhooks.Address, "webhook-bind-address", ":9443", "the `address` to serve webhooks on, if a rule has any; 0 turns them off")
	flags.StringVar(&f.webhookURL, "webhook-url", "", "the `URL` at which the API server reaches the webhooks (default: the add-on's Service)")
	flags.StringVar(&f.options.Webhooks.CertDir, "tls-cert-dir", "", "a `folder` with tls.crt, tls.key and optionally ca.crt for the webhooks (default: kindred makes its own)")
	return command
}

// check refuses what makes no sense, and returns the shard.
func (f *runFlags) check() (cluster.Shard, error) {
	i, n, _ := strings.Cut(f.shard, "/")
	index, errIndex := strconv.Atoi(i)
	count, errCount := strconv.Atoi(n)
	shard := cluster.Shard{Index: index, Count: count}
	switch {
	case errIndex != nil || errCount != nil || index < 0 || index >= count || count > object.Buckets:
		return shard, misuse("--shard is I/N, with N from 1 to %d and I from 0 to N-1, such as 0/3; not %q", object.Buckets, f.shard)
	case f.options.Workers < 1 || f.options.QPS < 0 || f.options.Burst < 0:
		return shard, misuse("--workers must be at least 1, and --kube-api-qps and --kube-api-burst cannot be negative")
	case f.options.ClusterRules && len(f.rules.rules) == 0 && len(f.rules.settings) > 0:
		return shard, misuse("--set needs --rules; to set the parameters of a rule object, edit its spec.params")
	case f.maxDeletions < 0:
		return shard, misuse("--max-deletions cannot be negative; leave it out for no limit")
	case f.reloadDelay < 0:
		return shard, misuse("--reload-delay cannot be negative; 0 turns reloading off")
	case f.options.LeaseDuration < time.Second || f.options.LeaseDuration%time.Second != 0:
		return shard, misuse("--leader-elect-lease-duration is a whole number of seconds, such as 15s, not %s", f.options.LeaseDuration)
	case len(validation.IsDNS1123Label(f.options.LeaseName)) > 0:
		return shard, misuse("--leader-elect-resource-name is a DNS label, such as kindred-web, not %q", f.options.LeaseName)
	}
	for _, entry := range f.options.AllowedEndpoints {
		if err := action.CheckAllowedEndpoint(entry); err != nil {
			return shard, misuse("%v", err)
		}
	}
	return shard, nil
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

func (a *app) run(ctx context.Context, f *runFlags) error {
	shard, err := f.check()
	if err != nil {
		return err
	}
	options := f.options
	if options.Webhooks.URL, err = parseWebhookURL(f.webhookURL); err != nil {
		return err
	}
	if f.dryRun {
		return a.dryRun(ctx, f)
	}
	if options.Log, err = f.log.logger(a.Err); err != nil {
		return err
	}
	tuneMemory(options.PprofAddress != "")
	files, err := manager.LoadFiles(slices.Concat(f.rules.rules, f.rules.crds), f.reloadDelay, status.RedactorOf(f.rules.settings), func() (manager.Rules, error) {
		if options.ClusterRules && len(f.rules.rules) == 0 {
			crds, err := a.readCRDs(f.rules.crds)
			return manager.Rules{CRDs: objectsOf(crds)}, err
		}
		given, err := a.load(&f.rules)
		if err != nil {
			return manager.Rules{}, err
		}
		rules := manager.Rules{Rules: given.rules, CRDs: given.writtenCRDs()}
		if f.strict {
			rules.Check = given.validateLive
		}
		return rules, nil
	})
	if err != nil && (!options.KeepLastGood || isMisuse(err)) {
		return err
	}
	config, contextNamespace, err := f.cluster.config(options.Log)
	if err != nil {
		return err
	}
	options.Config, options.Actions, options.Version = config, a.actions, buildVersion()
	options.RuleOptions = rule.Options{Actions: a.actions.Syntax(), AllowExec: f.rules.allowExec}
	if f.strict {
		options.CheckObject = validateObject
	}
	options.Scope = f.cluster.scope(shard)
	options.StateNamespace = cmp.Or(f.cluster.stateNamespace, contextNamespace)
	return unlessStopped(ctx, manager.Run(ctx, options, files))
}
