// Package ruleobject is what rules and libraries look like as cluster objects: their kinds and CRDs, and
// the way from an object to a compiled rule and back. It uses no client, network or clock.
package ruleobject

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// RuleKind describes Rules.
func RuleKind() object.Kind { return kindOf(rule.Kind, "rules", false) }

// NamespacedRuleKind describes NamespacedRules.
func NamespacedRuleKind() object.Kind { return kindOf(rule.NamespacedKind, "namespacedrules", true) }

func kindOf(kind, resource string, namespaced bool) object.Kind {
	return object.Kind{
		GroupVersionKind: schema.FromAPIVersionAndKind(rule.APIVersion, kind),
		Resource:         resource, Namespaced: namespaced, HasStatus: true, Custom: true,
	}
}

// Of returns a rule as an object, with the values that its parameters have now.
func Of(r *rule.Rule) object.Object {
	content, _ := r.Node.JSON().(map[string]any)
	o := object.Object(content)
	if len(r.Params) > 0 {
		o.Set(map[string]any(object.Object(r.Params).Clone()), "spec", "params")
	}
	return o
}

// Load compiles a Rule or NamespacedRule, whose libraries are options.Attachments. The positions in its error are field paths.
func Load(o object.Object, options rule.Options) (*rule.Rule, error) {
	file, err := fileOf(o)
	if err != nil {
		return nil, err
	}
	options.IsObject, options.Settings = true, nil
	set, err := rule.Load([]source.File{file}, options)
	if err != nil {
		return nil, err
	}
	return set.Rules[0], nil
}

// fileOf returns an object as a rules file, without the metadata and status that change while the rule does not.
func fileOf(o object.Object) (source.File, error) {
	metadata := map[string]any{"name": o.Name()}
	if o.Namespace() != "" {
		metadata["namespace"] = o.Namespace()
	}
	data, err := source.Marshal(map[string]any{"apiVersion": o["apiVersion"], "kind": o["kind"], "metadata": metadata, "spec": o["spec"]})
	return source.File{Name: o.Text("kind") + " " + o.Name(), Data: data, IsObject: true}, err
}
