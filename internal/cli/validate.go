package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

type validateFlags struct {
	rules   ruleFlags
	cluster clusterFlags
	live    bool
	output  string
}

func (a *app) validateCommand() *cobra.Command {
	f := &validateFlags{rules: ruleFlags{allowOnlyLibraries: true}}
	command := &cobra.Command{
		Use:   "validate --rules PATH [--crd PATH]",
		Short: "Check rules for mistakes, without a cluster",
		Long: `Checks every expression, child and status field against the CRDs that you give and the built-in Kubernetes kinds.
The exit code is 1 if there is an error. Warnings and notes do not change it.`,
		Example: `  kindred validate --rules site.yaml --crd crd.yaml

  # Against the CRDs of the current context, with the findings as JSON
  kindred validate --rules rules/ --live -o json`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.validate(command.Context(), f) },
	}
	f.rules.bind(command)
	f.cluster.bind(command)
	command.Flags().StringVarP(&f.rules.namespace, "namespace", "n", "default", "the `namespace` for a NamespacedRule that has none")
	command.Flags().BoolVar(&f.live, "live", false, "read the schemas that --crd does not give from the cluster")
	command.Flags().StringVarP(&f.output, "output", "o", "text", "the output `format`: text or json")
	return command
}

func (a *app) validate(ctx context.Context, f *validateFlags) error {
	if err := checkOutput(f.output); err != nil {
		return err
	}
	if err := checkNamespaces(f.rules.namespace); err != nil {
		return err
	}
	given, err := a.load(&f.rules)
	problems, isProblems := errors.AsType[source.Problems](err)
	if err != nil && (!isProblems || given == nil) {
		return err
	}
	findings := lint.FromProblems(problems)
	if catalog := given.catalog; catalog != nil {
		if f.live {
			env, err := f.cluster.open(ctx, slog.New(slog.NewTextHandler(a.Err, nil)))
			if err != nil {
				return err
			}
			served, err := env.Cluster.Discovery.Catalog(ctx, kindsOf(given.rules))
			if err != nil {
				return err
			}
			catalog = catalog.Over(served)
		}
		findings = append(findings, lint.CheckAll(given.rules, catalog)...)
	}
	if f.output == "json" {
		err = lint.PrintJSON(escapingWriter{a.Out}, findings)
	} else {
		err = a.printFindings(findings, given)
	}
	if err != nil || findings.Count(lint.Error) == 0 {
		return err
	}
	return &exitError{code: exitFailure}
}

func (a *app) printFindings(findings lint.Findings, given *loaded) error {
	terminal := printerFor(a.Out)
	printer := lint.Printer{Files: given.files, Colour: terminal.Colour, Width: terminal.Width}
	if err := printer.Print(a.Out, findings); err != nil {
		return err
	}
	var summary string
	switch n := len(given.rules); {
	case len(findings) > 0:
		summary = "\n" + findings.Summary()
	case n == 0:
		summary = "only libraries: no findings; their types are checked with the rules that use them"
	case n == 1:
		summary = "1 rule: no findings"
	default:
		summary = fmt.Sprintf("%d rules: no findings", n)
	}
	_, err := fmt.Fprintln(a.Out, summary)
	return err
}

// kindsOf returns the kinds that rules name. A parent that is named by its resource has no Kind.
func kindsOf(rules []*rule.Rule) (kinds []kschema.GroupVersionKind) {
	for _, r := range rules {
		kinds = append(kinds, r.Watch.GroupVersion.WithKind(r.Watch.Kind))
		kinds = slices.Concat(kinds, r.ConvertedVersions(), r.UsedKinds())
	}
	return kinds
}
