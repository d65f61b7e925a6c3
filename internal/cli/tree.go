package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/rule"
)

type treeFlags struct {
	rules     ruleFlags
	cluster   clusterFlags
	namespace string
}

func (a *app) treeCommand() *cobra.Command {
	f := &treeFlags{}
	command := &cobra.Command{
		Use:   "tree [--rules PATH] KIND/NAME",
		Short: "Show why a parent is not ready",
		Long: `Prints a parent's steps and children as a tree, each with its state and the reason for it. It changes nothing.

Name parents as you would for kubectl get: KIND/NAME, KIND NAME..., or just KIND for all in the namespace.
Without --rules, it uses the rules that are running in the cluster.`,
		Example: `  kindred tree site/my-site -n team-a --state-namespace kindred-system

  # With a rule that you are still editing
  kindred tree --rules site.yaml site/my-site -n team-a`,
		RunE: func(command *cobra.Command, args []string) error { return a.tree(command.Context(), f, args) },
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	command.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the parent's `namespace` (default: the context's)")
	return command
}

// parentNames is some parents of one kind. With no names, it is all of them.
type parentNames struct {
	kind  string
	names []string
}

func parseParentNames(args []string) (all []parentNames, err error) {
	if len(args) == 0 {
		return nil, misuse("name a parent, as KIND/NAME")
	}
	if !slices.ContainsFunc(args, func(arg string) bool { return arg == "" || strings.Contains(arg, "/") }) {
		return []parentNames{{args[0], args[1:]}}, nil
	}
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return nil, misuse("%q is not KIND/NAME; a namespace is given with -n", arg)
		}
		if last := len(all) - 1; last >= 0 && all[last].kind == kind {
			all[last].names = append(all[last].names, name)
		} else {
			all = append(all, parentNames{kind, []string{name}})
		}
	}
	return all, nil
}

func (a *app) tree(ctx context.Context, f *treeFlags, args []string) error {
	wanted, err := parseParentNames(args)
	if err != nil {
		return err
	}
	given, err := a.loadIfGiven(&f.rules)
	if err != nil {
		return err
	}
	progress := startProgress(a.Err, "reading the cluster")
	defer progress.stop()
	f.cluster.namespaces = []string{cmp.Or(f.namespace, "default")}
	config, contextNamespace, err := f.cluster.config(warningLogger(progress))
	if err != nil {
		return err
	}
	namespace := cmp.Or(f.namespace, contextNamespace)
	f.cluster.namespaces = []string{namespace}
	env, err := f.cluster.connect(ctx, config, contextNamespace, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if err := a.takeInstalled(ctx, &f.rules, given, a.finder(env, contextNamespace, progress)); err != nil {
		return err
	}
	planner, all := preview.NewPlanner(env, a.actions, given.catalog), &preview.Survey{}
	planner.FollowInto(given.rules)
	for _, parents := range wanted {
		rules, err := rulesOfKind(ctx, planner, given.rules, parents.kind)
		if err != nil {
			return err
		}
		for _, r := range rules {
			s := planner.Explain(ctx, r, namespace, parents.names, progress.count)
			all.Plans, all.Errors, all.Notes = append(all.Plans, s.Plans...), append(all.Errors, s.Errors...), append(all.Notes, s.Notes...)
		}
	}
	planner.Follow(ctx, all, true, progress.count)
	progress.stop()
	if ctx.Err() != nil {
		return errInterrupted
	}
	var trees []string
	for _, plan := range all.Plans {
		if plan.Above == nil {
			trees = append(trees, printerFor(a.Out).Tree(plan))
		}
	}
	if _, err := fmt.Fprint(a.Out, strings.Join(trees, "\n")); err != nil {
		return err
	}
	if a.printRemarks(all, false) {
		return &exitError{code: exitFailure}
	}
	if len(all.Plans) == 0 {
		a.notef("no parents in namespace %s", namespace)
	}
	return nil
}

func rulesOfKind(ctx context.Context, planner *preview.Planner, rules []*rule.Rule, word string) (found []*rule.Rule, err error) {
	var watched []string
	for _, r := range rules {
		answers, answerErr := planner.Answers(ctx, r, word)
		if answers {
			found = append(found, r)
		}
		err, watched = cmp.Or(err, answerErr), append(watched, r.Watch.Kind+r.Watch.Resource)
	}
	if len(found) > 0 {
		return found, nil
	}
	slices.Sort(watched)
	return nil, cmp.Or(err, fmt.Errorf("no rule watches %q; these rules watch %s", word, strings.Join(slices.Compact(watched), ", ")))
}
