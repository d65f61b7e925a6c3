package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/source"
)

type testFlags struct {
	settings                   []string
	junit                      string
	allowExec, update, verbose bool
}

func (a *app) testCommand() *cobra.Command {
	f := &testFlags{}
	command := &cobra.Command{
		Use:   "test PATH...",
		Short: "Run the tests of your rules, without a cluster",
		Long: `Runs the RuleTest files that you name. A folder is searched for them, with all of its subfolders.

No HTTP request is sent. A test that fails is shown as a diff, and makes the exit code 1.`,
		Example: `  kindred test .

  # After a change to the rule: rewrite the expectations, then review them
  kindred test test.yaml --update`,
		RunE: func(command *cobra.Command, paths []string) error { return a.test(command.Context(), f, paths) },
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.settings, "set", nil, "override a rule's parameter, as `RULE.NAME=VALUE`; may be repeated")
	flags.BoolVar(&f.allowExec, "allow-exec", false, "allow exec steps, which run programs on this machine")
	flags.BoolVar(&f.update, "update", false, "write the actual results into the expectations that fail or are empty")
	flags.StringVar(&f.junit, "junit", "", "also write a JUnit report to this `file`")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also list the tests that pass")
	return command
}

func (a *app) test(ctx context.Context, f *testFlags, paths []string) error {
	if len(paths) == 0 {
		return misuse("give a file or a folder of tests, such as `kindred test .`")
	}
	if f.update && slices.Contains(paths, source.Stdin) {
		return misuse("--update cannot rewrite standard input: give a file")
	}
	settings, err := parseSettings(f.settings)
	if err != nil {
		return err
	}
	options := ruletest.Options{Actions: a.actions, AllowExec: f.allowExec, Update: f.update, Settings: settings}
	files, err := ruletest.Find(paths, a.In)
	if err != nil {
		return err
	}
	reports, err := a.runTests(ctx, files, options)
	if err != nil {
		return err
	}
	// Before anything is written: expectations made with a misspelt --set would be wrong.
	if err := checkSettingsUsed(options.Settings, reports); err != nil {
		return err
	}
	for i := range reports {
		if report := &reports[i]; report.Updated != nil {
			report.Err = replaceFile(report.File, report.Updated)
		}
		a.printTests(reports[i], f.verbose)
	}
	totals := ruletest.Count(reports...)
	failed := totals.Failures + totals.Errors
	if _, err := fmt.Fprintf(a.Out, "%d passed, %d failed\n", totals.Tests-failed, failed); err != nil {
		return err
	}
	if f.junit != "" {
		data, err := ruletest.JUnit(reports)
		if err == nil {
			err = os.WriteFile(f.junit, data, 0o666)
		}
		if err != nil {
			return fmt.Errorf("cannot write the JUnit report: %w", err)
		}
	}
	if failed > 0 {
		return &exitError{code: exitFailure}
	}
	return nil
}

func (a *app) runTests(ctx context.Context, files []source.File, options ruletest.Options) (reports []ruletest.Report, _ error) {
	progress := startProgress(a.Err, "running the tests")
	defer progress.stop()
	for _, file := range files {
		report := ruletest.Run(ctx, file, options)
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
		if _, isSetting := errors.AsType[rule.SettingError](report.Err); isSetting {
			return nil, report.Err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func checkSettingsUsed(settings []rule.Setting, reports []ruletest.Report) error {
	var tested []string
	for _, report := range reports {
		if report.Err != nil {
			return nil
		}
		tested = append(tested, report.Rules...)
	}
	for _, s := range settings {
		if !slices.Contains(tested, s.Rule) {
			return misuse("--set %s.%s: there is no test for a rule %s%s", s.Rule, s.Name, s.Rule, source.Suggest(s.Rule, tested))
		}
	}
	return nil
}
