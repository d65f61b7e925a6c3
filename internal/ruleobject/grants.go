package ruleobject

// Grant is some verbs on every object of some resources.
type Grant struct {
	Group     string
	Resources []string
	Verbs     []string
}

// ClusterGrants returns what `run --cluster-rules` itself needs in the whole cluster, once the CRDs
// are installed. The patch of a Rule is for its finalizer. A namespace is read to tell it from an earlier one
// of its name. Webhooks need more.
func ClusterGrants() []Grant {
	group, rules, namespaced := RuleKind().Group, RuleKind().Resource, NamespacedRuleKind().Resource
	libraries := LibraryKind().Resource
	return []Grant{
		{"", []string{"namespaces"}, []string{"get"}},
		{group, []string{libraries, namespaced}, []string{"list", "watch"}},
		{group, []string{rules}, []string{"list", "patch", "watch"}},
		{group, []string{libraries + "/status", namespaced + "/status", rules + "/status"}, []string{"patch"}},
	}
}

// StateGrants returns what it needs in the state namespace, for the inventories,
// revisions and records of rules whose names are not known beforehand. An election needs more.
func StateGrants() []Grant {
	return []Grant{
		{"", []string{"configmaps"}, []string{"create", "get", "list", "update"}},
		{"", []string{"secrets"}, []string{"create", "delete", "get", "list", "update", "watch"}},
	}
}
