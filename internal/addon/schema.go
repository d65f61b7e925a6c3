package addon

import (
	"yamtam.io/kindred/internal/cluster"
)

// grantSchema covers the CRD that a rule's schema makes. That CRD is not printed: kubectl would apply a change
// that drops what parents have stored, and kindred looks at them first.
func (n ruleNeeds) grantSchema() {
	if n.rule.Schema == nil {
		return
	}
	parents := resourceOf(n.parent, "")
	if len(n.confined) > 0 {
		n.notef("Roles cannot let rule %s install the CRD %s, so a cluster admin must, now and after each change of its schema: "+
			"check it with `kindred diff`, and apply what `kindred crd` prints", n.rule.Title(), parents)
		return
	}
	n.notef("the CRD %s is not printed: kindred installs it when it loads rule %s, and refuses a change that would lose parents' data", parents, n.rule.Title())
	// The watch is for a CRD that has yet to be handed over.
	n.grants.add(allNamespaces(), resourceOf(cluster.CRDs(), ""), parents.String(), "create", "list", "patch", "watch")
	// A change is checked against every parent, whatever the rule selects.
	n.grants.add(allNamespaces(), parents, "", "list")
}
