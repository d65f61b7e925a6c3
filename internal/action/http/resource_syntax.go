package http

import (
	"errors"
	"maps"
	"net/url"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// The names of the two requests in a rule. Records store them too.
const (
	keyUpdate = "update"
	keyCheck  = "check"
)

const defaultCheckEvery = 5 * time.Minute

// update is the request that changes a resource in place.
type update struct {
	*requestTemplate
	// result is nil if the update has none of its own.
	result *expr.Template
	// every is the step's, as a repeat of the step's own request would make another resource.
	every time.Duration
}

// check is the request that reads a resource.
type check struct {
	*requestTemplate
	// matches is nil if the resource only has to exist.
	matches *expr.Template
	every   time.Duration
}

func updateKey() rule.Key {
	keys := append(requestKeys(), rule.Key{Name: "result", Shape: rule.Of(rule.Any), Doc: "A template for the step's new value. It can read response and the result so far. Default: the step's own template."})
	for i := range keys {
		if keys[i].Name == "method" {
			keys[i].Doc = "The HTTP method. Default: PUT."
		}
	}
	return rule.Key{
		Name: keyUpdate, Shape: rule.RecordOf(keys...),
		Doc: "The request to send for later changes, once the first request has succeeded. It may read result. Its path, headers and body default to the step's.",
	}
}

func checkKey() rule.Key {
	return rule.Key{Name: keyCheck, Doc: "Checks regularly that the remote resource still exists, and creates it again after a 404 or 410. It may read result.", Shape: rule.RecordOf(
		rule.Key{Name: "path", Required: true, Shape: rule.Of(rule.Text), Doc: "Where to GET the resource."},
		rule.Key{Name: "query", Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(), Doc: "Query parameters: scalars, or lists of them."},
		rule.Key{Name: "headers", Shape: rule.DictOf(rule.Of(rule.Text)).OrComputed(), Doc: "Request headers. Default: the step's."},
		rule.Key{Name: "every", Shape: rule.Of(rule.Text), Doc: "The time between two checks. It may read params. Default: 5m."},
		rule.Key{Name: "matches", Shape: rule.Of(rule.Test), Doc: "Says whether response shows the resource as it should be. If it is false, update is sent."},
	)}
}

func (s *step) parseResource(scope *rule.Scope, n *source.Node) {
	if s.result != nil {
		scope = scope.With(rule.Local{Name: varResult, IsStepValue: true})
	}
	answered := scope.With(responseLocal())
	if node := n.Get(keyUpdate); node != nil {
		s.update = &update{requestTemplate: parseRequest(scope, node), result: answered.Template(node.Get("result")), every: s.every}
		s.every = 0
	}
	node := n.Get(keyCheck)
	if node == nil {
		return
	}
	s.check = &check{
		requestTemplate: parseRequest(scope, node), matches: answered.Test(node.Get("matches")),
		every: parsePeriod(scope, node.Get("every")),
	}
	if s.check.matches != nil && s.update == nil {
		scope.Problemf(s.check.matches.Pos(), "a false `matches` sends `update`, and the step has none")
	}
}

func parsePeriod(scope *rule.Scope, n *source.Node) time.Duration {
	if n == nil {
		return defaultCheckEvery
	}
	period, err := time.ParseDuration(scope.FixedText(scope.Text(n)))
	if err != nil || period <= 0 {
		scope.Problemf(n.Pos, "`every` must be a duration above zero, such as 30s or 5m, and may read only params")
		return defaultCheckEvery
	}
	return period
}

// resourceVars returns the variables of an update or a check. Without a result of the step's own, `result` may name another step.
func (s *step) resourceVars(vars expr.Vars, last *done) expr.Vars {
	if s.result == nil {
		return vars
	}
	return withResult(vars, last.Result)
}

// renderOwn renders what an update or a check says itself.
func (s *step) renderOwn(r *action.Run, f *requestTemplate, vars expr.Vars) (*request, error) {
	q, err := f.render(vars, s.endpoint, r.Step.Secret)
	if missing, ok := errors.AsType[*expr.MissingError](err); ok && missing.Origin == varResult && s.result != nil {
		return nil, action.Mistakef(f.node.Pos, "the recorded result does not have what this request reads: %s", missing.Error())
	}
	if err == nil && s.endpoint.Auth != nil && f.path.Reads()[varResult] != nil && strings.Contains(q.Path, url.PathEscape(object.Hidden)) {
		// The answer would be 404, and the resource would be made again.
		return nil, action.Mistakef(f.path.Pos(), "the result that this path reads repeats a credential, and is masked; move what is not secret out of `auth`")
	}
	return q, err
}

// lookupDigest identifies how a request finds a resource, whichever result it is given. Records store it.
func (f *requestTemplate) lookupDigest(vars expr.Vars) string {
	var parts []any
	for _, t := range [...]*expr.Template{f.method, f.path, f.query} {
		if t == nil {
			continue
		}
		values := map[string]any{}
		for name, read := range t.WideReads() {
			if name == varResult || name == rule.VarNow {
				continue
			}
			// A variable with no value may stand in a branch that is never taken.
			if value, err := vars.Resolve(name); err == nil {
				content, _ := expr.JSON(value)
				values[name] = read.Apply(content)
			}
		}
		parts = append(parts, t.Node().JSON(), values)
		if used := expr.Used(t); used != nil {
			parts = append(parts, used)
		}
	}
	return object.Digest(parts)
}

// inherit gives q the path and the headers of the step's own request, unless f has its own. The query goes
// with the path, as it may name the resource. They are taken as rendered, since `result` may mean another step there.
func (f *requestTemplate) inherit(q, from *request) {
	if f.path == nil {
		q.Path = from.Path
	}
	if f.path == nil && f.query == nil {
		q.Query = from.Query
	}
	if f.headers == nil {
		q.Headers = maps.Clone(from.Headers)
	}
}
