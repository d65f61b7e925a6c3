// Package crd makes the CustomResourceDefinition that a rule's `schema` stands for.
// It uses no client, network or clock.
package crd

import (
	"encoding/json"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// AnnotationRule holds the name of the rule whose `schema` a CRD was made from. It is a stored format.
const AnnotationRule = object.Domain + "/schema-of"

// MadeBy returns the name of the rule that a CRD was made from, or "".
func MadeBy(crd object.Object) string { return crd.Text("metadata", "annotations", AnnotationRule) }

// For returns the CRD of a rule, or nil if it has no `schema`. It depends on nothing but the rule and the
// built-in kinds, so that every command makes the same one, whatever cluster and other CRDs it has.
func For(r *rule.Rule) (object.Object, error) {
	if r.Schema == nil {
		return nil, nil
	}
	// The status may read the parent, so the spec comes first.
	draft, err := definition(r, &schema.Type{Shape: schema.Object, PreserveUnknown: true})
	if err != nil {
		return nil, err
	}
	catalog, err := schema.NewCatalog([]source.Document{{Pos: r.Schema.Pos, Object: draft}})
	if err != nil {
		return nil, err
	}
	return definition(r, lint.StatusType(r, catalog))
}

func definition(r *rule.Rule, status *schema.Type) (object.Object, error) {
	root := &props{Type: "object", Properties: map[string]props{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"},
		"spec": *r.Schema.Spec, "status": statusSchema(status),
	}}
	// Otherwise a parent with no spec at all would do without the required fields.
	if len(r.Schema.Spec.Required) > 0 {
		root.Required = []string{"spec"}
	}
	kind := r.Watch.Kind
	spec := apiextensionsv1.CustomResourceDefinitionSpec{
		Group: r.Watch.GroupVersion.Group,
		Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Kind: kind, ListKind: kind + "List", Plural: r.Schema.Plural, Singular: strings.ToLower(kind),
			ShortNames: r.Schema.ShortNames, Categories: r.Schema.Categories,
		},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: r.Watch.GroupVersion.Version, Served: true, Storage: true,
			Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
			Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			AdditionalPrinterColumns: columns(r.Schema.Columns, root),
		}},
	}
	if r.Schema.Namespaced {
		spec.Scope = apiextensionsv1.NamespaceScoped
	}
	data, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := kjson.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	return object.Object{
		"apiVersion": apiextensionsv1.SchemeGroupVersion.String(), "kind": "CustomResourceDefinition",
		"metadata": map[string]any{"name": spec.Names.Plural + "." + spec.Group, "annotations": map[string]any{AnnotationRule: r.Name}},
		"spec":     fields,
	}, nil
}

// columns puts the rule's columns between Ready and Age. One of either name takes its place.
func columns(given []rule.Column, root *props) []apiextensionsv1.CustomResourceColumnDefinition {
	type column = apiextensionsv1.CustomResourceColumnDefinition
	all := []column{
		{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`},
		{Name: "Age", Type: "date", JSONPath: creationTimestamp},
	}
	for _, c := range given {
		own := column{Name: c.Name, Type: columnType(c, root), JSONPath: c.JSONPath}
		switch strings.ToLower(c.Name) {
		case "ready":
			all[0] = own
		case "age":
			all[len(all)-1] = own
		default:
			all = slices.Insert(all, len(all)-1, own)
		}
	}
	return all
}

const creationTimestamp = ".metadata.creationTimestamp"

// columnType falls back on string, as which the server prints any value.
func columnType(c rule.Column, root *props) string {
	at := *root
	for _, key := range c.Keys() {
		at = at.Properties[key]
	}
	switch {
	case c.JSONPath == creationTimestamp:
		return "date"
	case at.Type == "integer" || at.Type == "number" || at.Type == "boolean":
		return at.Type
	}
	return "string"
}
