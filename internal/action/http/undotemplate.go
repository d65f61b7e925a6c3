package http

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// undoTemplate makes the undo of a request from its response, when the undo reads the
// result. It holds all it needs, as the step may have left the rule by then.
// It is a stored format.
type undoTemplate struct {
	Result json.RawMessage `json:"result"`
	Undo   json.RawMessage `json:"undo"`
	// Vars holds what the two templates read of the pass.
	Vars map[string]json.RawMessage `json:"vars,omitempty"`
	// Libraries holds the library templates that they use.
	Libraries json.RawMessage `json:"libraries,omitempty"`
}

func (s *step) newUndoTemplate(vars expr.Vars) *undoTemplate {
	reads := map[string]*object.Projection{}
	templates := append(s.undo.templates(), s.result)
	for _, t := range templates {
		for name, read := range t.WideReads() {
			reads[name] = read.Merge(reads[name])
		}
	}
	delete(reads, varResponse)
	delete(reads, varResult)
	// What was parsed or rendered as JSON always encodes.
	result, _ := json.Marshal(s.result.Node().JSON())
	undo, _ := json.Marshal(s.undo.node.JSON())
	made := &undoTemplate{Result: result, Undo: undo, Vars: map[string]json.RawMessage{}}
	if used := expr.Used(templates...); used != nil {
		made.Libraries, _ = json.Marshal(used)
	}
	for name, read := range reads {
		// A variable with no value may stand in a branch that is never taken.
		var content any
		if value, err := vars.Resolve(name); err == nil && name != rule.VarNow {
			content, _ = expr.JSON(value)
		}
		made.Vars[name], _ = json.Marshal(read.Apply(content))
	}
	return made
}

// hasEncoding reports whether the undo has a form or a text, which an earlier release would leave out.
func (u *undoTemplate) hasEncoding() bool {
	undo := asObject(decode(u.Undo))
	return undo[encodingForm] != nil || undo[encodingText] != nil
}

// render returns the undo of q, given its reply.
func (u *undoTemplate) render(q *request, reply object.Object, now time.Time) (*request, error) {
	vars := expr.Bindings{}
	for name, data := range u.Vars {
		vars[name] = expr.Data(decode(data), name)
	}
	vars[rule.VarNow] = expr.Time(now)
	env := expr.NewEnv().With(slices.Collect(maps.Keys(vars))...).With(varResponse, varResult)
	var problems source.Problems
	pos := source.Pos{File: "the recorded step"}
	env = env.WithUsed(source.NodeOf(decode(u.Libraries), pos), &problems)
	compile := func(n *source.Node) *expr.Template {
		if n == nil {
			return nil
		}
		return env.Template(n, &problems)
	}
	result := compile(source.NodeOf(decode(u.Result), pos))
	undo := newRequestTemplate(source.NodeOf(decode(u.Undo), pos), compile, compile)
	if len(problems) > 0 {
		return nil, errors.New("the recorded step no longer compiles")
	}
	data, err := resultOf(result, vars, reply)
	if err != nil {
		return nil, err
	}
	return undo.render(withResult(vars, data), q.Endpoint, q.Secret)
}

func withResult(vars expr.Vars, result json.RawMessage) expr.Vars {
	return expr.Bind(vars, varResult, expr.Data(valueOf(result), varResult))
}
