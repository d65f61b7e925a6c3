package schema

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// Catalog is what is known of kinds with no cluster: the built-in ones and those
// of the CRDs given. It is safe for concurrent use; its zero value has no CRDs.
type Catalog struct {
	custom map[schema.GroupVersionKind]customKind
	types  builtinTypes
}

// NewCatalog reads CRDs. One that is given twice must have the same spec both
// times. The error is a source.Problems.
func NewCatalog(crds []source.Document) (*Catalog, error) {
	c := &Catalog{custom: map[schema.GroupVersionKind]customKind{}}
	var ps source.Problems
	byName, byKind := map[string]source.Document{}, map[schema.GroupKind]source.Document{}
	for _, doc := range crds {
		r := crdReader{doc: doc, ps: &ps}
		kinds := r.read()
		if len(kinds) == 0 {
			continue
		}
		name, kind := object.Object(doc.Object).Name(), kinds[0].GroupKind()
		first, repeated := byName[name]
		if !repeated {
			first, repeated = byKind[kind]
		}
		if repeated {
			if !reflect.DeepEqual(first.Object["spec"], doc.Object["spec"]) {
				r.faultf("its name or kind is already defined, differently, at %s", first.Pos)
			}
			continue
		}
		byName[name], byKind[kind] = doc, doc
		for _, k := range kinds {
			c.custom[k.GroupVersionKind] = k
		}
	}
	if err := ps.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// Served returns the catalog of a cluster: the built-in kinds, and the given
// ones that it serves besides. A kind's schema may be nil.
func Served(kinds map[object.Kind]*Schema) *Catalog {
	c := &Catalog{custom: map[schema.GroupVersionKind]customKind{}}
	for kind, s := range kinds {
		if _, builtin := builtinKinds()[kind.GroupVersionKind]; !builtin {
			c.custom[kind.GroupVersionKind] = customKind{kind, true, s}
		}
	}
	return c
}

// Over returns a catalog with the CRDs of c, and those of other that c lacks.
func (c *Catalog) Over(other *Catalog) *Catalog {
	both := &Catalog{custom: map[schema.GroupVersionKind]customKind{}}
	maps.Copy(both.custom, other.custom)
	maps.Copy(both.custom, c.custom)
	return both
}

// Kind tells how a kind is served, if it is known to be.
func (c *Catalog) Kind(gvk schema.GroupVersionKind) (object.Kind, bool) {
	if k, ok := c.custom[gvk]; ok && k.served {
		return k.Kind, true
	}
	k, ok := builtinKinds()[gvk]
	return k.Kind, ok
}

// Resource is Kind for a plural name.
func (c *Catalog) Resource(gvr schema.GroupVersionResource) (object.Kind, bool) {
	for _, k := range c.Kinds(gvr.GroupVersion()) {
		if k.Resource == gvr.Resource {
			return k, true
		}
	}
	return object.Kind{}, false
}

// Kinds returns the kinds served at a group and version, sorted.
func (c *Catalog) Kinds(gv schema.GroupVersion) []object.Kind {
	return c.where(func(k object.Kind) bool { return k.GroupVersion() == gv })
}

// Named returns the kinds, in any group and version, whose kind or plural is
// name in any case, sorted. It serves to suggest the right apiVersion.
func (c *Catalog) Named(name string) []object.Kind {
	return c.where(func(k object.Kind) bool {
		return strings.EqualFold(k.Kind, name) || strings.EqualFold(k.Resource, name)
	})
}

func (c *Catalog) where(match func(object.Kind) bool) []object.Kind {
	var kinds []object.Kind
	for _, k := range c.custom {
		if k.served && match(k.Kind) {
			kinds = append(kinds, k.Kind)
		}
	}
	for _, k := range builtinKinds() {
		if match(k.Kind) {
			kinds = append(kinds, k.Kind)
		}
	}
	slices.SortFunc(kinds, func(a, b object.Kind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	})
	return kinds
}

// Schema returns the schema of any version of a CRD, served or not, or nil.
func (c *Catalog) Schema(gvk schema.GroupVersionKind) *Schema { return c.custom[gvk].schema }

// Type returns the type of a built-in or custom kind, or nil.
func (c *Catalog) Type(gvk schema.GroupVersionKind) *Type {
	if s := c.Schema(gvk); s != nil {
		return s.Type()
	}
	if k, ok := builtinKinds()[gvk]; ok {
		return c.types.get(k.definition)
	}
	return nil
}

// Matches reports whether objects of gvk are the resource gvr. Where neither is
// known, it accepts the English plurals of the kind.
func (c *Catalog) Matches(gvr schema.GroupVersionResource, gvk schema.GroupVersionKind) bool {
	if gvr.GroupVersion() != gvk.GroupVersion() {
		return false
	}
	if k, ok := c.Kind(gvk); ok {
		return k.Resource == gvr.Resource
	}
	_, taken := c.Resource(gvr)
	return !taken && isPluralOf(gvr.Resource, gvk.Kind)
}
