package crd

import (
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// With returns the CRDs that were given, followed by those of the rules that have a `schema`. The error is a
// source.Problems that names each kind that is defined twice. An exact copy of a rule's CRD is no second definition.
func With(given []source.Document, rules []*rule.Rule) ([]source.Document, error) {
	all := slices.Clone(given)
	var ps source.Problems
	for _, r := range rules {
		made, err := For(r)
		if err != nil {
			return nil, err
		}
		if made == nil {
			continue
		}
		all = slices.DeleteFunc(all, func(d source.Document) bool {
			return MadeBy(d.Object) == r.Name && object.Equal(d.Object["spec"], made["spec"])
		})
		for _, other := range all {
			owner := "the CRD"
			if name := MadeBy(other.Object); name != "" && name != r.Name {
				owner = "rule `" + name + "`"
			}
			switch name := sharedName(made, other.Object); name {
			case "":
			case r.Watch.Kind:
				ps.Addf(r.Schema.Pos, "%s is already defined by %s at %s; a kind has one definition, so take out this `schema` or that one", name, owner, other.Pos)
			default:
				ps.Addf(r.Schema.Pos, "the name `%s` is already taken in this group by %s at %s; choose another", name, owner, other.Pos)
			}
		}
		all = append(all, source.Document{Pos: r.Schema.Pos, Object: made})
	}
	if err := ps.Err(); err != nil {
		return nil, err
	}
	return all, nil
}

// CatalogOf returns the built-in kinds and those that the rules' schemas define.
func CatalogOf(rules ...*rule.Rule) (*schema.Catalog, error) {
	crds, err := With(nil, rules)
	if err != nil {
		return nil, err
	}
	return schema.NewCatalog(crds)
}

// sharedName returns a name that two CRDs of one group both claim, or "". The server would serve only one of them.
func sharedName(a, b object.Object) string {
	if a.Text("spec", "group") != b.Text("spec", "group") {
		return ""
	}
	taken := namesOf(b)
	for _, name := range namesOf(a) {
		if slices.Contains(taken, name) {
			return name
		}
	}
	return ""
}

func namesOf(crd object.Object) (names []string) {
	for _, key := range []string{"kind", "listKind", "plural", "singular"} {
		names = append(names, crd.Text("spec", "names", key))
	}
	shortNames, _ := crd.Get("spec", "names", "shortNames").([]any)
	for _, item := range shortNames {
		name, _ := item.(string)
		names = append(names, name)
	}
	return names
}

// Given undoes With: it leaves out the CRDs that the rules' schemas make.
func Given(all []source.Document, rules []*rule.Rule) []source.Document {
	return slices.DeleteFunc(slices.Clone(all), func(d source.Document) bool {
		kind := KindOf(d.Object, nil)
		return slices.ContainsFunc(rules, func(r *rule.Rule) bool {
			return r.Schema != nil && r.Watch.GroupVersion.Group == kind.Group && r.Watch.Kind == kind.Kind
		})
	})
}
