// Package exec is the action that runs a plug-in: a pure function from JSON to
// documents, in any language. No shell is involved, and a parent chooses only its input.
package exec

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/process"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

const (
	defaultTimeout = 30 * time.Second
	// maxRunning bounds the processes of one step.
	maxRunning = 16
)

// Type returns the action for the registry.
func Type() action.Type {
	return action.Type{Syntax: rule.Syntax{
		Key: rule.Key{Name: "exec", Doc: "Runs a plug-in. The step's value is the list of documents that it prints.", Shape: rule.RecordOf(
			rule.Key{Name: "command", Required: true, Shape: rule.ListOf(rule.Of(rule.Word)), Doc: "The program and its arguments. They cannot contain expressions."},
			rule.Key{Name: "input", Shape: rule.Of(rule.Any), Doc: "A template, passed as JSON on standard input."},
			rule.Key{Name: "timeout", Shape: rule.Of(rule.Duration), Doc: "How long the program may run. Default: 30s."},
		)},
		UsesPod: true,
		Parse:   parse,
	}}
}

type plugin struct {
	command []string
	dir     string
	input   *expr.Template
	timeout time.Duration
	running process.Pool
}

func parse(scope *rule.Scope, step *source.Node) rule.Action {
	n := step.Get("exec")
	p := &plugin{
		dir: scope.Rule.Dir, input: scope.Template(n.Get("input")),
		timeout: rule.DurationOf(n.Get("timeout"), defaultTimeout), running: make(process.Pool, maxRunning),
	}
	for _, word := range n.Get("command").Elements() {
		p.command = append(p.command, strings.ReplaceAll(word.Text(), "$${", "${"))
	}
	if command := n.Get("command"); command != nil && command.Kind == source.List && len(p.command) == 0 {
		scope.Problemf(command.Pos, "the command is empty: give a program and its arguments")
	}
	if !scope.Options.AllowExec {
		scope.Problemf(n.Pos, "`exec` runs a program on this machine, and needs --allow-exec")
	}
	return p
}

func (*plugin) Needs() rule.Needs { return rule.Needs{YieldsList: true} }

func (p *plugin) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	input, err := p.input.JSON(r.Vars)
	if err != nil {
		return action.Result{}, err
	}
	data, err := json.Marshal(input)
	if err != nil {
		return action.Result{}, err
	}
	reply, err := r.Call(ctx, action.Call{
		Key:   object.Digest([]any{p.dir, strings.Join(p.command, "\x00"), string(data)}),
		Title: p.command[0], Pure: true, NeedsReply: true,
		Do: func(ctx context.Context) (any, error) { return p.run(ctx, data) },
	})
	if err != nil {
		return action.Result{}, err
	}
	return r.Documents(reply.Value), nil
}
