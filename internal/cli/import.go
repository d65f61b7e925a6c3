package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/importer/chart"
	"yamtam.io/kindred/internal/importer/kro"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

type importFlags struct {
	dir   string
	adopt bool
}

func (a *app) importCommand() *cobra.Command {
	f := &importFlags{}
	command := &cobra.Command{
		Use:   "import PATH",
		Short: "Convert a kro definition or a Helm chart into a rule",
		Long: `Writes rule.yaml, sample.yaml and test.yaml, and lists what it left out or what works differently in kindred.

Nothing is written if one of the files already exists, or if the rule could not do what the original does.`,
		Example: `  # From a kro ResourceGraphDefinition
  kindred import webapp.yaml --dir webapp

  # From a Helm chart
  kindred import charts/web --dir web`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return misuse("give one path: a kro ResourceGraphDefinition, or a Helm chart")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			result, err := a.importPath(command.Context(), args[0], f)
			if err != nil {
				return err
			}
			return a.writeImport(result, f.dir)
		},
	}
	command.Flags().StringVar(&f.dir, "dir", ".", "the `folder` to write to")
	command.Flags().BoolVar(&f.adopt, "adopt", false, "let the rule take over the objects that kro has created")
	return command
}

// importPath chooses the importer.
func (a *app) importPath(ctx context.Context, path string, f *importFlags) (*scaffold.Result, error) {
	if chart.IsChart(path) {
		if f.adopt {
			return nil, misuse("--adopt is for a kro definition: for a chart, uncomment `adopt: true` in the rule")
		}
		return chart.Import(ctx, path, f.dir)
	}
	return a.importKro(ctx, path, f)
}

func (a *app) writeImport(result *scaffold.Result, dir string) error {
	if err := a.writeFiles(dir, result.Files()); err != nil {
		return err
	}
	if notes := result.Notes.Err(); notes != nil {
		a.notef("Not carried over, or different:\n%v", notes)
	}
	a.notef("Next: read the rule, then\n  kindred validate --rules %s\n  kindred test %s", filepath.Join(dir, scaffold.RuleFile), dir)
	return nil
}

func (a *app) importKro(ctx context.Context, path string, f *importFlags) (*scaffold.Result, error) {
	files, err := source.Read([]string{path}, a.In, source.RulesLimit)
	if err != nil {
		return nil, err
	}
	if len(files) != 1 {
		return nil, fmt.Errorf("%s holds %d files and no Chart.yaml: name the one file with the kro definition", path, len(files))
	}
	return kro.Import(ctx, files[0], kro.Options{Actions: a.actions, Adopt: f.adopt})
}
