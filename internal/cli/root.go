// Package cli is the command line: flags and output. Results go to
// standard output and all else to standard error. It decides nothing about a parent.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Streams is where a command reads and writes.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is what every command is given.
type app struct {
	Streams
	actions action.Registry
	// commandCalls finds the calls of a command in a text. It is set only in the kubectl plug-in.
	commandCalls *regexp.Regexp
}

// Main runs the process's own command line, and returns its exit code.
func Main(actions action.Registry) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	silenceLibraries()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	a := &app{Streams: Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, actions: actions}
	root := a.root()
	args, isPlugin := invocation(os.Args)
	if isPlugin {
		a.becomePlugin(root)
	}
	return a.execute(ctx, root, args)
}

// Execute runs a command line, and returns its exit code. When ctx ends, the command winds down.
func Execute(ctx context.Context, args []string, streams Streams, actions action.Registry) int {
	a := &app{Streams: streams, actions: actions}
	return a.execute(ctx, a.root(), args)
}

func (a *app) execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SetArgs(append([]string{}, args...))
	// What fails before a command's own work begins is a wrong call.
	began := false
	markStart(root, &began)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, isExit := errors.AsType[*exitError](err)
	_, isSetting := errors.AsType[rule.SettingError](err)
	switch {
	case isExit:
	case !began || isSetting:
		exit = &exitError{code: exitMisuse, err: err, hint: true}
	default:
		exit = &exitError{code: exitFailure, err: err}
	}
	if problems, ok := exit.err.(source.Problems); ok { //nolint:errorlint // Only bare problems start with their own places.
		a.notef("%v", problems)
	} else if exit.err != nil {
		a.notef("error: %v", exit.err)
	}
	if exit.hint {
		_, _ = fmt.Fprintf(a.Err, "See '%s --help'.\n", command.CommandPath())
	}
	return exit.code
}

func markStart(command *cobra.Command, began *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(c *cobra.Command, args []string) error {
			*began = true
			return run(c, args)
		}
	}
	for _, sub := range command.Commands() {
		markStart(sub, began)
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kindred",
		Short: "A Kubernetes operator that is written as a YAML file",
		Long: `kindred is a Kubernetes operator that is written as a YAML file, called a rule. A rule watches the objects of one
kind, its parents. For each parent it creates other objects, its children, and keeps them as the rule says.`,
		Example: `  # Print the children that a rule creates for a parent, without a cluster
  kindred render --rules site.yaml -f my-site.yaml

  # Run the rule against the current context
  kindred run --rules site.yaml --crd crd.yaml`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.AddCommand(
		a.runCommand(),
		a.statusCommand(),
		a.releaseCommand(),

		a.watchCommand(),
		a.diffCommand(),
		a.treeCommand(),
		a.renderCommand(),
		a.validateCommand(),
		a.manifestsCommand(),
		a.testCommand(),

		a.initCommand(),
		a.importCommand(),
		a.crdCommand(),
		a.schemaCommand(),
		a.completionCommand(),
		a.versionCommand(),
	)
	addHelp(root)
	a.completeFlags(root)
	return root
}

// notef writes a line to standard error.
func (a *app) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(a.Err, source.PrintableLines(a.asTyped(fmt.Sprintf(format, args...))))
}
