package rule

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// Restore returns an Auth with its templates compiled, and the params that they are to read. One that comes from a
// record takes what it has not stored from the params that the rule has now.
func (a *Auth) Restore(r *Rule) (*Auth, expr.Bindings, error) {
	if a.Templates != nil {
		return a, r.ParamVars(), nil
	}
	env := expr.NewEnv().With(VarParams, VarSecret)
	restored := *a
	restored.Templates = map[string]*expr.Template{}
	var problems source.Problems
	for key, data := range a.Stored {
		text := decodeStored(data)
		if text == nil {
			return nil, nil, errors.New("they were written out in the rule, and are not recorded; put the endpoint back into the rule")
		}
		restored.Templates[key] = env.Template(source.NodeOf(text, source.Pos{File: "the recorded endpoint"}), &problems)
	}
	if len(problems) > 0 {
		return nil, nil, fmt.Errorf("the recorded `auth` no longer compiles: %s", problems[0].Message)
	}
	return &restored, expr.Bindings{VarParams: expr.Data(overlay(r.Params, decodeStored(a.Params)), VarParams)}, nil
}

// decodeStored returns nil for what is absent. The record as a whole has been read as JSON already.
func decodeStored(data json.RawMessage) any {
	var value any
	_ = kjson.Unmarshal(data, &value)
	return value
}

// overlay returns base with the values of top in place of its own.
func overlay(base, top any) any {
	if top == nil {
		return base
	}
	fields, isMap := top.(map[string]any)
	if !isMap {
		return top
	}
	below, _ := base.(map[string]any)
	merged := map[string]any{}
	maps.Copy(merged, below)
	for key, value := range fields {
		merged[key] = overlay(below[key], value)
	}
	return merged
}
