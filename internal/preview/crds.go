package preview

import (
	"context"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/simulate"
)

const (
	localNoCRD  = "its CRD does not exist yet"
	localOldCRD = "its CRD has yet to be changed"
)

// PlanCRDs returns what installing the CRDs would change. Later plans take them as installed.
func (p *Planner) PlanCRDs(ctx context.Context, crds []object.Object, log *slog.Logger) (changes []Change, err error) {
	seen := map[string]bool{}
	for _, crd := range crds {
		if seen[crd.Name()] {
			continue
		}
		seen[crd.Name()] = true
		kind := kschema.GroupKind{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
		stored, err := p.env.Cluster.Get(ctx, cluster.CRDs(), crd.ID().Key)
		if apierrors.IsForbidden(err) {
			var served bool
			if _, served, err = p.env.Cluster.Discovery.Preferred(ctx, kind); served {
				log.Warn("no permission to read the installed CRD; assuming that it matches the one given", "crd", crd.Name())
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		installed, local, err := dryRun("", func() (object.Object, error) { return p.dry.InstallCRD(ctx, crd, log) })
		if local != "" {
			installed, err = reapply(simulate.Resource{Kind: cluster.CRDs()}, stored, authored(crd), cluster.Manager)
		}
		if err != nil {
			return nil, err
		}
		c := Change{Verb: Update, APIVersion: cluster.CRDs().APIVersion(), ID: crd.ID(), Before: tidyCRD(stored), After: tidyCRD(installed), Local: local}
		switch {
		case stored == nil:
			c.Verb = Create
			p.unsettled[kind] = localNoCRD
		case object.Equal(stored["spec"], installed["spec"]):
			continue
		default:
			p.unsettled[kind] = localOldCRD
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func tidyCRD(crd object.Object) object.Object {
	crd = tidy(crd)
	delete(crd.Map("metadata", "annotations"), object.Domain+"/crd-hash")
	object.RemoveOwnershipLabels(crd)
	return crd
}
