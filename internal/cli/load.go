package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// ruleFlags says which rules a command evaluates.
type ruleFlags struct {
	rules, crds, settings []string
	allowExec             bool
	// namespace is that of a NamespacedRule that names none.
	namespace          string
	allowOnlyLibraries bool
}

func (f *ruleFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.rules, "rules", nil, "a `path` with rules: a file, a folder, or - for standard input; may be repeated")
	flags.StringArrayVar(&f.crds, "crd", nil, "a `path` with CustomResourceDefinitions; may be repeated")
	flags.StringArrayVar(&f.settings, "set", nil, "override a rule's parameter, as `RULE.NAME=VALUE`; may be repeated")
	flags.BoolVar(&f.allowExec, "allow-exec", false, "allow exec steps, which run programs on this machine")
}

// loaded is the rules and CRDs that a command was given.
type loaded struct {
	rules []*rule.Rule
	// files holds the rules as they were read.
	files   []source.File
	crds    []source.Document
	catalog *schema.Catalog
}

// load reads and compiles. The command's other paths are given so that standard input is read only once.
// With an error it may also return what did load, which is fit only to be checked further.
func (a *app) load(f *ruleFlags, others ...[]string) (*loaded, error) {
	if len(f.rules) == 0 {
		return nil, misuse("--rules is required: give a file or a folder of rules")
	}
	if err := checkStdin(append(others, f.rules, f.crds)); err != nil {
		return nil, err
	}
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	options := rule.Options{Actions: a.actions.Syntax(), AllowExec: f.allowExec, Namespace: f.namespace, AllowOnlyLibraries: f.allowOnlyLibraries, Settings: settings}
	files, err := source.Read(f.rules, a.In, source.RulesLimit)
	if err != nil {
		return nil, err
	}
	set, loadErr := rule.Load(files, options)
	if set == nil {
		return nil, loadErr
	}
	crds, err := a.readCRDs(f.crds)
	l := &loaded{rules: set.Rules, files: files}
	if err == nil {
		l.crds, err = crd.With(slices.Concat(set.CRDs, crds), set.Rules)
	}
	if err == nil {
		l.catalog, err = schema.NewCatalog(l.crds)
	}
	if loadErr != nil {
		return l, loadErr
	}
	return l, err
}

// readCRDs passes over other objects, as a CRD often shares its folder with samples.
func (a *app) readCRDs(paths []string) (crds []source.Document, err error) {
	for _, path := range paths {
		documents, err := a.readObjects([]string{path})
		if err != nil {
			return nil, err
		}
		documents = slices.DeleteFunc(documents, func(d source.Document) bool { return !schema.IsCRD(d.Object) })
		if len(documents) == 0 {
			return nil, fmt.Errorf("--crd %s holds no CustomResourceDefinition", path)
		}
		crds = append(crds, documents...)
	}
	return crds, nil
}

func (a *app) readObjects(paths []string) ([]source.Document, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	files, err := source.Read(paths, a.In, source.ObjectsLimit)
	if err != nil {
		return nil, err
	}
	return source.Objects(files)
}

func objectsOf(documents []source.Document) []object.Object {
	objects := make([]object.Object, len(documents))
	for i, document := range documents {
		objects[i] = document.Object
	}
	return objects
}

// writtenCRDs returns the CRDs that are installed as they are given. That of a rule's schema is checked against the parents first.
func (l *loaded) writtenCRDs() []object.Object { return objectsOf(crd.Given(l.crds, l.rules)) }

// planCRDs returns what run would change of the CRDs.
func (l *loaded) planCRDs(ctx context.Context, planner *preview.Planner, log *slog.Logger) ([]preview.Change, error) {
	written, err := planner.PlanCRDs(ctx, l.writtenCRDs(), log)
	if err != nil {
		return nil, err
	}
	made, err := planner.PlanSchemas(ctx, l.rules, log)
	return slices.Concat(written, made), err
}
