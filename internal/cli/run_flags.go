package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/reload"
)

type runFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	log     logFlags

	once, dryRun   bool
	workers, burst int
	qps            float32
	reloadDelay    time.Duration

	elect            bool
	shard, leaseName string
	leaseDuration    time.Duration

	probeAddress, metricsAddress, pprofAddress string
	webhookAddress, webhookURL, tlsCertDir     string
}

func (a *app) runCommand() *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "run --rules PATH [--crd PATH]",
		Short: "Reconcile the parents of some rules, until stopped",
		Long: "Installs the CRDs given, then keeps each parent's children and status as the rules say.\n" +
			"Files that change are loaded again; while they have a mistake, the old rules go on.",
		Example: `  # Against the current context
  kindred run --rules site.yaml --crd crd.yaml

  # In one namespace, and only until there is nothing left to do
  kindred run --rules rules/ -n team-a --once

  # As one of several replicas, for the first third of the parents
  kindred run --rules rules/ --leader-elect --shard 0/3`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.run(command.Context(), f) },
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	f.log.bind(command)
	flags := command.Flags()
	flags.BoolVar(&f.once, "once", false, "stop when nothing is left to do but wait; exit 1 if a parent failed")
	flags.BoolVar(&f.dryRun, "dry-run", false, "write nothing, and print what would be done, as kindred watch does")
	flags.IntVar(&f.workers, "workers", controller.DefaultWorkers, "parents reconciled at once")
	flags.Float32Var(&f.qps, "kube-api-qps", 0, "at most this many requests a second to the API server (default: no limit)")
	flags.IntVar(&f.burst, "kube-api-burst", 0, "requests allowed at once above --kube-api-qps (default: twice that)")
	flags.DurationVar(&f.reloadDelay, "reload-delay", reload.DefaultDelay, "how long changed files must stay the same to be loaded; 0 turns reloading off")
	flags.BoolVar(&f.elect, "leader-elect", false, "work only while holding a Lease, and stand by otherwise")
	flags.StringVar(&f.leaseName, "leader-elect-resource-name", election.DefaultName, "the Lease's `name`; a shard adds -I-of-N")
	flags.DurationVar(&f.leaseDuration, "leader-elect-lease-duration", election.DefaultDuration, "how soon a standby replaces a leader that has died, in whole seconds")
	flags.StringVar(&f.shard, "shard", "0/1", "work on share `I/N` of the parents, counted from 0; several shards imply --leader-elect")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081", "the `address` of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics; 0 turns it off")
	flags.StringVar(&f.pprofAddress, "pprof-bind-address", "", "the `address` of /debug/pprof (default: off)")
	flags.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "the `address` of the webhooks, if a rule has any")
	flags.StringVar(&f.webhookURL, "webhook-url", "", "the `URL` at which the API server reaches the webhooks (default: the add-on's Service)")
	flags.StringVar(&f.tlsCertDir, "tls-cert-dir", "", "the `folder` of the webhooks' certificate (default: kindred makes its own)")
	return command
}

// check refuses what makes no sense, and returns the shard.
func (f *runFlags) check() (live.Shard, error) {
	i, n, _ := strings.Cut(f.shard, "/")
	index, errIndex := strconv.Atoi(i)
	count, errCount := strconv.Atoi(n)
	shard := live.Shard{Index: index, Count: count}
	switch {
	case errIndex != nil || errCount != nil || index < 0 || index >= count || count > object.Buckets:
		return shard, misuse("--shard is I/N, with N from 1 to %d and I from 0 to N-1, such as 0/3; not %q", object.Buckets, f.shard)
	case f.workers < 1 || f.qps < 0 || f.burst < 0:
		return shard, misuse("--workers must be at least 1, and --kube-api-qps and --kube-api-burst cannot be negative")
	case f.reloadDelay < 0:
		return shard, misuse("--reload-delay cannot be negative; 0 turns reloading off")
	case f.leaseDuration < time.Second || f.leaseDuration%time.Second != 0:
		return shard, misuse("--leader-elect-lease-duration is a whole number of seconds, such as 15s, not %s", f.leaseDuration)
	case len(validation.IsDNS1123Label(f.leaseName)) > 0:
		return shard, misuse("--leader-elect-resource-name is a DNS label, such as kindred-web, not %q", f.leaseName)
	}
	_, err := parseWebhookURL(f.webhookURL)
	return shard, err
}
