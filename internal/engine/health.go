package engine

import (
	"cmp"
	"errors"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// judge returns the health of a step that has its result.
func judge(s *Step, scope expr.Vars, result action.Result) (object.Health, error) {
	if result.IsStale {
		return result.Health, nil
	}
	return healthOf(s.Step, expr.Bind(scope, s.Step.ID, s.value), result.Health)
}

// healthOf lets readyWhen and failedWhen replace the built-in readiness. A field
// that the step's own object does not have yet makes either false.
func healthOf(step *rule.Step, scope expr.Vars, health object.Health) (object.Health, error) {
	holds := func(t *expr.Template) (bool, string, error) {
		result, err := t.Bool(scope)
		if missing, ok := errors.AsType[*expr.MissingError](err); ok && missing.Origin == step.ID {
			return false, "waiting for " + missing.Field, nil
		}
		return result, "", err
	}
	if step.FailedWhen != nil {
		failed, _, err := holds(step.FailedWhen)
		if err != nil || failed {
			return object.Health{Failed: true, Message: "failedWhen holds: " + conditionText(step.FailedWhen)}, err
		}
		health.Failed = false
	}
	if step.ReadyWhen != nil {
		ready, missing, err := holds(step.ReadyWhen)
		if err != nil || ready {
			return object.Health{Ready: true}, err
		}
		if !health.Failed {
			health = object.Health{Message: cmp.Or(missing, "waiting for "+conditionText(step.ReadyWhen))}
		}
	}
	return health, nil
}

func stateOfHealth(health object.Health) State {
	switch {
	case health.Failed:
		return Failed
	case health.Ready:
		return Ready
	}
	return Unready
}
