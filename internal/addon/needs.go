package addon

import (
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/webhook"
)

// ruleNeeds derives one rule's grants. Each follows a request that package controller makes, or a check of the server's admission.
type ruleNeeds struct {
	*planner
	rule   *rule.Rule
	parent object.Kind
	// grants are those of the account that the rule acts as.
	grants grants
	// confined, if not empty, lists the only namespaces that the rule may reach.
	confined []string
	// isNamespacedRule is also set for a file that a NamespacedRule was made of.
	isNamespacedRule bool
	// scope holds the namespaces that the process covers, and parentNamespaces those of this rule's parents.
	scope, parentNamespaces []string
}

// grantHistory adds to gs what every revision of a rule does to parents, children and other objects.
func (p *planner) grantHistory(h history, gs grants, confined []string) {
	for _, r := range h.revisions {
		ruleNeeds{planner: p, rule: r, grants: gs, confined: confined, isNamespacedRule: h.Namespace != ""}.grant()
	}
}

func (n ruleNeeds) grant() {
	r := n.rule
	n.scope = allNamespaces()
	if len(n.confined) > 0 {
		n.scope = n.confined
	}
	parent, known := n.parentKind(r.Watch)
	n.parent, n.parentNamespaces = parent, n.scope
	if !parent.Namespaced && !n.allowsClusterWide(r.Watch.Pos, parent.Kind+" is cluster-scoped") {
		return
	}
	if parent.Namespaced && len(r.Watch.Namespaces) > 0 {
		n.parentNamespaces = slices.DeleteFunc(slices.Clone(r.Watch.Namespaces), func(parentNamespace string) bool {
			return len(n.confined) > 0 && !slices.Contains(n.confined, parentNamespace)
		})
	}
	switch {
	case len(n.parentNamespaces) > 0:
	case n.isNamespacedRule:
		n.problems.Addf(r.Watch.Pos, "rule %s watches %q, and a %s sees only its own namespace", r.ObjectName, r.Watch.Namespaces, rule.NamespacedKind)
	default:
		n.problems.Addf(r.Watch.Pos, "rule %s watches none of the add-on's namespaces; add one of %q with --watch-namespace", r.Name, r.Watch.Namespaces)
	}
	if webhook.Needed([]*rule.Rule{r}) {
		n.allowsClusterWide(r.Node.Pos, "its webhooks are registered for the whole cluster")
	}
	n.grantParent(known)
	n.grantSchema()
	n.grantCredentials()
	for _, step := range r.AllSteps() {
		for _, use := range step.Needs.Children {
			n.grantChild(step, use)
		}
		n.grantPatches(step, known)
		for _, use := range step.Needs.Lookups {
			n.grantLookup(step, use)
		}
		n.grantDeletions(step)
	}
}

// allowsClusterWide reports whether the add-on may be granted anything across the cluster.
func (n ruleNeeds) allowsClusterWide(pos source.Pos, why string) bool {
	if len(n.confined) > 0 {
		n.problems.Addf(pos, "rule %s cannot run with Roles alone: %s; leave out the rule, or --namespaced", n.rule.ObjectName, why)
	}
	return len(n.confined) == 0
}

func (p *planner) parentKind(w rule.Watch) (object.Kind, bool) {
	if w.Resource == "" {
		return p.kind(w.GroupVersion.WithKind(w.Kind))
	}
	kind, known := p.Catalog.Resource(w.GroupVersion.WithResource(w.Resource))
	if !known {
		kind = object.Kind{GroupVersionKind: w.GroupVersion.WithKind(""), Resource: w.Resource, Namespaced: true, Custom: true}
		p.noteGuess(kind)
	}
	return kind, known
}

func (p *planner) kind(gvk kschema.GroupVersionKind) (object.Kind, bool) {
	kind, known := p.Catalog.Kind(gvk)
	if !known {
		kind = schema.Guess(gvk)
		p.noteGuess(kind)
	}
	return kind, known
}

func (p *planner) noteGuess(kind object.Kind) {
	p.notef("no CRD was given for %s, so its plural, scope and status subresource are guessed, and its permissions may be wrong; give the CRD with --crd", resourceOf(kind, ""))
}

func resourceOf(kind object.Kind, subresource string) kschema.GroupResource {
	return kschema.GroupResource{Group: kind.Group, Resource: kind.Resource + subresource}
}

func (n ruleNeeds) grantParent(known bool) {
	r := n.rule
	parents := resourceOf(n.parent, "")
	// A renamed rule takes over a finalizer and the status's field manager.
	holds := (!n.isNamespacedRule && r.MayAddFinalizer(n.parent.Namespaced)) || len(r.Formerly) > 0
	n.grants.add(n.parentNamespaces, parents, "", "list", "watch")
	if holds && r.Watch.IsNarrow() {
		// Parents that left the watch while kindred was down still carry the finalizer.
		n.grants.add(n.scope, parents, "", "list")
	}
	if holds || r.WritesStatus() || r.KeepsState() || len(r.ChildKinds()) > 0 {
		// A parent is read when the cache cannot be trusted: after an unanswered write, or before acting on its absence.
		n.grants.add(n.parentNamespaces, parents, "", "get")
	}
	if holds || (r.WritesStatus() && !n.parent.HasStatus) {
		n.grants.add(n.parentNamespaces, parents, "", "patch")
	}
	if r.WritesStatus() && (n.parent.HasStatus || !known) {
		n.grants.add(n.parentNamespaces, resourceOf(n.parent, "/status"), "", "patch")
	}
	if !n.parent.Namespaced {
		n.grants.add([]string{"default"}, core("events"), "", "create")
		return
	}
	n.grants.add(n.parentNamespaces, core("events"), "", "create")
	if len(r.Finalizer.Steps) > 0 {
		// To give up once the namespace is being deleted.
		n.grantParentNamespaces()
	}
}

// grantParentNamespaces lets the rule read its parents' Namespaces. A Role can grant this for its own namespace.
func (n ruleNeeds) grantParentNamespaces() {
	for _, namespace := range n.parentNamespaces {
		n.grants.add([]string{namespace}, core("namespaces"), namespace, "get")
	}
}

func (n ruleNeeds) grantChild(step *rule.Step, use rule.Use) {
	kind, _ := n.kind(use.GroupVersionKind)
	written, allowed := n.writtenNamespaces(step, "makes", kind, use)
	if !allowed {
		return
	}
	for _, verb := range use.Verbs {
		switch verb {
		case "list", "watch":
			// Children are watched by label, wherever the rule may once have made some.
			n.grants.add(n.scope, resourceOf(kind, ""), "", verb)
		case "create":
			// The dry run of a replacement is a POST, which has no name.
			n.grants.add(written, resourceOf(kind, ""), "", verb)
		default:
			n.grants.add(written, resourceOf(kind, ""), use.Name, verb)
		}
	}
	if step.Needs.Keeps && n.mayReference(step, kind) {
		// The server asks for this before it lets an owner reference go, which a child from before `keep` has.
		n.grants.add(written, resourceOf(kind, ""), use.Name, "delete")
	}
	if !step.Needs.Keeps && n.mayReference(step, kind) && !n.isNamespacedRule {
		// The server asks for this before it accepts blockOwnerDeletion, which a NamespacedRule does not set.
		n.grants.add(n.parentNamespaces, resourceOf(n.parent, "/finalizers"), "", "update")
	}
	if kind.Group == rbacGroup {
		n.grantRBAC(step, kind, written)
	}
}

// writtenNamespaces returns where a step may change objects of a kind, and whether the add-on can be granted that.
func (n ruleNeeds) writtenNamespaces(step *rule.Step, verb string, kind object.Kind, use rule.Use) ([]string, bool) {
	written := n.parentNamespaces
	if step.AnyNamespace || !kind.Namespaced || !n.parent.Namespaced {
		if !n.allowsClusterWide(use.Pos, "step `"+step.ID+"` "+verb+" objects outside its parent's namespace") {
			return nil, false
		}
		written = allNamespaces()
	}
	if n.fitsOneNamespace(kind, use) {
		written = []string{use.Namespace}
	}
	return written, true
}

// fitsOneNamespace reports whether a Role in one namespace will do. None can be put where a rule has yet to make the namespace.
func (n ruleNeeds) fitsOneNamespace(kind object.Kind, use rule.Use) bool {
	makesNamespaces := slices.Contains(n.rule.ChildKinds(), kschema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
	return kind.Namespaced && use.Namespace != "" && !makesNamespaces
}

// mayReference reports whether a step's child can carry an owner reference, or could without `keep`.
func (n ruleNeeds) mayReference(step *rule.Step, kind object.Kind) bool {
	if step.Final || (n.parent.Namespaced && !kind.Namespaced) {
		return false
	}
	// A child with its parent's kind and name can only be in another namespace.
	keys, isLiteral := step.Needs.Manifest.Field("metadata").Keys()
	return resourceOf(kind, "") != resourceOf(n.parent, "") || !isLiteral || slices.Contains(keys, "name")
}

func (n ruleNeeds) grantLookup(step *rule.Step, use rule.Use) {
	kind, _ := n.kind(use.GroupVersionKind)
	atHome := kind.Namespaced && n.parent.Namespaced && !step.AnyNamespace
	watched := allNamespaces()
	switch {
	case n.isNamespacedRule && kind.Namespaced && (use.Namespace == "" || slices.Contains(n.confined, use.Namespace)):
		watched = n.confined
	case n.isNamespacedRule:
		n.allowsClusterWide(use.Pos, "step `"+step.ID+"` reads outside its parent's namespace")
		return
	case n.fitsOneNamespace(kind, use):
		watched = []string{use.Namespace}
	case atHome && (len(n.confined) > 0 || controller.WatchesExactly(n.rule, use.GroupKind())):
		watched = n.parentNamespaces
	case !n.allowsClusterWide(use.Pos, "step `"+step.ID+"` reads outside its parent's namespace"):
		return
	}
	// A fixed name becomes the watch's field selector, which RBAC matches against resourceNames.
	n.grants.add(watched, resourceOf(kind, ""), use.Name, use.Verbs...)
}
