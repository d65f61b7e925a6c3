package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/addon"
	"yamtam.io/kindred/internal/crd"
)

func (a *app) crdCommand() *cobra.Command {
	f := &ruleFlags{namespace: "default"}
	command := &cobra.Command{
		Use:   "crd --rules PATH",
		Short: "Print the CRDs that kindred makes from the rules' schemas",
		Long:  `Prints a CustomResourceDefinition for each rule that has spec.schema. It needs no cluster.`,
		Example: `  kindred crd --rules site.yaml

  # Install it yourself, if kindred is not allowed to
  kindred crd --rules site.yaml | kubectl apply --server-side -f -`,
		Args: noArgs,
		RunE: func(*cobra.Command, []string) error { return a.printCRDs(f) },
	}
	f.bind(command)
	return command
}

func (a *app) printCRDs(f *ruleFlags) error {
	given, err := a.load(f)
	if err != nil {
		return err
	}
	made, err := crd.With(nil, given.rules)
	if err != nil {
		return err
	}
	if len(made) == 0 {
		return errors.New("no rule here has a `schema`, so there is no CRD to print")
	}
	text, err := addon.Marshal(objectsOf(made))
	if err != nil {
		return err
	}
	_, err = a.Out.Write(text)
	return err
}
