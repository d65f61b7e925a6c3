// Package patch is the action that sets fields of an object which is not the parent's child, and takes
// them back. It never creates or deletes an object, and never marks one as a child.
//
// Every write is a merge patch with a resourceVersion. It also notes in an annotation of the
// object which fields are the step's, so that neither a crash nor a restore separates the two.
package patch

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Key is the action's key in a step, and its name in records.
const Key = "patch"

// Type returns the action for the registry.
func Type() action.Type {
	flag := func(name, doc string) rule.Key { return rule.Key{Name: name, Doc: doc, Shape: rule.Of(rule.Bool)} }
	return action.Type{Cleanup: cleanUp, CleanupParent: cleanUpParent, Syntax: rule.Syntax{
		Key: rule.Key{Name: Key, Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(),
			Doc: "Fields to set on an object that is not a child. With no apiVersion and kind, that is the parent. The step's value is the live object."},
		Options: []rule.Key{
			rule.KindsOption(),
			flag("force", "Overwrites a field even if someone else has set it to another value."),
			{Name: "appendTo", Shape: rule.ListOf(rule.Of(rule.Word)), Doc: "The paths of lists to which the patch adds its items, instead of replacing the list."},
			flag("createOnly", "Sets only the fields that are absent."),
			flag("keep", "Leaves the fields afterwards."),
		},
		Parse: parse,
	}}
}

type patch struct {
	declared                rule.Patch
	force, createOnly, keep bool
}

func parse(scope *rule.Scope, step *source.Node) rule.Action {
	p := &patch{force: step.Get("force").True(), createOnly: step.Get("createOnly").True(), keep: step.Get("keep").True()}
	if p.createOnly {
		scope = scope.WithRandom()
	}
	n := step.Get(Key)
	t := scope.Template(n)
	p.declared = rule.Patch{Template: t, Keeps: p.keep, AppendTo: scope.Paths(step.Get("appendTo")), Fields: fieldsOf(t)}
	p.declared.SetsStatus = p.declared.Fields.At("status") != nil
	name, namespace := t.Field("metadata").Field("name"), t.Field("metadata").Field("namespace")
	if n.Get("apiVersion") != nil || n.Get("kind") != nil || step.Get("kinds") != nil {
		p.declared.Kinds = scope.Kinds(step, n, "get", "list", "watch", "patch")
		for i := range p.declared.Kinds {
			p.declared.Kinds[i].Name, p.declared.Kinds[i].Namespace = scope.FixedText(name), scope.FixedText(namespace)
		}
		p.declared.MayAddFinalizer = !p.keep && !isInsideParent(scope.Rule.Watch, namespace)
	}
	for _, part := range []*expr.Template{name, namespace} {
		switch {
		case part != nil && len(p.declared.Kinds) == 0:
			scope.Problemf(part.Pos(), "%s", namedParent)
		case part.IsRandom():
			scope.Problemf(part.Pos(), "bcrypt and randomString cannot be part of a name or namespace")
		}
	}
	checkMetadata(scope, n.Get("metadata"))
	for _, item := range step.Get("appendTo").Elements() {
		if path, err := object.ParsePath(item.Text()); err == nil && path[len(path)-1].IsItem {
			scope.Problemf(item.Pos, "`%s` is an item; `appendTo` names the list", path)
		}
	}
	if p.force && p.createOnly {
		scope.Problemf(step.Get("force").Pos, "`createOnly` leaves a field that is set, and `force` takes it: choose one")
	}
	return p
}

const namedParent = "with no `apiVersion` and `kind`, a patch is of the parent itself, and takes no name or namespace"

func checkMetadata(scope *rule.Scope, metadata *source.Node) {
	for _, f := range metadata.Entries() {
		if f.Key == "name" || f.Key == "namespace" || strings.Contains(f.Key, "${") {
			continue
		}
		if why := object.WhyNotPatchable(f.Key, ""); why != "" {
			scope.Problemf(f.Pos, "%s", why)
			continue
		}
		for _, entry := range metadata.Get(f.Key).Entries() {
			if why := object.WhyNotPatchable(f.Key, entry.Key); why != "" && !strings.Contains(entry.Key, "${") {
				scope.Problemf(entry.Pos, "%s", why)
			}
		}
	}
}

// isInsideParent reports whether the parents are Namespaces, and namespace is always the parent's name.
func isInsideParent(watch rule.Watch, namespace *expr.Template) bool {
	isNamespace := watch.GroupVersion.Group == "" && (watch.Kind == "Namespace" || watch.Resource == "namespaces")
	return isNamespace && namespace != nil && strings.ReplaceAll(namespace.Node().Text(), " ", "") == "${self.metadata.name}"
}

// fieldsOf returns what a cache must hold to tell whether the fields that t gives are in place.
func fieldsOf(t *expr.Template) *object.Projection {
	fields := (&object.Projection{}).Add("metadata", "annotations", object.AnnotationPatches)
	var visit func(t *expr.Template, path []string)
	visit = func(t *expr.Template, path []string) {
		keys, isLiteral := t.Keys()
		if !isLiteral || (len(keys) == 0 && len(path) > 0) {
			fields.Add(path...)
			return
		}
		for _, key := range keys {
			visit(t.Field(key), append(slices.Clip(path), key))
		}
	}
	visit(t, nil)
	if fields.At("stringData") != nil {
		fields.Add("data")
	}
	return fields
}

// Needs asks for records only to remember which other objects were patched.
func (p *patch) Needs() rule.Needs {
	return rule.Needs{Patch: &p.declared, KeepsState: len(p.declared.Kinds) > 0}
}
