package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/installed"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/release"
	"yamtam.io/kindred/internal/source"
)

type releaseFlags struct {
	cluster clusterFlags
	dryRun  bool
}

func (a *app) releaseCommand() *cobra.Command {
	f := &releaseFlags{}
	command := &cobra.Command{
		Use:   "release RULE",
		Short: "Clean up after a rule that you have retired, and keep its children",
		Long: `Removes the rule's finalizers from its parents, removes kindred's ownership labels and annotations from their
children, and deletes what kindred has stored for the rule. It deletes no child, and sends no undo request.

Stop the rule first: delete its Rule object, or take it out of the rules files. A rule that is still running would
no longer recognize its children, and would fail with NameTaken. Name a NamespacedRule as NAMESPACE/NAME.`,
		Example: `  # See what would change, and which undos would never be sent
  kindred release site --state-namespace kindred-system --dry-run

  kindred release site --state-namespace kindred-system`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !isRuleName(args[0]) {
				return misuse("give the name of one rule, as in its metadata.name, or NAMESPACE/NAME for a NamespacedRule")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, args []string) error { return a.release(command.Context(), f, args[0]) },
	}
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "print what would be done, and change nothing")
	return command
}

func (a *app) release(ctx context.Context, f *releaseFlags, title string) error {
	env, err := f.cluster.open(ctx, slog.New(slog.NewTextHandler(a.Err, nil)))
	if err != nil {
		return err
	}
	suffix := ""
	if f.dryRun {
		suffix = " (dry run)"
	}
	return (&release.Release{
		Cluster: env.Cluster, State: env.State, Namespaces: env.Namespaces, Title: title, Rule: installed.StoredName(title), DryRun: f.dryRun,
		Done: func(id object.ID, what string) {
			_, _ = fmt.Fprintf(a.Out, "%s: %s%s\n", source.Printable(id.String()), what, suffix)
		},
		Warn: func(message string) { a.notef("warning: %s", message) },
	}).Run(ctx)
}
