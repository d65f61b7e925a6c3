package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// The exit codes of diff are kubectl diff's, and one for --fail-on.
const (
	exitChanges   = 1
	exitDiffError = 2
	exitRemovals  = 3
)

type diffFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	parents []string
	summary bool
	failOn  string
}

func (a *app) diffCommand() *cobra.Command {
	f := &diffFlags{}
	command := &cobra.Command{
		Use:   "diff [--rules PATH] [-f PATH]",
		Short: "Show what the rules would change in the cluster",
		Long: `Prints a unified diff of the objects that the rules would create, change, replace or delete, and lists the HTTP
requests that they would send. It uses the API server's dry run, and changes nothing. It also says whether
rollout.maxDeletions would hold the change for approval. Without --rules, it uses the rules that are running in
the cluster.

Exit codes:
  0  nothing would change
  1  something would change
  2  there was an error
  3  something would be removed, and --fail-on=delete is set`,
		Example: `  # What would this edit of the rule do to the live parents?
  kindred diff --rules site.yaml

  # In CI: count the changes, and fail if anything would be removed
  kindred diff --rules site.yaml --summary --fail-on=delete

  # What would happen if I applied this parent?
  kindred diff --rules site.yaml --crd crd.yaml -f my-site.yaml`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			err := a.diff(command.Context(), f)
			_, isExit := errors.AsType[*exitError](err)
			if _, isSetting := errors.AsType[rule.SettingError](err); err == nil || isExit || isSetting {
				return err
			}
			return &exitError{code: exitDiffError, err: err}
		},
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	f.cluster.bindState(command)
	f.cluster.bindNamespaces(command)
	command.Flags().StringArrayVarP(&f.parents, "filename", "f", nil, "a `path` with parents: show what would happen if you applied them; may be repeated")
	command.Flags().BoolVar(&f.summary, "summary", false, "instead of the diff, print each rule's revision and count its changes by action and kind")
	command.Flags().StringVar(&f.failOn, "fail-on", "", "set to `delete` to exit 3 if anything would be deleted, replaced or undone")
	return command
}

func (a *app) diff(ctx context.Context, f *diffFlags) error {
	if f.failOn != "" && f.failOn != "delete" {
		return misuse("--fail-on takes delete, not %q", f.failOn)
	}
	given, err := a.loadIfGiven(&f.rules, f.parents)
	if err != nil {
		return err
	}
	documents, err := a.readObjects(f.parents)
	if err != nil {
		return err
	}
	for _, document := range documents {
		if schema.IsCRD(document.Object) {
			given.crds = append(given.crds, document)
		}
	}
	if given.catalog, err = schema.NewCatalog(given.crds); err != nil {
		return err
	}
	progress := startProgress(a.Err, "reading the cluster")
	defer progress.stop()
	log := warningLogger(progress)
	config, contextNamespace, err := f.cluster.config(log)
	if err != nil {
		return err
	}
	namespace, err := f.narrow(documents, contextNamespace)
	if err != nil {
		return err
	}
	// The survey says what the controllers would log.
	env, err := f.cluster.connect(ctx, config, contextNamespace, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if err := a.takeInstalled(ctx, &f.rules, given, a.finder(env, contextNamespace, progress)); err != nil {
		return err
	}
	planner := preview.NewPlanner(env, a.actions, given.catalog)
	planner.FollowInto(given.rules)
	crds, err := given.planCRDs(ctx, planner, log)
	if err != nil {
		return err
	}
	var survey *preview.Survey
	var forecasts []preview.Forecast
	if len(f.parents) > 0 {
		survey = planner.Given(ctx, given.rules, documents, namespace, progress.count)
		// Whether a change is held depends on all the live parents.
		for _, r := range given.rules {
			forecasts = append(forecasts, preview.Forecast{Rule: r})
		}
	} else {
		survey = planner.All(ctx, given.rules, progress.count)
		forecasts = planner.Forecasts(ctx, given.rules, survey, progress.count)
	}
	// This comes after the forecasts, since what a parent's change removes is not due to a change of its rule.
	planner.Follow(ctx, survey, false, progress.count)
	progress.stop()
	if ctx.Err() != nil {
		return errInterrupted
	}
	return a.printDiff(f, crds, forecasts, survey)
}

// narrow reads no more namespaces than the files name, and returns that of the objects which name none.
func (f *diffFlags) narrow(documents []source.Document, contextNamespace string) (string, error) {
	chosen, fallback := f.cluster.namespaces, contextNamespace
	if len(chosen) > 0 && !slices.Contains(chosen, fallback) {
		fallback = chosen[0]
	}
	for _, document := range documents {
		namespace := cmp.Or(object.Object(document.Object).Namespace(), fallback)
		if len(chosen) == 0 {
			f.cluster.namespaces = append(f.cluster.namespaces, namespace)
		} else if !slices.Contains(chosen, namespace) {
			return "", misuse("%s: the object is in namespace %s, which -n does not include", document.Pos, namespace)
		}
	}
	return fallback, nil
}

func (a *app) printDiff(f *diffFlags, crds []preview.Change, forecasts []preview.Forecast, survey *preview.Survey) error {
	printer, out := printerFor(a.Out), bufio.NewWriter(a.Out)
	changed := slices.DeleteFunc(slices.Clone(survey.Plans), (*preview.Plan).IsEmpty)
	changes := len(crds)+len(changed) > 0
	switch {
	case f.summary:
		fmt.Fprint(out, printer.Summary(crds, forecasts, changed))
	case changes:
		if len(crds) > 0 {
			fmt.Fprintln(out, printer.Changes(crds))
		}
		for _, plan := range changed {
			fmt.Fprintln(out, printer.Diff(plan))
		}
		fmt.Fprint(out, printer.Verdicts(forecasts))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	failed := a.printRemarks(survey, true)
	switch count := printer.Count(crds, survey.Plans); {
	case changes:
		fmt.Fprint(a.Out, count)
	case !failed:
		// Standard output stays empty, as that of any diff does.
		fmt.Fprint(a.Err, printerFor(a.Err).Count(nil, survey.Plans))
	}
	switch {
	case failed:
		return &exitError{code: exitDiffError}
	case f.failOn != "" && slices.ContainsFunc(changed, (*preview.Plan).Removes):
		return &exitError{code: exitRemovals, err: errors.New("--fail-on=delete: something would be deleted, replaced or undone")}
	case changes:
		return &exitError{code: exitChanges}
	}
	return nil
}

// printRemarks writes a survey's notes and errors, and reports whether there was an error.
func (a *app) printRemarks(survey *preview.Survey, withFailures bool) (failed bool) {
	for _, note := range survey.Notes {
		a.notef("note: %s", note)
	}
	for _, plan := range survey.Plans {
		for _, warning := range plan.Warnings {
			a.notef("warning: %s: %s", plan.Name(), warning)
		}
		for _, failure := range plan.Failures {
			failed = withFailures
			if failed {
				a.notef("error: %s: %s", plan.Name(), failure)
			}
		}
	}
	for _, err := range survey.Errors {
		a.notef("error: %v", err)
	}
	return failed || len(survey.Errors) > 0
}
