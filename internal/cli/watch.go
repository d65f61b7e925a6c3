package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/source"
)

type watchFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	log     logFlags
	output  string
	// strict is set by run --dry-run --strict.
	strict bool
}

func (a *app) watchCommand() *cobra.Command {
	f := &watchFlags{}
	command := &cobra.Command{
		Use:   "watch [--rules PATH]",
		Short: "Follow the parents live, and show what the rules would do",
		Long: `Prints a line whenever a parent is added, changed or deleted. Below it comes what the rule would create, change or
delete. It prints again when a child, or an object that the rule reads, changes that plan.

It changes nothing: its writes are dry runs, and it sends no HTTP request and records no Event. Without --rules, it
uses the rules that are running in the cluster when it starts.`,
		Example: `  kindred watch --rules site.yaml

  # For a script
  kindred watch --rules site.yaml -n team-a -o json | jq -c '[.type, .name]'`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.watch(command.Context(), f) },
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	f.log.bind(command)
	command.Flags().StringVarP(&f.output, "output", "o", "text", "the output `format`: text, or json for one object on each line")
	return command
}

func (a *app) watch(ctx context.Context, f *watchFlags) error {
	if err := checkOutput(f.output); err != nil {
		return err
	}
	log, err := f.log.logger(a.Err)
	if err != nil {
		return err
	}
	given, err := a.loadIfGiven(&f.rules)
	if err != nil {
		return err
	}
	config, namespace, err := f.cluster.config(log)
	if err != nil {
		return err
	}
	env, err := f.cluster.connect(ctx, config, namespace, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if err := a.takeInstalled(ctx, &f.rules, given, a.finder(env, namespace, a.Err)); err != nil {
		return unlessStopped(ctx, err)
	}
	if f.strict {
		if err := given.validateLive(ctx, env.Cluster.Discovery); err != nil {
			return unlessStopped(ctx, err)
		}
	}
	planner := preview.NewPlanner(env, a.actions, given.catalog)
	crds, err := given.planCRDs(ctx, planner, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	for _, change := range crds {
		log.Info("run would "+string(change.Verb)+" a CRD", "crd", change.ID.Name)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	planner.Watch(ctx, given.rules, func(event preview.Event) {
		text := source.PrintableLines(event.JSON())
		if f.output == "text" {
			// The terminal may have been resized.
			text = printerFor(a.Out).Event(event)
		}
		if _, writeErr := io.WriteString(a.Out, text); writeErr != nil {
			err = writeErr
			stop()
		}
	})
	return err
}

// dryRun is run --dry-run.
func (a *app) dryRun(ctx context.Context, f *runFlags) error {
	if f.options.Once {
		return misuse("--dry-run cannot be used with --once; use kindred diff to print the changes once")
	}
	switch hasFiles := len(f.rules.rules) > 0; {
	case !hasFiles && !f.options.ClusterRules:
		return misuse("--rules is required: give a file or a folder of rules, or --cluster-rules")
	case hasFiles && f.options.ClusterRules:
		a.notef("warning: --dry-run shows only the files' rules; leave out --rules to see the cluster's")
	}
	if f.options.KeepLastGood {
		a.notef("warning: --dry-run ignores --keep-last-good, so it exits if the files do not load")
	}
	if f.options.MaxDeletions != nil {
		a.notef("warning: --dry-run ignores --max-deletions; kindred diff says whether a change would be held")
	}
	if f.options.Suspend {
		a.notef("warning: --dry-run ignores --suspend, and shows what the rules would do without it")
	}
	if f.shard != "0/1" {
		a.notef("warning: --dry-run ignores --shard, and shows the parents of every shard")
	}
	// One rule object with an error must not hide the others.
	if f.strict && len(f.rules.rules) == 0 {
		a.notef("warning: --dry-run applies --strict only to --rules, and shows the cluster's rules as they run")
	}
	strict := f.strict && len(f.rules.rules) > 0
	return a.watch(ctx, &watchFlags{rules: f.rules, cluster: f.cluster, log: f.log, output: "text", strict: strict})
}
