package rule

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "sigs.k8s.io/json"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// Selector reads a label selector given as a string or as a map.
func Selector(value any) (labels.Selector, error) {
	const forms = "a selector is a string such as `app=web`, or a map with matchLabels or matchExpressions"
	var selector labels.Selector
	var err error
	switch v := value.(type) {
	case string:
		selector, err = labels.Parse(v)
	case map[string]any:
		var spec metav1.LabelSelector
		encoded, _ := json.Marshal(v)
		// A misspelt key must not select everything.
		strict, decodeErr := kjson.UnmarshalStrict(encoded, &spec)
		if err = errors.Join(append(strict, decodeErr)...); err != nil {
			return nil, fmt.Errorf("%s: %w", forms, err)
		}
		selector, err = metav1.LabelSelectorAsSelector(&spec)
	default:
		return nil, errors.New(forms)
	}
	if err != nil {
		return nil, fmt.Errorf("the selector is not valid: %w", err)
	}
	return selector, nil
}

// Complete renders a template in which nothing may be left out, because a
// missing part would widen what it selects.
func Complete(t *expr.Template, vars expr.Vars) (any, error) {
	if keys, ok := t.Keys(); ok {
		fields := make(map[string]any, len(keys))
		for _, key := range keys {
			value, err := Complete(t.Field(key), vars)
			if err != nil {
				return nil, err
			}
			fields[key] = value
		}
		return fields, nil
	}
	if elements := t.Elements(); elements != nil {
		items := make([]any, len(elements))
		for i, element := range elements {
			var err error
			if items[i], err = Complete(element, vars); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	value, err := t.JSON(vars)
	fields, _ := value.(map[string]any)
	if err == nil && (value == nil || len(fields) < len(t.Node().Entries())) {
		return nil, source.Problem{Pos: t.Pos(), Message: "this is empty, and cannot be left out"}
	}
	return value, err
}

// ProblemOf gives an evaluation error its position, or fallback if it has none.
func ProblemOf(err error, fallback source.Pos) source.Problem {
	var problem source.Problem
	if errors.As(err, &problem) {
		return problem
	}
	var evaluation *expr.Error
	if errors.As(err, &evaluation) {
		return source.Problem{Pos: evaluation.Pos, Message: evaluation.Err.Error()}
	}
	return source.Problem{Pos: fallback, Message: err.Error()}
}
