// Package lookup holds the actions get and list, which read objects from a
// watched cache. They never write.
package lookup

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Get returns the action that reads one object.
func Get() action.Type {
	return syntax("get", "Reads one object. The rule runs again when that object changes.",
		rule.Key{Name: "name", Required: true, Shape: rule.Of(rule.Text), Doc: "The object's name."},
		rule.Key{Name: "namespace", Shape: rule.Of(rule.Text), Doc: "The object's namespace. Default: the parent's."})
}

// List returns the action that reads many.
func List() action.Type {
	return syntax("list", "Reads a list of objects. The rule runs again when the list changes.",
		rule.Key{Name: "selector", Shape: rule.Of(rule.Any), Doc: "A label selector: a string, or matchLabels and matchExpressions."},
		rule.Key{Name: "namespace", Shape: rule.Of(rule.Text), Doc: "The namespace to list. Default: the parent's, or all namespaces with anyNamespace or a cluster-scoped parent."})
}

func syntax(key, doc string, keys ...rule.Key) action.Type {
	keys = append([]rule.Key{
		{Name: "apiVersion", Required: true, Shape: rule.Of(rule.Word), Doc: "The group and version."},
		{Name: "kind", Required: true, Shape: rule.Of(rule.Word), Doc: "The kind."},
	}, keys...)
	return action.Type{Syntax: rule.Syntax{
		Key: rule.Key{Name: key, Doc: doc, Shape: rule.RecordOf(keys...)},
		Parse: func(scope *rule.Scope, step *source.Node) rule.Action {
			return parse(scope, step.Get(key), key == "list")
		},
	}}
}

type lookup struct {
	use                       rule.Use
	isList                    bool
	name, namespace, selector *expr.Template
	fixedFilter               bool
}

func parse(scope *rule.Scope, n *source.Node, isList bool) *lookup {
	l := &lookup{use: scope.Use(n, "list", "watch"), isList: isList, namespace: scope.Text(n.Get("namespace"))}
	l.use.Namespace = scope.FixedText(l.namespace)
	if !isList {
		l.name = scope.Text(n.Get("name"))
		l.use.Name = scope.FixedText(l.name)
		l.fixedFilter = l.use.Name != ""
		return l
	}
	l.selector = scope.Template(n.Get("selector"))
	_, l.fixedFilter = scope.Fixed(l.selector)
	if _, isConstant := l.selector.Constant(); isConstant {
		if _, err := l.selection(nil); err != nil {
			problem := rule.ProblemOf(err, l.selector.Pos())
			scope.Problemf(problem.Pos, "%s", problem.Message)
		}
	}
	return l
}

func (l *lookup) Needs() rule.Needs {
	return rule.Needs{Lookups: []rule.Use{l.use}, YieldsList: l.isList}
}

// Observe implements action.Observer.
func (l *lookup) Observe(ctx context.Context, r *action.Run) (action.Result, error) {
	return l.Run(ctx, r)
}

func (l *lookup) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	query, err := l.query(r)
	if err != nil {
		return action.Result{}, err
	}
	found, err := r.Client.Lookup(ctx, query)
	if err != nil {
		return action.Result{}, err
	}
	objects := make([]object.Object, len(found))
	for i, seen := range found {
		objects[i] = r.Content(query.Kind, seen)
	}
	var value any = objects
	if !l.isList {
		value = append(objects, object.Object{})[0]
	}
	result := action.Ready(expr.Data(value, r.Step.ID))
	result.Found = len(found) > 0
	return result, nil
}

func (l *lookup) query(r *action.Run) (action.Query, error) {
	q := action.Query{FixedNamespace: l.use.Namespace != "", FixedFilter: l.fixedFilter}
	var err error
	if q.Name, err = r.Required(l.name, "name"); err != nil {
		return q, err
	}
	if q.Namespace, err = r.Required(l.namespace, "namespace"); err != nil {
		return q, err
	}
	if q.Selector, err = l.selection(r.Vars); err != nil {
		return q, err
	}
	if q.Kind, err = r.Client.Kind(l.use.GroupVersionKind); err != nil {
		return q, err
	}
	switch {
	case !l.isList:
		key, err := r.Locate(q.Kind, object.Key{Namespace: q.Namespace, Name: q.Name}, l.use.Pos)
		q.Namespace = key.Namespace
		return q, err
	case q.Namespace != "" || !r.Step.AnyNamespace:
		q.Namespace, err = r.Reach(q.Kind, q.Namespace, l.use.Pos)
	}
	return q, err
}

func (l *lookup) selection(vars expr.Vars) (labels.Selector, error) {
	if l.selector == nil {
		return labels.Everything(), nil
	}
	value, err := rule.Complete(l.selector, vars)
	if err != nil {
		return nil, err
	}
	selector, err := rule.Selector(value)
	if err != nil {
		return nil, &expr.Error{Pos: l.selector.Pos(), Err: err}
	}
	if selector.Empty() {
		return nil, source.Problem{Pos: l.selector.Pos(), Message: "the selector is empty, and would match everything; to list everything, leave `selector` out"}
	}
	return selector, nil
}
