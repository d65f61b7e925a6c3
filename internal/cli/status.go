package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/status"
)

type statusFlags struct {
	cluster clusterFlags
	output  string
}

func (a *app) statusCommand() *cobra.Command {
	f := &statusFlags{}
	command := &cobra.Command{
		Use:   "status [RULE]",
		Short: "Show the status of the rules in a cluster",
		Long: `Prints each rule's revision, how many of its parents are ready, the progress of its rollout, any change that waits
for approval, and the last error from loading it. It needs no rules files, and changes nothing.

Name a NamespacedRule as NAMESPACE/NAME. The exit code is 0 even if a rule is unhealthy, and 1 if a rule cannot be
found or read.`,
		Example: `  kindred status --state-namespace kindred-system

  # One rule, as JSON
  kindred status site --state-namespace kindred-system -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 1 && !isRuleName(args[0])) {
				return misuse("give the name of one rule, as in its metadata.name, NAMESPACE/NAME for a NamespacedRule, or none for all")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, args []string) error { return a.status(command.Context(), f, args) },
	}
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	command.Flags().StringVarP(&f.output, "output", "o", "text", "the output `format`: text or json")
	return command
}

func (a *app) status(ctx context.Context, f *statusFlags, names []string) error {
	if err := checkOutput(f.output); err != nil {
		return err
	}
	progress := startProgress(a.Err, "reading the cluster")
	defer progress.stop()
	config, namespace, err := f.cluster.config(warningLogger(progress))
	if err != nil {
		return err
	}
	env, err := f.cluster.connect(ctx, config, namespace, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	reader := status.Reader{Env: env, Finder: a.finder(env, namespace, progress), Actions: a.actions, Progress: progress.count}
	report, readErr := reader.Read(ctx, names)
	progress.stop()
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case len(report.Rules) == 0:
		return readErr
	case f.output == "json":
		encoder := json.NewEncoder(escapingWriter{a.Out})
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	default:
		_, err = fmt.Fprint(a.Out, source.PrintableLines(a.asTyped(report.Text())))
	}
	return errors.Join(readErr, err)
}
