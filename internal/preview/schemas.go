package preview

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/crdinstall"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// PlanSchemas is PlanCRDs for those that rules' schemas make. It shows each as it
// would be once no earlier revision runs, and fails if run would refuse one.
func (p *Planner) PlanSchemas(ctx context.Context, rules []*rule.Rule, log *slog.Logger) (changes []Change, refusals error) {
	for _, r := range rules {
		wanted, err := crd.For(r)
		if wanted == nil {
			refusals = errors.Join(refusals, err)
			continue
		}
		plan, err := crdinstall.Installer{Rule: r, CRD: wanted, Cluster: p.dry, State: p.env.State}.Plan(ctx)
		kind := crd.KindOf(wanted, nil).GroupKind()
		c := Change{Verb: Update, APIVersion: cluster.CRDs().APIVersion(), ID: wanted.ID(), Before: tidyCRD(plan.Live), After: tidyCRD(plan.Final)}
		switch {
		case err != nil:
			refusals = errors.Join(refusals, fmt.Errorf("run would not load this rule: %w", err))
		case plan.Note != "":
			log.Warn(plan.Note, "rule", r.Name, "crd", wanted.Name())
		case plan.Live == nil:
			c.Verb = Create
			p.unsettled[kind] = localNoCRD
			changes = append(changes, c)
		case !object.Equal(plan.Live["spec"], plan.Final["spec"]):
			p.unsettled[kind] = localOldCRD
			changes = append(changes, c)
		}
	}
	return changes, refusals
}
