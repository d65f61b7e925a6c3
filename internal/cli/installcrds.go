package cli

import (
	"context"
	"log/slog"
	"slices"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/preview"
)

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
