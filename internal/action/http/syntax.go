// Package http is the action that calls an outside service, remembers what it
// sent, and undoes it. A parent never chooses the host, and what is inserted
// into a request never leaves its path segment, query value or header.
package http

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// The variables that the action adds.
const (
	varResponse = "response"
	varResult   = "result"
)

// Type returns the action for the registry.
func Type() action.Type {
	clients := newClients()
	keys := slices.Concat(
		[]rule.Key{{Name: "endpoint", Required: true, Shape: rule.Of(rule.Word), Doc: "One of the rule's endpoints."}},
		requestKeys(),
		[]rule.Key{
			{Name: "result", Shape: rule.Of(rule.Any), Doc: "A template for the step's value. It can read response.status, response.headers and response.body."},
			{Name: "every", Shape: rule.Of(rule.Duration), Doc: "Sends the request again after this long."},
			{Name: "undo", Shape: rule.RecordOf(requestKeys()...), Doc: "The request that reverses this one when the step or its parent goes away. It may read result."},
			updateKey(), checkKey(),
		})
	return action.Type{
		Syntax: rule.Syntax{
			Key:   rule.Key{Name: "http", Shape: rule.RecordOf(keys...), Doc: "Sends an HTTP request, and again whenever its content changes."},
			Parse: func(scope *rule.Scope, n *source.Node) rule.Action { return parse(scope, n.Get("http"), clients) },
		},
		Cleanup: func(ctx context.Context, r *action.Run) error { return cleanUp(ctx, r, clients) },
	}
}

func requestKeys() []rule.Key {
	return []rule.Key{
		{Name: "method", Shape: rule.Of(rule.Text), Doc: "The HTTP method. Default: POST if there is a body, and otherwise GET."},
		{Name: "path", Shape: rule.Of(rule.Text), Doc: "Appended to the endpoint's URL. Inserted values are escaped."},
		{Name: "query", Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(), Doc: "Query parameters: scalars, or lists of them."},
		{Name: "headers", Shape: rule.DictOf(rule.Of(rule.Text)).OrComputed(), Doc: "Request headers."},
		{Name: "body", Shape: rule.Of(rule.Any), Doc: "The request body, which is sent as JSON."},
		{Name: encodingForm, Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(), Doc: "In place of body: fields that are sent URL-encoded."},
		{Name: encodingText, Shape: rule.Of(rule.Text), Doc: "In place of body: text that is sent as it is."},
		{Name: "accept", Shape: rule.ListOf(rule.Of(rule.Count)), Doc: "The status codes that mean success. Default: 2xx."},
		{Name: "newKeyAfter", Shape: rule.ListOf(rule.Of(rule.Count)), Doc: "The status codes after which a retry gets a new Idempotency-Key. Default: none."},
	}
}

type step struct {
	clients  *clients
	endpoint rule.Endpoint
	request  *requestTemplate
	// undo and result are nil if the step has none.
	undo   *requestTemplate
	result *expr.Template
	every  time.Duration
	// update and check are nil if the step has none.
	update *update
	check  *check

	undoReadsResult bool
	// undoReadsNow keeps a stored undo from being rewritten on every pass.
	undoReadsNow bool
}

// requestTemplate is the templates of one request.
type requestTemplate struct {
	node                               *source.Node
	method, path, query, headers, body *expr.Template
	form, text                         *expr.Template
	accept, newKeyAfter                []int
}

func parse(scope *rule.Scope, n *source.Node, clients *clients) *step {
	s := &step{clients: clients, every: rule.DurationOf(n.Get("every"), 0), request: parseRequest(scope, n)}
	name := n.Get("endpoint")
	endpoint, known := scope.Rule.Endpoints[name.Text()]
	s.endpoint = endpoint
	if !known && name.Text() != "" {
		hint := source.Suggest(name.Text(), slices.Sorted(maps.Keys(scope.Rule.Endpoints)))
		if hint == "" {
			hint = "; list it under `endpoints`"
		}
		scope.Problemf(name.Pos, "there is no endpoint `%s`%s", name.Text(), hint)
	}
	s.result = scope.With(responseLocal()).Template(n.Get("result"))
	if undo := n.Get("undo"); undo != nil {
		s.undo = parseRequest(scope.With(rule.Local{Name: varResult, IsStepValue: true}), undo)
		s.undoReadsResult, s.undoReadsNow = s.undo.reads(varResult), s.undo.reads(rule.VarNow)
		if s.result == nil && s.undoReadsResult {
			scope.Problemf(undo.Pos, "the undo reads `result`, and the step has none")
		}
	}
	s.parseResource(scope, n)
	return s
}

func responseLocal() rule.Local {
	return rule.Local{Name: varResponse, Shape: rule.RecordOf(
		rule.Key{Name: "body", Shape: rule.Of(rule.Any)},
		rule.Key{Name: "headers", Shape: rule.DictOf(rule.Of(rule.Any))},
		rule.Key{Name: "status", Shape: rule.Of(rule.Count)})}
}

func parseRequest(scope *rule.Scope, n *source.Node) *requestTemplate {
	f := newRequestTemplate(n, scope.Text, scope.Template)
	f.checkOneBody(scope)
	if method := scope.FixedText(f.method); method != "" && !isMethod(method) {
		scope.Problemf(f.method.Pos(), "%s", badMethod)
	}
	if text := n.Get("path").Text(); strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		scope.Problemf(f.path.Pos(), "a path is appended to the endpoint's url: the host goes there")
	}
	for _, header := range n.Get("headers").Entries() {
		if problem := headerProblem(header.Key); problem != "" && !strings.Contains(header.Key, "${") {
			scope.Problemf(header.Pos, "%s", problem)
		}
	}
	for _, item := range slices.Concat(n.Get("accept").Elements(), n.Get("newKeyAfter").Elements()) {
		if code, ok := item.JSON().(int64); ok && (code < 200 || code > 599) {
			scope.Problemf(item.Pos, "%d is not a final HTTP status code", code)
		}
	}
	return f
}

func newRequestTemplate(n *source.Node, text, template func(*source.Node) *expr.Template) *requestTemplate {
	return &requestTemplate{
		node: n, method: text(n.Get("method")), path: text(n.Get("path")),
		query: template(n.Get("query")), headers: template(n.Get("headers")), body: template(n.Get("body")),
		form: template(n.Get(encodingForm)), text: text(n.Get(encodingText)),
		accept: codes(n.Get("accept")), newKeyAfter: codes(n.Get("newKeyAfter")),
	}
}

func codes(n *source.Node) (list []int) {
	for _, item := range n.Elements() {
		code, _ := item.JSON().(int64)
		list = append(list, int(code))
	}
	return list
}

func (f *requestTemplate) templates() []*expr.Template {
	return []*expr.Template{f.method, f.path, f.query, f.headers, f.body, f.form, f.text}
}

func (f *requestTemplate) reads(variable string) bool {
	return slices.ContainsFunc(f.templates(), func(t *expr.Template) bool { return t.Reads()[variable] != nil })
}

func (s *step) Needs() rule.Needs {
	return rule.Needs{KeepsState: true, Undoes: s.undo != nil && s.endpoint.URL != "", Yields: s.result}
}
