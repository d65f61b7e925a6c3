// Package apply is the action that keeps a child as a manifest describes it. It
// never changes an object that is not the parent's child, unless told to adopt.
package apply

import (
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Type returns the action for the registry.
func Type() action.Type {
	flag := func(name, doc string) rule.Key { return rule.Key{Name: name, Doc: doc, Shape: rule.Of(rule.Bool)} }
	return action.Type{Syntax: rule.Syntax{
		Key: rule.Key{Name: "apply", Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(), Doc: "A manifest. The step's value is the live object."},
		Options: []rule.Key{
			rule.KindsOption(),
			flag("adopt", "Takes over an existing object with the child's name, unless another parent or controller owns it."),
			flag("recreate", "Deletes the child and creates it anew when an immutable field changes."),
			flag("keep", "Never deletes the child, not even with its parent."),
			flag("createOnly", "Never updates the child once it exists."),
			flag("accumulate", "Keeps the children that this step created earlier, unchanged, until the parent is deleted."),
			{Name: "maxUnavailable", Shape: rule.Of(rule.Count), Doc: "Creates and updates the items of a forEach in order, so that at most this many are not ready at a time."},
			{Name: "ignore", Shape: rule.ListOf(rule.Of(rule.Word)), Doc: "Paths that are set at creation, then left to others."},
		},
		Parse: parse,
	}}
}

type apply struct {
	manifest *expr.Template
	// name and namespace are the manifest's, where they are templates of their own.
	name, namespace *expr.Template
	// hasSeparateName is set when the child's identity can be rendered without the rest.
	hasSeparateName bool
	isRandom        bool
	kinds           []rule.Use
	ignore          []object.Path
	maxUnavailable  int
	// followsChart is set after a `helm` step. Other rules give Helm's annotations no meaning.
	followsChart bool

	adopt, recreate, keep, createOnly, accumulate bool
}

func parse(scope *rule.Scope, step *source.Node) rule.Action {
	a := &apply{
		adopt: step.Get("adopt").True(), recreate: step.Get("recreate").True(), keep: step.Get("keep").True(),
		createOnly: step.Get("createOnly").True(), accumulate: step.Get("accumulate").True(),
		ignore: scope.Paths(step.Get("ignore")), maxUnavailable: parseMaxUnavailable(scope, step),
	}
	a.followsChart = slices.ContainsFunc(scope.Rule.Attachments, func(a rule.Attachment) bool { return a.Kind == rule.ChartKind })
	if a.createOnly {
		scope = scope.WithRandom()
	}
	n := step.Get("apply")
	a.manifest = scope.Template(n)
	metadata := a.manifest.Field("metadata")
	a.name, a.namespace = metadata.Field("name"), metadata.Field("namespace")
	_, literalTop := a.manifest.Keys()
	_, literalMetadata := metadata.Keys()
	a.hasSeparateName = literalTop && (metadata == nil || literalMetadata)
	a.isRandom = a.manifest.IsRandom()

	a.parseKinds(scope, step)
	for _, t := range []*expr.Template{a.name, a.namespace} {
		if t.IsRandom() {
			scope.Problemf(t.Pos(), "%s", randomName)
		}
	}
	if generate := n.Get("metadata").Get("generateName"); generate != nil {
		scope.Problemf(generate.Pos, "%s", noGenerateName)
	}
	for _, item := range step.Get("ignore").Elements() {
		if path, err := object.ParsePath(item.Text()); err == nil && isIdentity(path) {
			scope.Problemf(item.Pos, "`%s` says which object this is, and cannot be ignored", path)
		}
	}
	return a
}

const (
	randomName     = "bcrypt and randomString cannot be part of a name or namespace: the child would never be found again"
	noGenerateName = "generateName is refused, as the child could never be found again; make a name with hash()"
)

func isIdentity(path object.Path) bool {
	return slices.Contains([]string{"apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.ownerReferences"}, path.String())
}

func (a *apply) parseKinds(scope *rule.Scope, step *source.Node) {
	a.kinds = scope.Kinds(step, step.Get("apply"), a.verbs()...)
	for i := range a.kinds {
		a.kinds[i].Name, a.kinds[i].Namespace = scope.FixedText(a.name), scope.FixedText(a.namespace)
	}
}

func (a *apply) verbs() []string {
	verbs := []string{"get", "list", "watch", "create", "patch"}
	if !a.keep || a.recreate {
		verbs = append(verbs, "delete")
	}
	return verbs
}

func (a *apply) Needs() rule.Needs {
	fields := &object.Projection{}
	for _, path := range a.ignore {
		fields.Merge(path.Projection())
	}
	for _, use := range a.kinds {
		fields.Merge(leftoverFields(use.GroupKind()))
		if a.maxUnavailable > 0 {
			fields.Merge(object.StaleReads(use.GroupKind()))
		}
	}
	return rule.Needs{
		Children: a.kinds, Manifest: a.manifest, ChildFields: fields,
		Keeps: a.keep, Adopts: a.adopt, Accumulates: a.accumulate, MaxUnavailable: a.maxUnavailable,
	}
}
