package chart

import (
	"cmp"
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

const rbacGroup = "rbac.authorization.k8s.io"

// builtin knows the built-in kinds.
var builtin = new(schema.Catalog)

// childKind is a kind that the chart can give, with the first place that does.
type childKind struct {
	kschema.GroupVersionKind
	file            string
	line            int
	isClusterScoped bool
	isCommentedOut  bool
}

// addCandidates adds a kind at those of some versions that can exist.
func (p *plan) addCandidates(kind string, apiVersions []string, file string, line int) {
	var found []kschema.GroupVersionKind
	for _, apiVersion := range apiVersions {
		gvk := kschema.FromAPIVersionAndKind(apiVersion, kind)
		if _, exists := builtin.Kind(gvk); exists || !schema.IsBuiltinGroup(gvk.Group) {
			found = append(found, gvk)
		}
	}
	known := slices.DeleteFunc(builtin.Named(kind), func(k object.Kind) bool { return k.Kind != kind })
	switch {
	case len(found) > 0:
	case len(apiVersions) > 0:
		p.notef(file, line, "Kubernetes no longer serves %s as %s, so `kinds` leaves that out", kind, strings.Join(slices.Compact(apiVersions), " or "))
	case len(known) > 0:
		newest := slices.MaxFunc(known, func(a, b object.Kind) int { return version.CompareKubeAwareVersionStrings(a.Version, b.Version) })
		found = append(found, newest.GroupVersionKind)
	default:
		p.notef(file, line, "the apiVersion of this %s is computed: add it to `kinds` if you need it", kind)
	}
	for _, gvk := range found {
		p.addKind(gvk, file, line)
	}
}

func (p *plan) addKind(gvk kschema.GroupVersionKind, file string, line int) {
	if p.kindOf(gvk) != nil {
		return
	}
	// Only the cluster knows the scope of a custom kind. If this guess is wrong, the step fails and says what to add.
	known, isBuiltin := builtin.Kind(gvk)
	p.kinds = append(p.kinds, childKind{GroupVersionKind: gvk, file: file, line: line, isClusterScoped: isBuiltin && !known.Namespaced})
}

func (p *plan) kindOf(gvk kschema.GroupVersionKind) *childKind {
	if i := slices.IndexFunc(p.kinds, func(k childKind) bool { return k.GroupVersionKind == gvk }); i >= 0 {
		return &p.kinds[i]
	}
	return nil
}

// isElsewhere reports whether an object of the sample lies outside its namespace.
func (p *plan) isElsewhere(o object.Object) bool {
	return p.kindOf(o.GVK()).isClusterScoped || cmp.Or(o.Text("metadata", "namespace"), sampleNamespace) != sampleNamespace
}

// chooseKinds leaves out what would give a parent's author more than the namespace. The rule reaches
// beyond that only if the chart does so as it comes.
func (p *plan) chooseKinds() {
	for _, o := range p.objects {
		p.addKind(o.GVK(), "templates", 0)
	}
	slices.SortFunc(p.kinds, func(a, b childKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	})
	for _, o := range p.objects {
		if kind := p.kindOf(o.GVK()); kind.Group != rbacGroup && p.isElsewhere(o) && !p.anyNamespace {
			p.anyNamespace = true
			p.notef(kind.file, kind.line, "%s %s is not in the parent's namespace, so the rule says `anyNamespace: true`. Whoever may write a parent may then get the listed kinds in any namespace", kind.Kind, o.Name())
		}
	}
	for i := range p.kinds {
		kind := &p.kinds[i]
		kind.isCommentedOut = kind.Group == rbacGroup || (kind.isClusterScoped && !p.anyNamespace)
		if kind.isCommentedOut {
			p.noteCommentedOut(*kind)
		}
	}
}

func (p *plan) noteCommentedOut(kind childKind) {
	objects := slices.DeleteFunc(slices.Clone(p.objects), func(o object.Object) bool { return o.GVK() != kind.GroupVersionKind })
	reason := "it is cluster-scoped"
	if kind.Group == rbacGroup {
		reason = "a parent's author could get permissions through it"
	}
	effect := "A parent whose values ask for one fails"
	if len(objects) > 0 {
		effect = "The chart makes one by default, so a parent gets its other objects and fails"
	}
	advice := "uncomment it"
	if !p.anyNamespace && (kind.isClusterScoped || slices.ContainsFunc(objects, p.isElsewhere)) {
		advice += " and `anyNamespace`"
	}
	if kind.Group == rbacGroup {
		advice += ", and give kindred the permissions that the chart's roles grant"
	}
	p.notef(kind.file, kind.line, "%s is commented out in `kinds`, as %s. %s. If you trust all who may write a parent, %s; otherwise turn it off in the values, and make it yourself", kind.Kind, reason, effect, advice)
}
