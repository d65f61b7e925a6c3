package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// convert returns o at another version, by way of the watched one.
func convert(ctx context.Context, r *rule.Rule, catalog *schema.Catalog, o object.Object, to kschema.GroupVersion) (object.Object, error) {
	watched, from := r.Watch.GroupVersion, o.GVK().GroupVersion()
	if from.Group != watched.Group || to.Group != watched.Group || from.Version == "" || to.Version == "" {
		return nil, fmt.Errorf("rule %s converts between versions of %s, not from %q to %q", r.Name, watched.Group, from, to)
	}
	if from == to {
		return o, nil
	}
	budget := expr.NewBudget(ctx, expr.Limits{})
	for _, next := range []kschema.GroupVersion{watched, to} {
		if o.GVK().GroupVersion() == next {
			continue
		}
		converted, err := convertOnce(budget, r, catalog, o, next)
		if err != nil {
			return nil, fmt.Errorf("rule %s cannot convert %s from %s to %s: %s", r.Name, o.ID(), o.GVK().Version, next.Version, shorten(err.Error()))
		}
		o = converted
	}
	return o, nil
}

// convertOnce removes before it sets, so that a field can keep its name and change its shape.
func convertOnce(budget *expr.Budget, r *rule.Rule, catalog *schema.Catalog, o object.Object, to kschema.GroupVersion) (object.Object, error) {
	conversion, _ := conversionOf(r, o.GVK().Version, to.Version)
	self := o.Clone()
	catalog.Schema(o.GVK()).Doubles(self)
	vars := budget.Over(expr.Bindings{rule.VarSelf: expr.Data(map[string]any(self), rule.VarSelf), rule.VarParams: expr.Data(r.Params, rule.VarParams)})
	value, err := fields(conversion.Set, nil, func(t *expr.Template) (any, error) {
		value, _, err := t.PartialJSON(vars)
		// Server-side apply has fragments of objects converted, which may lack even the required fields.
		if _, isMissing := errors.AsType[*expr.MissingError](err); isMissing {
			return nil, nil
		}
		return value, err
	})
	if err != nil {
		return nil, err
	}
	set, isMap := value.(map[string]any)
	if value != nil && !isMap {
		return nil, fmt.Errorf("%s: `set` must give a map", conversion.Set.Pos())
	}
	for _, path := range conversion.Remove {
		o = path.With(o, nil)
	}
	o = object.Patched(o, set)
	o["apiVersion"] = to.String()
	return o, nil
}

// conversionOf returns one that carries everything over if the rule lists none.
func conversionOf(r *rule.Rule, from, to string) (conversion rule.Conversion, listed bool) {
	i := slices.IndexFunc(r.Conversions, func(c rule.Conversion) bool { return c.From == from && c.To == to })
	if i < 0 {
		return rule.Conversion{}, false
	}
	return r.Conversions[i], true
}
