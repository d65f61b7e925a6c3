// Package delete is the action that deletes one object, or the parent itself. It
// deletes only what the pass has seen, and stores nothing.
package delete

import (
	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Type returns the action for the registry.
func Type() action.Type {
	target := rule.RecordOf(
		rule.Key{Name: "apiVersion", Required: true, Shape: rule.Of(rule.Word), Doc: "The group and version."},
		rule.Key{Name: "kind", Required: true, Shape: rule.Of(rule.Word), Doc: "The kind."},
		rule.Key{Name: "name", Required: true, Shape: rule.Of(rule.Text), Doc: "The object's name."},
		rule.Key{Name: "namespace", Shape: rule.Of(rule.Text), Doc: "The object's namespace. Default: the parent's."},
	)
	return action.Type{Syntax: rule.Syntax{
		Key:   rule.Key{Name: "delete", Shape: target.OrWord(rule.VarSelf), Doc: "Deletes an object whenever it exists, or with `self` the parent."},
		Parse: parse,
	}}
}

type deletion struct {
	// isSelf is set for `delete: self`, which has no other field.
	isSelf          bool
	use             rule.Use
	name, namespace *expr.Template
}

func parse(scope *rule.Scope, step *source.Node) rule.Action {
	n := step.Get("delete")
	if n.Text() == rule.VarSelf {
		return &deletion{isSelf: true}
	}
	d := &deletion{use: scope.Use(n, "list", "watch"), name: scope.Text(n.Get("name")), namespace: scope.Text(n.Get("namespace"))}
	d.use.Name = scope.FixedText(d.name)
	d.use.Namespace = scope.FixedText(d.namespace)
	return d
}

func (d *deletion) Needs() rule.Needs {
	if d.isSelf {
		return rule.Needs{DeletesParent: true}
	}
	return rule.Needs{Lookups: []rule.Use{d.use}, DeletesLookups: true}
}
