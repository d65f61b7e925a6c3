package cli

import (
	"context"
	"fmt"
	"io"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/installed"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// loadIfGiven is load for a command that takes the cluster's rules when it is given none. It then returns only CRDs.
func (a *app) loadIfGiven(f *ruleFlags, others ...[]string) (*loaded, error) {
	if len(f.rules) > 0 {
		return a.load(f, others...)
	}
	if len(f.settings) > 0 || f.allowExec {
		return nil, misuse("--set and --allow-exec need --rules: rules that are read from the cluster keep their own parameters, and cannot run exec steps on this machine")
	}
	if err := checkStdin(append(others, f.crds)); err != nil {
		return nil, err
	}
	crds, err := a.readCRDs(f.crds)
	if err != nil {
		return nil, err
	}
	catalog, err := schema.NewCatalog(crds)
	return &loaded{crds: crds, catalog: catalog}, err
}

// takeInstalled gives a command that has no --rules those of the cluster.
func (a *app) takeInstalled(ctx context.Context, f *ruleFlags, given *loaded, finder installed.Finder) (err error) {
	if len(f.rules) == 0 {
		given.rules, err = finder.Rules(ctx, a.actions.Syntax())
	}
	return err
}

// finder returns a Finder that writes its warnings to out.
func (a *app) finder(env *controller.Env, contextNamespace string, out io.Writer) installed.Finder {
	return installed.Finder{
		Cluster: env.Cluster, State: env.State, Namespaces: env.Namespaces, OwnNamespace: contextNamespace,
		Warn: func(format string, args ...any) {
			_, _ = fmt.Fprintln(out, "warning:", source.PrintableLines(a.asTyped(fmt.Sprintf(format, args...))))
		},
	}
}
