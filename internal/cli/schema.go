package cli

import (
	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/scaffold"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a rules file, for editors",
		Long:  `Prints a JSON Schema of the rules format. Your editor can use it to complete and check the keys of a rules file.`,
		Example: `  kindred schema > rule.schema.json

  # Then, for the YAML language server, start the rules file with:
  # yaml-language-server: $schema=rule.schema.json`,
		Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			data, err := scaffold.JSONSchema(a.actions.Syntax())
			if err == nil {
				_, err = a.Out.Write(data)
			}
			return err
		},
	}
}
