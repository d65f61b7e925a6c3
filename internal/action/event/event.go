// Package event is the action that records a Kubernetes Event on the parent
// whenever its rendering changes.
package event

import (
	"bytes"
	"context"
	"encoding/json"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Type returns the action for the registry.
func Type() action.Type {
	return action.Type{Syntax: rule.Syntax{
		Key: rule.Key{Name: "event", Doc: "Records an Event on the parent, and again whenever its content changes.", Shape: rule.RecordOf(
			rule.Key{Name: "type", Shape: rule.Of(rule.Text), Doc: "Normal, the default, or Warning."},
			rule.Key{Name: "reason", Required: true, Shape: rule.Of(rule.Text), Doc: "One word in CamelCase."},
			rule.Key{Name: "message", Required: true, Shape: rule.Of(rule.Text), Doc: "A sentence that explains it to a reader."},
		)},
		Parse: parse,
	}}
}

type event struct{ eventType, reason, message *expr.Template }

const badType = "an Event's type is Normal or Warning, not %q"

func isType(text string) bool { return text == "" || text == action.Normal || text == action.Warning }

func parse(scope *rule.Scope, step *source.Node) rule.Action {
	n := step.Get("event")
	e := event{scope.Text(n.Get("type")), scope.Text(n.Get("reason")), scope.Text(n.Get("message"))}
	if text := scope.FixedText(e.eventType); !isType(text) {
		scope.Problemf(e.eventType.Pos(), badType, text)
	}
	return e
}

func (event) Needs() rule.Needs { return rule.Needs{KeepsState: true} }

// state is a stored format.
type state struct {
	Digest string `json:"digest"`
}

func (e event) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	rendered, err := e.render(r)
	if err != nil {
		return action.Result{}, err
	}
	last, err := r.State()
	if err != nil {
		return action.Result{}, err
	}
	// A struct of one string always encodes.
	next, _ := json.Marshal(state{Digest: object.Digest([]any{rendered.Type, rendered.Reason, rendered.Message})})
	if !bytes.Equal(last, next) {
		rendered.Reason, rendered.Message = masked(r, e.reason), masked(r, e.message)
		if err := r.Client.Event(ctx, rendered); err != nil {
			return action.Result{}, err
		}
		r.SaveState(next, false)
	}
	return action.Ready(expr.Data(object.Object{}, r.Step.ID)), nil
}

// masked renders again, for people, a template that has rendered without an error.
func masked(r *action.Run, t *expr.Template) string {
	text, _, _ := t.Masked(r.Vars, r.IsSecret, object.Hidden)
	return r.Redactor.Scrub(text)
}

func (e event) render(r *action.Run) (action.Event, error) {
	rendered := action.Event{Type: action.Normal}
	switch text, _, err := e.eventType.Text(r.Vars); {
	case err != nil:
		return rendered, err
	case !isType(text):
		r.Trace(e.eventType, text)
		return rendered, action.Mistakef(e.eventType.Pos(), badType, r.Quotable(text))
	case text != "":
		rendered.Type = text
	}
	var err error
	if rendered.Reason, err = r.Required(e.reason, "reason"); err != nil {
		return rendered, err
	}
	rendered.Message, _, err = e.message.Text(r.Vars)
	return rendered, err
}
