package crd

import (
	"maps"
	"slices"

	"yamtam.io/kindred/internal/object"
)

const (
	keyPreserve    = "x-kubernetes-preserve-unknown-fields"
	keyValidations = "x-kubernetes-validations"
)

// Exact returns the spec that a live CRD gets once it has only the schema of the wanted one.
func Exact(live, wanted object.Object) object.Object {
	return specWith(live, wanted, func(_, next object.Object) object.Object { return next })
}

// Union returns the spec with which a live CRD keeps and accepts all that it does now, and all that the wanted one does.
func Union(live, wanted object.Object) object.Object {
	return specWith(live, wanted, func(old, next object.Object) object.Object {
		both, _ := unite(old, next)
		return both
	})
}

// specWith keeps every version, as objects may be stored in any. Unless a webhook converts them, the versions
// are one object under several names, so they all get the same schema, and none drops what another has written.
func specWith(live, wanted object.Object, combine func(old, next object.Object) object.Object) object.Object {
	spec := live.Map("spec").Clone()
	spec["scope"] = wanted.Get("spec", "scope")
	for _, key := range [...]string{"kind", "shortNames", "categories"} {
		setOrDelete(spec.Map("names"), key, object.CloneValue(wanted.Get("spec", "names", key)))
	}
	own := wanted.Maps("spec", "versions")[0].Clone()
	name := own.Text("name")
	isConverted := hasWebhook(live)
	if old := schemaOf(ReadVersion(live, wanted)); old != nil {
		own.Set(map[string]any(combine(old, schemaOf(own))), "schema", "openAPIV3Schema")
	}
	var versions []any
	isListed := false
	for _, version := range spec.Maps("versions") {
		switch {
		case version.Text("name") == name:
			own["storage"] = !isConverted || version["storage"] == true
			version = own
			isListed = true
		case !isConverted:
			version["storage"] = false
			for _, key := range [...]string{"schema", "subresources", "additionalPrinterColumns"} {
				setOrDelete(version, key, object.CloneValue(own[key]))
			}
		}
		versions = append(versions, map[string]any(version))
	}
	if !isListed {
		own["storage"] = !isConverted
		versions = append(versions, map[string]any(own))
	}
	spec["versions"] = versions
	return spec
}

// ReadVersion returns the version of a live CRD that shows all that its objects hold for the wanted one, or nil if there is none.
func ReadVersion(live, wanted object.Object) object.Object {
	name := wanted.Maps("spec", "versions")[0].Text("name")
	for _, version := range live.Maps("spec", "versions") {
		if (hasWebhook(live) && version.Text("name") == name) || (!hasWebhook(live) && version["storage"] == true) {
			return version
		}
	}
	return nil
}

// UnreadVersion returns a version in which objects may be stored with fields that ReadVersion does not show, or "".
func UnreadVersion(live, wanted object.Object) string {
	if hasWebhook(live) {
		return ""
	}
	read := schemaOf(ReadVersion(live, wanted))
	for _, version := range live.Maps("spec", "versions") {
		name := version.Text("name")
		if slices.Contains(live.Strings("status", "storedVersions"), name) && !object.Equal(schemaOf(version), read) {
			return name
		}
	}
	return ""
}

func hasWebhook(crd object.Object) bool {
	return crd.Text("spec", "conversion", "strategy") == "Webhook"
}

func schemaOf(version object.Object) object.Object { return version.Map("schema", "openAPIV3Schema") }

func setOrDelete(o object.Object, key string, value any) {
	if list, isList := value.([]any); value == nil || (isList && len(list) == 0) {
		delete(o, key)
		return
	}
	o[key] = value
}

// unite returns a schema that accepts what either does, and reports whether some field has lost its type.
func unite(old, next object.Object) (both object.Object, isUntyped bool) {
	both = object.Object{}
	for key, value := range next {
		if key == "description" || key == "title" || key == "default" || object.Equal(value, old[key]) {
			both[key] = object.CloneValue(value)
		}
	}
	if both["default"] == nil {
		setOrDelete(both, "default", object.CloneValue(old["default"]))
	}
	if old["nullable"] == true || next["nullable"] == true {
		both["nullable"] = true
	}
	isNumeric := func(s object.Object) bool { return s["type"] == "integer" || s["type"] == "number" }
	switch {
	case old["type"] != next["type"] && isNumeric(old) && isNumeric(next):
		both["type"] = "number"
		isUntyped = true
		delete(both, keyValidations)
	case old["type"] != next["type"] || old["x-kubernetes-int-or-string"] != next["x-kubernetes-int-or-string"]:
		return anything(both), true
	case (old.Map("additionalProperties") == nil) != (next.Map("additionalProperties") == nil):
		both = anything(both)
		both["type"] = "object"
		return both, true
	}
	uniteLimits(both, old, next)
	isUntyped = uniteFields(both, old, next) || isUntyped
	for _, key := range [...]string{"items", "additionalProperties"} {
		if old.Map(key) != nil && next.Map(key) != nil {
			inner, isInnerUntyped := unite(old.Map(key), next.Map(key))
			both[key] = map[string]any(inner)
			isUntyped = isUntyped || isInnerUntyped
		}
	}
	if isUntyped {
		// These may not compile, or not be allowed, without the types.
		delete(both, keyValidations)
		delete(both, "x-kubernetes-list-type")
	}
	if both["x-kubernetes-list-type"] == nil || (both["x-kubernetes-list-type"] == "map" && both["x-kubernetes-list-map-keys"] == nil) {
		delete(both, "x-kubernetes-list-type")
		delete(both, "x-kubernetes-list-map-keys")
	}
	return both, isUntyped
}

// anything returns a schema for any value, with the description and the default of s.
func anything(s object.Object) object.Object {
	maps.DeleteFunc(s, func(key string, _ any) bool { return key != "description" && key != "default" && key != "nullable" })
	s[keyPreserve] = true
	return s
}

func uniteLimits(both, old, next object.Object) {
	for _, pair := range [...][2]string{{"minimum", "maximum"}, {"minLength", "maxLength"}, {"minItems", "maxItems"}, {"minProperties", "maxProperties"}} {
		for i, key := range pair {
			if old[key] == nil || next[key] == nil {
				continue
			}
			both[key] = next[key]
			if isLower := numberOf(old[key]) < numberOf(next[key]); isLower == (i == 0) {
				both[key] = old[key]
			}
		}
	}
	listOf := func(s object.Object, key string) []any {
		list, _ := object.CloneValue(s[key]).([]any)
		return list
	}
	isIn := func(list []any, value any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return object.Equal(value, other) })
	}
	if was, is := listOf(old, "enum"), listOf(next, "enum"); len(was) > 0 && len(is) > 0 {
		both["enum"] = slices.Concat(is, slices.DeleteFunc(was, func(value any) bool { return isIn(is, value) }))
	}
	for _, key := range [...]string{"required", keyValidations} {
		was := listOf(old, key)
		setOrDelete(both, key, slices.DeleteFunc(listOf(next, key), func(value any) bool { return !isIn(was, value) }))
	}
}

func numberOf(value any) float64 {
	if whole, ok := value.(int64); ok {
		return float64(whole)
	}
	number, _ := value.(float64)
	return number
}

// uniteFields leaves out a field that one side keeps without knowing it, since it may hold anything there.
func uniteFields(both, old, next object.Object) (isUntyped bool) {
	fields := map[string]any{}
	for _, sides := range [...][2]object.Object{{old, next}, {next, old}} {
		for name, field := range sides[0].Map("properties") {
			switch {
			case sides[1].Map("properties", name) != nil:
			case sides[1][keyPreserve] == true:
				isUntyped = true
			default:
				fields[name] = object.CloneValue(field)
			}
		}
		if sides[0][keyPreserve] == true {
			both[keyPreserve] = true
		}
	}
	for name := range next.Map("properties") {
		if was := old.Map("properties", name); was != nil {
			field, isFieldUntyped := unite(was, next.Map("properties", name))
			fields[name] = map[string]any(field)
			isUntyped = isUntyped || isFieldUntyped
		}
	}
	delete(both, "properties")
	if len(fields) > 0 {
		both["properties"] = fields
	}
	return isUntyped
}

// WithLiveStatus returns the wanted CRD with a status that also takes what the live one does.
func WithLiveStatus(live, wanted object.Object) object.Object {
	wanted = wanted.Clone()
	next := schemaOf(wanted.Maps("spec", "versions")[0])
	if was, is := schemaOf(ReadVersion(live, wanted)).Map("properties", "status"), next.Map("properties", "status"); was != nil && is != nil {
		both, _ := unite(was, is)
		next.Set(map[string]any(both), "properties", "status")
	}
	return wanted
}
