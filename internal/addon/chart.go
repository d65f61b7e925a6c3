package addon

import (
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/election"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/webhook"
)

// Chart holds the objects that the templates of the Helm chart lay their values over.
type Chart struct {
	// Shared are the ServiceAccount, its roles and the Service.
	Shared []object.Object
	// Shards has a Deployment and a PodDisruptionBudget for each shard.
	Shards []object.Object
}

// NewChart derives an installation that runs rule objects, and has no right over their parents
// or children. Of the input, it reads the image, the namespace, the sizes and the flags of `run`.
func NewChart(in Input) Chart {
	p := &planner{Input: in, grants: grants{}}
	p.grantRuleObjects()
	chart := Chart{Shared: []object.Object{p.own("v1", "ServiceAccount", name)}}
	chart.Shared = append(chart.Shared, p.ownRoles()...)
	// A rule with webhooks may be applied at any time, so the port is always there.
	chart.Shared = append(chart.Shared, p.authorRole(), p.service(true))
	for shard := range in.Shards {
		chart.Shards = append(chart.Shards, p.workload(shard, "--cluster-rules", true), p.disruptionBudget(shard))
	}
	return chart
}

func (p *planner) grantRuleObjects() {
	own := []string{p.Namespace}
	for namespace, needs := range map[string][]ruleobject.Grant{"": ruleobject.ClusterGrants(), p.Namespace: ruleobject.StateGrants()} {
		for _, g := range needs {
			for _, resource := range g.Resources {
				p.grants.add([]string{namespace}, kschema.GroupResource{Group: g.Group, Resource: resource}, "", g.Verbs...)
			}
		}
	}
	// The Leases are not named, so that a change of the shards does not take the old pods' Leases away.
	for _, g := range election.Grants(election.DefaultName, 1) {
		p.grants.add(own, kschema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}, "", g.Verbs...)
	}
	// Any rule may have admission. One with conversions brings the right to its own CRD.
	admitting := &rule.Rule{Admission: &rule.Admission{Defaults: &expr.Template{}, Render: true}}
	for _, g := range webhook.Permissions([]*rule.Rule{admitting}, nil, p.Namespace) {
		p.grants.addNamed([]string{g.Namespace}, kschema.GroupResource{Group: g.Group, Resource: g.Resource}, g.ResourceNames, g.Verbs)
	}
}

// authorRole lets a namespace's admin make NamespacedRules. Their status is kindred's alone.
func (p *planner) authorRole() object.Object {
	kind := ruleobject.NamespacedRuleKind()
	o := p.own(rbacGroup+"/v1", "ClusterRole", name+":"+p.Namespace+":admin")
	delete(o.Map("metadata"), "namespace")
	o.Set("true", "metadata", "labels", rbacGroup+"/aggregate-to-admin")
	o["rules"] = []any{fields{
		"apiGroups": []any{kind.Group}, "resources": []any{kind.Resource},
		"verbs": []any{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
	}}
	return o
}
