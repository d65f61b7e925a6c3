package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

type initFlags struct{ crd, sample, kind, dir, group string }

func (a *app) initCommand() *cobra.Command {
	f := &initFlags{}
	command := &cobra.Command{
		Use:   "init NAME | --crd PATH",
		Short: "Start a new operator: a rule, a sample and a test",
		Long: `Writes rule.yaml, sample.yaml and test.yaml. They pass kindred validate and kindred test as they are.

With a NAME, the rule defines a new kind of that name, so you need no CRD. With --crd, the rule watches the kind
that the CRD defines. If one of the files already exists, nothing is written.`,
		Example: `  # An operator for the new kind WebSite
  kindred init web-site --group web.example.com

  # For a CRD that you have
  kindred init --crd crd.yaml

  # From a cluster's CRD, into a new folder
  kubectl get crd sites.web.example.com -o yaml | kindred init --crd - --dir site`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 1 && f.crd == "" {
				return misuse("%s takes one name, and got %d", command.CommandPath(), len(args))
			}
			if f.crd != "" || (len(args) == 1 && strings.ContainsAny(args[0], "./")) {
				return noArgs(command, args)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.initOperator(f, args[0])
			}
			if command.Flags().Changed("group") && f.crd != "" {
				return misuse("--group cannot be used with --crd, as the CRD already has a group")
			}
			return a.init(f)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.crd, "crd", "", "a `path` with the CustomResourceDefinition")
	flags.StringVar(&f.group, "group", scaffold.DefaultGroup, "the API `group` of the new kind, if you give a NAME")
	flags.StringVar(&f.kind, "kind", "", "the `kind` to watch, if --crd holds several CRDs")
	flags.StringVarP(&f.sample, "filename", "f", "", "a `path` with a sample parent (default: one is generated from the CRD)")
	flags.StringVar(&f.dir, "dir", ".", "the `folder` to write to")
	return command
}

func (a *app) initOperator(f *initFlags, name string) error {
	if f.kind != "" || f.sample != "" {
		return misuse("--kind and -f need --crd: with a NAME, kindred init writes a new kind and its sample")
	}
	files, err := scaffold.Operator(name, f.group)
	if err == nil {
		// The compiler knows which groups are reserved.
		_, err = rule.Load(files[:1], rule.Options{Actions: a.actions.Syntax()})
	}
	if err != nil {
		return misuse("%v", err)
	}
	if err := a.writeFiles(f.dir, files); err != nil {
		return err
	}
	a.notef("Next: edit the rule, then\n  kindred test %s\n  kindred run --rules %s\n  kubectl apply -f %s", f.dir, filepath.Join(f.dir, scaffold.RuleFile), filepath.Join(f.dir, scaffold.SampleFile))
	return nil
}

func (a *app) init(f *initFlags) error {
	if f.crd == "" {
		return misuse("a name or --crd is required: name a new kind, as in `kindred init web-site`, or give the CRD of the kind to write a rule for")
	}
	if err := checkStdin([][]string{{f.crd}, {f.sample}}); err != nil {
		return err
	}
	crds, err := a.readCRDs([]string{f.crd})
	if err != nil {
		return err
	}
	var request scaffold.Request
	if request.CRD, err = chooseCRD(crds, f.kind); err != nil {
		return err
	}
	if f.sample != "" {
		samples, err := a.readObjects([]string{f.sample})
		if err != nil {
			return err
		}
		if len(samples) != 1 {
			return fmt.Errorf("-f must hold one parent, and %s holds %d objects", f.sample, len(samples))
		}
		request.Sample = samples[0].Object
	}
	crdFile := request.CRD.Pos.File
	var copies []source.File
	if info, statErr := os.Stat(crdFile); crdFile == source.Stdin || statErr != nil || !info.Mode().IsRegular() {
		// The test could not read a pipe again.
		copies = []source.File{{Name: "crd.yaml"}}
		crdFile = filepath.Join(f.dir, copies[0].Name)
		if copies[0].Data, err = source.Marshal(request.CRD.Object); err != nil {
			return err
		}
	}
	if request.CRDPath, err = pathFrom(f.dir, crdFile); err != nil {
		return err
	}
	files, err := scaffold.Files(request)
	if err != nil {
		return err
	}
	if sameFile(f.sample, filepath.Join(f.dir, scaffold.SampleFile)) {
		files = slices.DeleteFunc(files, func(file source.File) bool { return file.Name == scaffold.SampleFile })
	}
	if err := a.writeFiles(f.dir, append(copies, files...)); err != nil {
		return err
	}
	a.notef("Next: edit the rule, then\n  kindred validate --rules %s --crd %s\n  kindred test %s", filepath.Join(f.dir, scaffold.RuleFile), crdFile, f.dir)
	return nil
}

func chooseCRD(crds []source.Document, kind string) (source.Document, error) {
	var kinds []string
	for _, crd := range crds {
		name := object.Object(crd.Object).Text("spec", "names", "kind")
		kinds = append(kinds, name)
		if (kind == "" && len(crds) == 1) || (kind != "" && strings.EqualFold(kind, name)) {
			return crd, nil
		}
	}
	return source.Document{}, misuse("--crd defines %s: choose one with --kind", strings.Join(kinds, ", "))
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// pathFrom returns the way from a folder to a file.
func pathFrom(dir, file string) (string, error) {
	dir, errDir := filepath.Abs(dir)
	file, errFile := filepath.Abs(file)
	path, err := filepath.Rel(dir, file)
	return filepath.ToSlash(path), errors.Join(errDir, errFile, err)
}
