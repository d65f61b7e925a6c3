package cli

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// kindsOf returns the kinds that rules name. A parent that is named by its resource has no Kind.
func kindsOf(rules []*rule.Rule) (kinds []kschema.GroupVersionKind) {
	for _, r := range rules {
		kinds = append(append(kinds, r.Watch.GroupVersion.WithKind(r.Watch.Kind)), convertedVersions(r)...)
		for _, step := range r.AllSteps() {
			for _, use := range slices.Concat(step.Needs.Children, step.Needs.Lookups) {
				kinds = append(kinds, use.GroupVersionKind)
			}
		}
	}
	return kinds
}

func convertedVersions(r *rule.Rule) (kinds []kschema.GroupVersionKind) {
	for _, conversion := range r.Conversions {
		for _, version := range []string{conversion.From, conversion.To} {
			kinds = append(kinds, kschema.GroupVersionKind{Group: r.Watch.GroupVersion.Group, Version: version})
		}
	}
	return kinds
}

// servedCatalog returns what a cluster serves in the custom groups and versions of kinds.
func servedCatalog(ctx context.Context, discovery *kube.Discovery, kinds []kschema.GroupVersionKind) (*schema.Catalog, error) {
	served := map[object.Kind]*schema.Schema{}
	for _, gvk := range kinds {
		if schema.IsBuiltinGroup(gvk.Group) {
			continue
		}
		api, err := discovery.API(ctx, gvk.GroupVersion(), time.Minute, true)
		if err != nil {
			return schema.Served(served), err
		}
		for _, kind := range api.Kinds {
			served[kind] = api.Schemas[kind.Kind]
		}
		// Another version that has the kind is the likely fix.
		if _, found := api.Find(gvk.Kind, ""); !found && gvk.Kind != "" {
			if other, ok, _ := discovery.Preferred(ctx, gvk.GroupKind()); ok && served[other] == nil {
				served[other] = nil
			}
		}
	}
	return schema.Served(served), nil
}

// logFindings returns a hook that logs what `validate --live` would say of a running rule.
// When the rule's schemas change, it logs only what is new.
func logFindings(ctx context.Context, log *slog.Logger, discovery *kube.Discovery) func(*live.Binding) {
	var mu sync.Mutex
	told := map[string]lint.Findings{}
	return func(b *live.Binding) {
		// A version that cannot be discovered is then reported as not served.
		versions, _ := servedCatalog(ctx, discovery, convertedVersions(b.Rule))
		findings := lint.Check(b.Rule, b.Catalog().Over(versions))
		mu.Lock()
		defer mu.Unlock()
		for _, f := range findings {
			level := slog.LevelWarn
			if f.Severity == lint.Note {
				level = slog.LevelDebug
			}
			if !slices.Contains(told[b.Rule.Name], f) {
				log.Log(ctx, level, f.Message, "rule", f.Rule, "at", f.Pos.String(), "finding", string(f.Severity), "suggestion", f.Suggestion)
			}
		}
		told[b.Rule.Name] = findings
	}
}
