package crd

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// maxNamedFields is how many fields a refusal names.
const maxNamedFields = 8

// KindOf returns the kind that a version of a CRD serves.
func KindOf(crd, version object.Object) object.Kind {
	return object.Kind{
		GroupVersionKind: kschema.GroupVersionKind{Group: crd.Text("spec", "group"), Version: version.Text("name"), Kind: crd.Text("spec", "names", "kind")},
		Resource:         crd.Text("spec", "names", "plural"), Namespaced: crd.Text("spec", "scope") == "Namespaced", Custom: true,
	}
}

// SchemaOf returns the schema of a version of a CRD.
func SchemaOf(crd, version object.Object) (*schema.Schema, error) {
	catalog, err := schema.NewCatalog([]source.Document{{Object: crd}})
	if err != nil {
		return nil, err
	}
	return catalog.Schema(KindOf(crd, version).GroupVersionKind), nil
}

// Narrows reports whether the wanted CRD may drop or refuse something that the live one accepts. Without withStatus, the status does not count.
func Narrows(live, wanted object.Object, withStatus bool) bool {
	old, next := schemaOf(ReadVersion(live, wanted)).Clone(), schemaOf(wanted.Maps("spec", "versions")[0]).Clone()
	if !withStatus {
		delete(old.Map("properties"), "status")
		delete(next.Map("properties"), "status")
	}
	both, _ := unite(old, next)
	return !object.Equal(map[string]any(both), map[string]any(next)) || changesCheckedDefault(old, next, false)
}

// changesCheckedDefault reports whether a default has changed where a validation sees it. The
// server fills it into each stored object that it reads, which may then fail that validation.
func changesCheckedDefault(old, next object.Object, isChecked bool) bool {
	if next == nil {
		return false
	}
	if isChecked && !object.Equal(old["default"], next["default"]) {
		return true
	}
	isChecked = isChecked || next[keyValidations] != nil
	for name := range next.Map("properties") {
		if changesCheckedDefault(old.Map("properties", name), next.Map("properties", name), isChecked) {
			return true
		}
	}
	return changesCheckedDefault(old.Map("items"), next.Map("items"), isChecked) ||
		changesCheckedDefault(old.Map("additionalProperties"), next.Map("additionalProperties"), isChecked)
}

// Lacks returns the first field under path that wanted has and served lacks or has with another type, or "".
func Lacks(served, wanted *schema.Type, path string) string {
	switch {
	case wanted == nil || (served != nil && served.Shape == schema.Any):
		return ""
	case served == nil || (served.Shape != wanted.Shape && (served.Shape != schema.Number || wanted.Shape != schema.Integer)):
		return path
	}
	for _, name := range wanted.FieldNames() {
		if field := Lacks(served.Field(name), wanted.Field(name), path+"."+name); field != "" {
			return field
		}
	}
	if wanted.Element == nil {
		return ""
	}
	return Lacks(served.Element, wanted.Element, path+"[*]")
}

// Losses collects what stored parents would lose if a live CRD became the wanted one.
type Losses struct {
	old, next         *schema.Schema
	oldRoot, nextRoot object.Object
	withStatus        bool
	byField           map[string]*loss
	err               error
}

type loss struct {
	schema.Misfit
	first   object.Key
	last    object.Key
	parents int
}

// NewLosses compares two CRDs. A status is the rule's own output, and may always lose a field. With withStatus,
// one that holds a value of another type counts, as the server could apply nothing to its parent any more.
func NewLosses(live, wanted object.Object, withStatus bool) (*Losses, error) {
	oldVersion, nextVersion := ReadVersion(live, wanted), wanted.Maps("spec", "versions")[0]
	l := &Losses{oldRoot: schemaOf(oldVersion), nextRoot: schemaOf(nextVersion), withStatus: withStatus, byField: map[string]*loss{}}
	var err error
	if l.old, err = SchemaOf(live, oldVersion); err != nil {
		return nil, err
	}
	l.next, err = SchemaOf(wanted, nextVersion)
	return l, err
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// Add looks at one parent. What is wrong with it already is not due to the change.
func (l *Losses) Add(parent object.Object) {
	stored := parent.Clone()
	if !l.withStatus {
		// A status of another type would keep the spec's validations from being run.
		delete(stored, "status")
	}
	misfits, err := l.misfits(stored)
	var known []schema.Misfit
	if err == nil && len(misfits) > 0 {
		known, err = l.old.Misfits(stored)
	}
	if err != nil {
		l.err = fmt.Errorf("%s cannot be checked: %w", parent.ID().Key, err)
		return
	}
	key := parent.ID().Key
	for _, misfit := range misfits {
		isStatus := misfit.Field == "status" || strings.HasPrefix(misfit.Field, "status.")
		if slices.Contains(known, misfit) || (isStatus && misfit.Reason == "") {
			continue
		}
		field := listIndex.ReplaceAllString(misfit.Field, "[*]")
		if l.byField[field] == nil {
			l.byField[field] = &loss{Misfit: misfit, first: key}
		}
		if found := l.byField[field]; found.last != key {
			found.last = key
			found.parents++
		}
	}
}

// misfits checks a parent both with and without the defaults that the next schema lacks, as the server
// shows a default whether or not it is stored. Only the loss of such a default does not count.
func (l *Losses) misfits(stored object.Object) ([]schema.Misfit, error) {
	var owners []object.Object
	for _, entry := range stored.Maps("metadata", "managedFields") {
		owners = append(owners, entry.Map("fieldsV1"))
	}
	all, err := l.next.Misfits(stored)
	if err != nil || len(owners) == 0 {
		return all, err
	}
	given := stored.Clone()
	dropDefaults(given, l.oldRoot, l.nextRoot, owners)
	if object.Equal(given, stored) {
		return all, nil
	}
	without, err := l.next.Misfits(given)
	invalid := slices.DeleteFunc(all, func(misfit schema.Misfit) bool { return misfit.Reason == "" })
	return append(invalid, without...), err
}

// dropDefaults takes out each default that nobody has set and that the next schema does not have. The server
// shows a default in every object that it reads, so that otherwise no field with one could be taken back.
func dropDefaults(value, old, next object.Object, owners []object.Object) {
	for name := range value {
		was, is := old.Map("properties", name), next.Map("properties", name)
		if values := old.Map("additionalProperties"); values != nil {
			was, is = values, next.Map("additionalProperties")
		}
		var inner []object.Object
		isAtomic := false
		for _, owner := range owners {
			if fields, isOwned := owner["f:"+name].(map[string]any); isOwned {
				inner = append(inner, fields)
				isAtomic = isAtomic || was["x-kubernetes-map-type"] == "atomic"
			}
		}
		isDefault := object.Equal(value[name], was["default"])
		if fields := value.Map(name); fields != nil && !isAtomic {
			dropDefaults(fields, was, is, inner)
			isDefault = isDefault || len(fields) == 0
		}
		if isDefault && len(inner) == 0 && was["default"] != nil && is["default"] == nil {
			delete(value, name)
		}
	}
}

// Err names each field that a parent would lose, and one such parent. It is nil if there is none.
func (l *Losses) Err() error {
	if l.err != nil || len(l.byField) == 0 {
		return l.err
	}
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(l.byField)) {
		if len(parts) == maxNamedFields {
			parts = append(parts, fmt.Sprintf("and so on for %d more fields", len(l.byField)-maxNamedFields))
			break
		}
		found := l.byField[field]
		where := found.first.String()
		if found.parents > 1 {
			where += fmt.Sprintf(" and %d more", found.parents-1)
		}
		switch {
		case found.Reason == "":
			parts = append(parts, fmt.Sprintf("%s would be dropped from %s", found.Field, where))
		case found.Field == "":
			parts = append(parts, fmt.Sprintf("%s would be invalid (%s)", where, found.Reason))
		default:
			parts = append(parts, fmt.Sprintf("%s would be invalid in %s (%s)", found.Field, where, found.Reason))
		}
	}
	return errors.New(strings.Join(parts, "; "))
}
