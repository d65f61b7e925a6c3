package addon

import (
	"maps"
	"slices"

	"yamtam.io/kindred/internal/rule"
)

// grantCredentials covers every endpoint, as an undo may still go to one that no step calls.
func (n ruleNeeds) grantCredentials() {
	for _, name := range slices.Sorted(maps.Keys(n.rule.Endpoints)) {
		endpoint := n.rule.Endpoints[name]
		a := endpoint.Auth
		if a == nil || a.Name == nil || endpoint.URL == "" || (a.SecretName == "" && a.Name.Reads()[rule.VarSelf] == nil) {
			continue
		}
		namespaces := n.parentNamespaces
		if a.SecretNamespace != "" {
			namespaces = []string{a.SecretNamespace}
		}
		if n.isNamespacedRule && a.SecretNamespace != "" && !slices.Contains(n.confined, a.SecretNamespace) {
			n.allowsClusterWide(a.Name.Pos(), "endpoint `"+name+"` reads a Secret outside its parent's namespace")
			continue
		}
		n.grants.add(namespaces, core("secrets"), a.SecretName, "get")
		if n.parent.Namespaced && !n.isNamespacedRule && slices.ContainsFunc(n.rule.AllSteps(), func(s *rule.Step) bool { return s.Needs.Undoes }) {
			// To let a parent go once its namespace is being deleted, and the Secret has gone.
			n.grantParentNamespaces()
		}
	}
}
