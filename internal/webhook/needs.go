// Package webhook serves the rules' admission and conversions, keeps the
// certificates for that, and tells the API server where to call. Answering a
// review writes nothing and sends no request of a rule's, so every replica may do it.
package webhook

import (
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// What an installation and its webhooks agree on.
const (
	// SecretName is the Secret, in the state namespace, of the self-managed certificates.
	SecretName = "kindred-webhook-tls"
	// ServiceName and ServicePort are where the API server calls, unless it is given a URL.
	ServiceName = "kindred"
	ServicePort = 443
)

// ConfigurationName returns the name of an installation's mutating and validating configurations.
func ConfigurationName(stateNamespace string) string { return "kindred-" + stateNamespace }

// Needed reports whether any of the rules has a webhook.
func Needed(rules []*rule.Rule) bool {
	return slices.ContainsFunc(rules, func(r *rule.Rule) bool { return mutates(r) || validates(r) || converts(r) })
}

func mutates(r *rule.Rule) bool { return r.Admission != nil && r.Admission.Defaults != nil }

func validates(r *rule.Rule) bool {
	return r.Admission != nil && (len(r.Admission.Checks) > 0 || r.Admission.Render)
}

func converts(r *rule.Rule) bool { return len(r.Conversions) > 0 }

// Permission is one RBAC rule.
type Permission struct {
	// Namespace is empty for a cluster-scoped resource.
	Namespace       string
	Group, Resource string
	// ResourceNames is never empty. It limits create too, which is done by server-side apply.
	ResourceNames []string
	Verbs         []string
}

// Permissions lists what the rules' webhooks need, with self-managed
// certificates. It is empty if they have none. The catalog gives the plural of a watched kind.
func Permissions(rules []*rule.Rule, catalog *schema.Catalog, stateNamespace string) []Permission {
	if !Needed(rules) {
		return nil
	}
	var permissions []Permission
	add := func(kind object.Kind, namespace string, names []string, verbs ...string) {
		permissions = append(permissions, Permission{Namespace: namespace, Group: kind.Group, Resource: kind.Resource, ResourceNames: names, Verbs: verbs})
	}
	add(cluster.Secrets(), stateNamespace, []string{SecretName}, "create", "list", "patch", "watch")
	for _, phase := range phases() {
		if slices.ContainsFunc(rules, phase.has) {
			add(phase.kind, "", []string{ConfigurationName(stateNamespace)}, "create", "delete", "list", "patch", "watch")
		}
	}
	var crds []string
	for _, r := range rules {
		if converts(r) {
			kind, _ := watchedKind(r, catalog)
			crds = append(crds, kind.GVR().GroupResource().String())
		}
	}
	slices.Sort(crds)
	if len(crds) > 0 {
		add(cluster.CRDs(), "", slices.Compact(crds), "list", "patch", "watch")
	}
	return permissions
}

// Conversion returns the spec.conversion that the rules will register for a CRD, or nil. It has no
// CA bundle, so the API server refuses whatever needs converting until kindred has added that.
func Conversion(rules []*rule.Rule, catalog *schema.Catalog, crd, stateNamespace string) map[string]any {
	for _, r := range slices.SortedFunc(slices.Values(rules), func(a, b *rule.Rule) int { return strings.Compare(a.Name, b.Name) }) {
		if kind, _ := watchedKind(r, catalog); converts(r) && kind.GVR().GroupResource().String() == crd {
			return site{stateNamespace: stateNamespace}.conversion(r, nil)
		}
	}
	return nil
}

// watchedKind reports false if the kind's resource name is only a guess.
func watchedKind(r *rule.Rule, catalog *schema.Catalog) (object.Kind, bool) {
	gvk := r.Watch.GroupVersion.WithKind(r.Watch.Kind)
	if kind, ok := catalog.Kind(gvk); ok {
		return kind, true
	}
	if r.Watch.Resource == "" {
		return schema.Guess(gvk), false
	}
	if kind, ok := catalog.Resource(r.Watch.GroupVersion.WithResource(r.Watch.Resource)); ok {
		return kind, true
	}
	return object.Kind{GroupVersionKind: gvk, Resource: r.Watch.Resource, Namespaced: true, Custom: !schema.IsBuiltinGroup(gvk.Group)}, true
}

// phase is one of the two rounds of admission.
type phase struct {
	// kind is that of its configuration.
	kind object.Kind
	path string
	has  func(*rule.Rule) bool
}

// The paths that are served, each followed by a rule's name.
const (
	pathDefault = "/default/"
	pathCheck   = "/check/"
	pathConvert = "/convert/"
)

func phases() []phase {
	kind := func(name, resource string) object.Kind {
		return object.Kind{GroupVersionKind: kschema.GroupVersionKind{Group: "admissionregistration.k8s.io", Version: "v1", Kind: name}, Resource: resource}
	}
	return []phase{
		{kind("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"), pathDefault, mutates},
		{kind("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"), pathCheck, validates},
	}
}
