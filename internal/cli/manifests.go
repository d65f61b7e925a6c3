package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"yamtam.io/kindred/internal/addon"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/object"
)

// minMemory is the least in which the program itself and a few caches fit.
const minMemory = 64 << 20

type manifestsFlags struct {
	rules ruleFlags

	image, namespace, memory string
	namespaced, suspend      bool
	watched                  []string
	replicas, shards         int

	strict bool
	// maxDeletions counts only if hasLimit is set.
	maxDeletions int
	hasLimit     bool

	objects        bool
	stateNamespace string
	previous       []string
	// isGiven reports whether a flag is on the command line.
	isGiven func(flag string) bool
}

func (a *app) manifestsCommand() *cobra.Command {
	f := &manifestsFlags{}
	command := &cobra.Command{
		Use:   "manifests --rules PATH [--crd PATH]",
		Short: "Print the manifests that install kindred with your rules",
		Long: `Prints everything that is needed to run the rules in a cluster: a Namespace, the CRDs, a Deployment, and only the
RBAC that the rules need. This installation is called the add-on. The command itself needs no cluster.

If you have installed kindred with its Helm chart, add --objects. It then prints only the rules, as Rule objects,
each with its own ServiceAccount and roles.`,
		Example: `  # Install, or upgrade
  kindred manifests --rules site.yaml --crd crd.yaml --image registry.example.com/kindred:v1 | kubectl apply -f -

  # Without cluster-wide permissions, for the parents in two namespaces
  kindred manifests --rules site.yaml --crd crd.yaml --namespaced --watch-namespace team-a,team-b

  # As a Rule object, with the permissions to clean up after the earlier version too
  kindred manifests --objects --rules site.yaml --crd crd.yaml --previous old/site.yaml | kubectl apply -f -

  # As a NamespacedRule, which the admin of team-a can apply
  kindred manifests --objects --namespaced -n team-a --rules site.yaml | kubectl apply -f -`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			f.hasLimit = command.Flags().Changed("max-deletions")
			f.isGiven = command.Flags().Changed
			return a.manifests(f)
		},
	}
	f.rules.bind(command)
	flags := command.Flags()
	flags.StringVar(&f.image, "image", "", "the `image` to run (default: kindred, tagged with this version)")
	flags.StringVarP(&f.namespace, "namespace", "n", addon.DefaultNamespace, "the `namespace` to install kindred in; with --objects --namespaced, the namespace for the NamespacedRules")
	flags.BoolVar(&f.namespaced, "namespaced", false, "grant only Roles, and watch only --namespace or --watch-namespace; with --objects, print NamespacedRules")
	flags.BoolVar(&f.objects, "objects", false, "print only Rule objects with their ServiceAccounts and roles, for a kindred that is already installed")
	flags.StringVar(&f.stateNamespace, "state-namespace", "", "with --objects, the `namespace` that kindred runs in (default: --namespace, or "+addon.DefaultNamespace+" if that is the NamespacedRules' namespace)")
	flags.StringArrayVar(&f.previous, "previous", nil, "a `path` with an earlier version of the rules: keep the permissions needed to clean up after it; may be repeated")
	flags.StringSliceVar(&f.watched, "watch-namespace", nil, "with --namespaced, the `namespaces` of the parents (default: --namespace)")
	flags.BoolVar(&f.suspend, "suspend", false, "suspend every rule, for example while you restore a backup")
	flags.BoolVar(&f.strict, "strict", false, "refuse a rule in which kindred validate finds an error, both now and in the add-on")
	flags.IntVar(&f.maxDeletions, "max-deletions", 0, "the default for rollout.maxDeletions: how much a change of a rule may remove without approval (default: no limit)")
	flags.IntVar(&f.replicas, "replicas", 2, "the number of pods for each shard: one works, and the others stand by")
	flags.IntVar(&f.shards, "shards", 1, "the number of Deployments to split the parents among")
	flags.StringVar(&f.memory, "memory", "256Mi", "each pod's memory request and limit, as a `quantity`; GOMEMLIMIT is set a little lower")
	return command
}

func (f *manifestsFlags) input() (addon.Input, error) {
	in := addon.Input{
		Settings: f.rules.settings, AllowExec: f.rules.allowExec, Suspend: f.suspend, Strict: f.strict,
		Image: f.image, Namespace: f.namespace, Replicas: f.replicas, Shards: f.shards,
		Confined: slices.Compact(slices.Sorted(slices.Values(f.watched))),
	}
	if f.hasLimit {
		in.MaxDeletions = &f.maxDeletions
	}
	if err := checkNamespaces(append(slices.Clone(f.watched), f.namespace)...); err != nil {
		return in, err
	}
	var err error
	switch in.Memory, err = resource.ParseQuantity(f.memory); {
	case err != nil || in.Memory.Value() < minMemory:
		return in, misuse("--memory must be a quantity of at least %dMi, such as 1Gi", minMemory>>20)
	case f.maxDeletions < 0:
		return in, misuse("--max-deletions cannot be negative")
	case f.replicas < 1 || f.replicas > 100:
		return in, misuse("--replicas must be from 1 to 100")
	case f.shards < 1 || f.shards > object.Buckets:
		return in, misuse("--shards must be from 1 to %d", object.Buckets)
	case strings.ContainsAny(f.image, " \t\r\n"):
		return in, misuse("%q is not an image's name", f.image)
	case len(f.watched) > 0 && !f.namespaced:
		return in, misuse("--watch-namespace needs --namespaced")
	case f.isGiven("state-namespace") && !f.objects:
		return in, misuse("--state-namespace needs --objects; an add-on keeps its state in --namespace")
	case f.objects:
		return in, f.placeObjects(&in)
	case len(f.watched) == 0 && f.namespaced:
		in.Confined = []string{f.namespace}
	}
	if in.Image == "" {
		in.Image = "kindred:" + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(buildVersion(), "-")
	}
	return in, nil
}

func (a *app) manifests(f *manifestsFlags) error {
	in, err := f.input()
	if err != nil {
		return err
	}
	// An object's exec step is refused later, with a better reason than a missing flag.
	f.rules.allowExec = f.rules.allowExec || f.objects
	given, err := a.load(&f.rules, f.previous)
	if err == nil && f.strict {
		err = validationErrors(given.rules, given.catalog)
	}
	if err != nil {
		return err
	}
	in.Rules, in.Files, in.CRDs, in.Catalog = given.rules, given.files, given.crds, given.catalog
	if in.Previous, in.Catalog, err = a.loadPrevious(f, given); err != nil {
		return err
	}
	var installation *addon.Addon
	if f.objects {
		installation, err = addon.NewObjects(in, addon.ObjectOptions{Actions: a.actions.Syntax(), Namespaced: f.namespaced})
	} else {
		installation, err = addon.New(in)
	}
	if err != nil {
		return err
	}
	text, err := installation.YAML()
	if err != nil {
		return err
	}
	for _, note := range installation.Notes {
		a.notef("note: %s", note)
	}
	// Only a warning, as in `run`: the cluster's built-in kinds may be newer than the schemas here.
	for _, finding := range lint.CheckAll(given.rules, given.catalog) {
		if finding.Severity == lint.Error {
			a.notef("warning: %s: %s; run kindred validate for details", finding.Pos, finding.Message)
		}
	}
	if len(installation.ForClusterAdmin) > 0 {
		rest, err := addon.Marshal(installation.ForClusterAdmin)
		if err != nil {
			return err
		}
		a.notef("note: a namespace admin may not apply the following, so ask a cluster admin to run:\nkubectl apply -f - <<'EOF'\n%sEOF", rest)
	}
	_, err = a.Out.Write(text)
	return err
}

// placeObjects says where kindred runs and where NamespacedRules go. With neither --namespace
// nor --watch-namespace, each stays in the namespace that its file names.
func (f *manifestsFlags) placeObjects(in *addon.Input) error {
	for _, flag := range [...]string{"image", "replicas", "shards", "memory", "suspend", "max-deletions", "allow-exec"} {
		if f.isGiven(flag) {
			return misuse("--%s is for an add-on, and cannot be used with --objects", flag)
		}
	}
	switch {
	case f.namespaced && len(f.watched) == 0 && f.isGiven("namespace"):
		in.Confined = []string{f.namespace}
		in.Namespace = addon.DefaultNamespace
	case f.isGiven("namespace") && f.isGiven("state-namespace") && f.namespace != f.stateNamespace:
		return misuse("--namespace and --state-namespace both say where kindred runs: give one")
	}
	in.Namespace = cmp.Or(f.stateNamespace, in.Namespace)
	return checkNamespaces(in.Namespace)
}
