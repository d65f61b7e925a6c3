package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/workqueue"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

type renderFlags struct {
	rules             ruleFlags
	parents, observed []string
	now               string
	status, patched   bool
}

func (a *app) renderCommand() *cobra.Command {
	f := &renderFlags{}
	command := &cobra.Command{
		Use:   "render --rules PATH -f PATH",
		Short: "Print the children that a rule would create, without a cluster",
		Long: `Prints the children of the parents in -f as YAML that kubectl apply accepts. The output includes Secrets with their
values. If a child is itself the parent of one of the rules, its own children follow it.

No HTTP request is sent. Steps that are waiting, and objects that would be patched, are listed on standard error.
The exit code is 1 if a step fails.`,
		Example: `  kindred render --rules site.yaml -f my-site.yaml --crd crd.yaml

  # With objects from the cluster, and the status that the parent would get
  kubectl get deployments -o yaml | kindred render --rules site.yaml -f my-site.yaml --observed - --status`,
		Args: noArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.render(command.Context(), f) },
	}
	f.rules.bind(command)
	flags := command.Flags()
	flags.StringArrayVarP(&f.parents, "filename", "f", nil, "a `path` with parents; may be repeated")
	flags.StringArrayVar(&f.observed, "observed", nil, "a `path` with objects to treat as existing in the cluster; may be repeated")
	flags.BoolVar(&f.status, "status", false, "also print each parent with its new status")
	flags.BoolVar(&f.patched, "patched", false, "also print each object that a patch step changes, with the patch applied")
	flags.StringVarP(&f.rules.namespace, "namespace", "n", "default", "the `namespace` for objects that have none")
	flags.StringVar(&f.now, "now", "", "the `time` that expressions see as now, in RFC 3339 (default: the current time)")
	return command
}

func (a *app) render(ctx context.Context, f *renderFlags) error {
	now := time.Now()
	if len(f.parents) == 0 && len(f.rules.rules) > 0 {
		return misuse("-f is required: give a file or a folder of parents")
	}
	if err := checkNamespaces(f.rules.namespace); err != nil {
		return err
	}
	if f.now != "" {
		var err error
		if now, err = time.Parse(time.RFC3339, f.now); err != nil {
			return misuse("--now is a time such as 2030-01-02T15:04:05Z, not %q", f.now)
		}
	}
	given, err := a.load(&f.rules, f.parents, f.observed)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		// Nearly all that a pass allocates is garbage, and the process is soon over.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
	}
	parents, err := a.readObjects(f.parents)
	if err != nil {
		return err
	}
	observed, err := a.readObjects(f.observed)
	if err != nil {
		return err
	}
	store := simulate.NewStore(given.catalog, f.rules.namespace, objectsOf(observed))
	jobs, err := a.pair(store, given.rules, parents)
	if err != nil {
		return err
	}

	progress := startProgress(a.Err, "rendering")
	rendered := map[renderingID]bool{}
	for level := jobs; len(level) > 0; level = nextLevel(store, given.rules, level, rendered) {
		workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(level), func(i int) {
			level[i].run(ctx, store, a.actions, now, f)
			level[i].keepWatched(store, given.rules)
			progress.count(i, len(level))
		})
	}
	progress.stop()
	if ctx.Err() != nil {
		return errInterrupted
	}
	return a.printRenderings(withBelow(nil, jobs))
}

// pair returns a rendering for each parent and rule that watches its kind.
func (a *app) pair(store *simulate.Store, rules []*rule.Rule, parents []source.Document) ([]*rendering, error) {
	var jobs []*rendering
	var passedOver []string
	for _, parent := range parents {
		before := len(jobs)
		for _, r := range rules {
			if store.Watches(r, parent.Object) {
				jobs = append(jobs, &rendering{rule: r, parent: parent})
			}
		}
		if gvk := object.Object(parent.Object).GVK(); len(jobs) == before {
			if kind := gvk.Kind + " in " + gvk.GroupVersion().String(); !slices.Contains(passedOver, kind) {
				passedOver = append(passedOver, kind)
				a.notef("%s: skipped, as no rule watches %s; to let a step find it, give it with --observed", parent.Pos, kind)
			}
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("-f holds no parent: rule %s watches %s", rules[0].Title(), rules[0].Watch)
	}
	return jobs, nil
}

func (a *app) printRenderings(jobs []*rendering) error {
	out := bufio.NewWriter(a.Out)
	failed, separator := false, ""
	makers := map[object.ID]*rendering{}
	for _, job := range jobs {
		for _, document := range job.documents {
			if first := makers[document.id]; first != nil {
				job.failf("%s is already made for %s (rule %s)", document.id, first.id, first.rule.Title())
				continue
			}
			if document.id.Name != "" {
				makers[document.id] = job
			}
			// The writer keeps its first error for Flush.
			_, _ = out.WriteString(separator)
			_, _ = out.Write(document.text)
			separator = "---\n"
		}
		if len(job.notes) > 0 {
			_ = out.Flush()
		}
		for _, note := range job.notes {
			a.notef("%s", note)
		}
		failed = failed || job.failed
	}
	if err := out.Flush(); err != nil || !failed {
		return err
	}
	return &exitError{code: exitFailure}
}
