package cli

import (
	"context"
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// validationErrors returns what `validate` calls errors, as the problems of rules that do not load.
func validationErrors(rules []*rule.Rule, catalog *schema.Catalog) error {
	return lint.CheckAll(rules, catalog).Err()
}

// validateObject is validateLive for a rule object. The CRD of its schema may not be installed yet.
func validateObject(ctx context.Context, discovery *cluster.Discovery, r *rule.Rule) error {
	catalog, err := crd.CatalogOf(r)
	if err != nil {
		return err
	}
	l := &loaded{rules: []*rule.Rule{r}, catalog: catalog}
	return l.validateLive(ctx, discovery)
}

// validateLive is validationErrors with the schemas that a cluster serves, where no CRD was given.
func (l *loaded) validateLive(ctx context.Context, discovery *cluster.Discovery) error {
	catalog := l.catalog
	var seen []kschema.GroupVersionKind
	for _, kind := range kindsOf(l.rules) {
		if slices.Contains(seen, kind) {
			continue
		}
		seen = append(seen, kind)
		// A kind that cannot be discovered goes unchecked, like one that is not installed yet.
		if served, err := discovery.Catalog(ctx, []kschema.GroupVersionKind{kind}); err == nil {
			catalog = catalog.Over(served)
		}
	}
	return validationErrors(l.rules, catalog)
}
