package rule

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/source"
)

// UsedKinds returns the kinds that the rule's steps make and look up.
func (r *Rule) UsedKinds() (kinds []schema.GroupVersionKind) {
	for _, step := range r.AllSteps() {
		for _, use := range slices.Concat(step.Needs.Children, step.Needs.Lookups, step.Needs.Patched()) {
			if !slices.Contains(kinds, use.GroupVersionKind) {
				kinds = append(kinds, use.GroupVersionKind)
			}
		}
	}
	return kinds
}

// ConvertedVersions returns the versions that the rule converts between. They have no Kind.
func (r *Rule) ConvertedVersions() (versions []schema.GroupVersionKind) {
	for _, conversion := range r.Conversions {
		for _, version := range []string{conversion.From, conversion.To} {
			versions = append(versions, schema.GroupVersionKind{Group: r.Watch.GroupVersion.Group, Version: version})
		}
	}
	return versions
}

// KindsOption returns the option that Scope.Kinds reads.
func KindsOption() Key {
	return Key{Name: "kinds", Doc: "The kinds that the step may create. Needed when apiVersion or kind comes from an expression.", Shape: ListOf(RecordOf(
		Key{Name: "apiVersion", Required: true, Shape: Of(Word), Doc: "The group and version."},
		Key{Name: "kind", Required: true, Shape: Of(Word), Doc: "The kind."},
	))}
}

// Kinds returns the kinds that a step's manifest may have: the one that is written out, or else those under `kinds`.
func (s *Scope) Kinds(step, manifest *source.Node, verbs ...string) (kinds []Use) {
	isLiteral := func(key string) bool {
		return manifest.Get(key).Text() != "" && !strings.Contains(manifest.Get(key).Text(), "${")
	}
	for _, item := range step.Get("kinds").Elements() {
		kinds = append(kinds, s.Use(item, verbs...))
	}
	switch {
	case isLiteral("apiVersion") && isLiteral("kind"):
		use := s.Use(manifest, verbs...)
		if len(kinds) > 0 && !slices.ContainsFunc(kinds, func(u Use) bool { return u.GroupVersionKind == use.GroupVersionKind }) {
			s.Problemf(use.Pos, "%s is not among the step's `kinds`", use.Kind)
		}
		return []Use{use}
	case len(kinds) == 0:
		s.Problemf(manifest.Pos, "the manifest needs `apiVersion` and `kind` written out, or the step must list what may come out under `kinds`")
	}
	return kinds
}
