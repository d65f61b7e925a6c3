package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// addHelp adds the library's help command, with an example, and makes an unknown topic a wrong call.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Use, help.Short, help.Long, help.Example = "help [COMMAND]", "Explain a command", "", "  kindred help render"
	help.Args = func(_ *cobra.Command, args []string) error {
		if _, rest, err := root.Find(args); err != nil || len(rest) > 0 {
			return misuse("there is no command %q", strings.Join(args, " "))
		}
		return nil
	}
}
