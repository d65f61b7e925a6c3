package addon

import (
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/internal/webhook"
)

// grantOwn covers the election, the webhooks and finding the stored rules. The process installs no CRD of --crd, so it gets no right to.
func (p *planner) grantOwn() {
	p.grants.add([]string{p.Namespace}, core("configmaps"), "", "list")
	leases := kschema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
	for _, g := range election.Grants(election.DefaultName, p.Shards) {
		p.grants.addNamed([]string{p.Namespace}, leases, g.Names, g.Verbs)
	}
	for _, g := range webhook.Permissions(slices.Concat(p.Rules, p.Previous), p.Catalog, p.Namespace) {
		p.grants.addNamed([]string{g.Namespace}, kschema.GroupResource{Group: g.Group, Resource: g.Resource}, g.ResourceNames, g.Verbs)
	}
}

// grantState covers the rule's inventory, revisions and records. RBAC cannot narrow a create by name.
func (p *planner) grantState(r *rule.Rule) {
	own := []string{p.Namespace}
	p.grants.add(own, core("configmaps"), "", "create")
	p.grants.add(own, core("configmaps"), state.InventoryName(r.Name), "get", "update")
	// The add-on always stores revisions, so it never deletes those of a rule that it runs.
	p.grants.add(own, core("secrets"), "", "create")
	p.grants.add(own, core("secrets"), state.RolloutName(r.Name), "get", "update")
	for _, name := range r.Formerly {
		p.grants.add(own, core("configmaps"), state.InventoryName(name), "get")
		// Whether it has left records is known only in the cluster. This also covers taking over its revisions.
		p.grants.add(own, core("secrets"), "", "get", "list", "watch", "update", "delete")
	}
	if r.KeepsState() || len(r.Finalizer.Steps) > 0 {
		p.grants.add(own, core("secrets"), "", "get", "list", "watch", "create", "delete")
	}
	if r.KeepsState() {
		p.grants.add(own, core("secrets"), "", "update")
	}
}
