package expr

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
)

const maxItems = 10_000

// Value evaluates the template and keeps CEL's types. It returns nil if the
// result is absent: an empty optional or null.
func (t *Template) Value(vars Vars) (Value, error) {
	if t == nil {
		return nil, nil
	}
	if t.isConstant {
		return present(Data(t.constant, "")), nil
	}
	r := newRun(vars)
	v, err := r.value(t)
	if exceeded := r.chargeOutput(t); exceeded != nil {
		return nil, exceeded
	}
	return v, err
}

// JSON evaluates the template to JSON, or to nil if the result is absent. The
// result may share memory with the template and the variables, so it must not be changed.
func (t *Template) JSON(vars Vars) (any, error) {
	if t == nil {
		return nil, nil
	}
	if t.isConstant && t.bytes <= maxBytes {
		return t.constant, nil
	}
	return newRun(vars).result(t)
}

// Bool evaluates a condition. An absent result is false.
func (t *Template) Bool(vars Vars) (bool, error) {
	v, err := t.trimmedValue(vars)
	if v == nil {
		return false, err
	}
	b, ok := v.(types.Bool)
	if !ok {
		return false, t.fail(fmt.Errorf("expected true or false, got %s", typeName(v)))
	}
	return bool(b), nil
}

// Text evaluates the template to a scalar, as text. It reports false if the result is absent.
func (t *Template) Text(vars Vars) (string, bool, error) {
	v, err := t.Value(vars)
	if v == nil {
		return "", false, err
	}
	text, err := scalarText(v)
	if err == nil && len(text) > maxBytes {
		err = errTooLarge
	}
	if err != nil {
		return "", false, t.fail(err)
	}
	// The caller works through the text, even if it is merely shared.
	if err := budgetOf(vars).spend(t.node.Pos, len(text)/resultBytesPerUnit); err != nil {
		return "", false, err
	}
	return text, true, nil
}

// Items evaluates the list of a forEach. An absent list is empty, and absent items are left out.
func (t *Template) Items(vars Vars) ([]Value, error) {
	v, err := t.trimmedValue(vars)
	switch v := v.(type) {
	case nil:
		return nil, err
	case traits.Lister:
		n := length(v)
		if n > maxItems {
			return nil, t.fail(fmt.Errorf("the list has %d items, over the limit of 10,000", n))
		}
		items, budget := make([]Value, 0, n), budgetOf(vars)
		for i := range n {
			item := present(itemAt(v, i))
			if item == nil {
				continue
			}
			// A loop reads each item whole, to name it. A Lazy entry fails only the expression that reads it.
			cost, _ := traversalCost(item)
			if err := budget.spend(t.node.Pos, cost*bytesPerUnit/resultBytesPerUnit); err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	case traits.Mapper:
		return nil, t.fail(errors.New("expected a list, got a map; make a list of it with .transformList(k, v, {'key': k, 'value': v})"))
	case types.Int:
		return nil, t.fail(errors.New("expected a list, got int; to count from 0, use lists.range(n)"))
	}
	return nil, t.fail(fmt.Errorf("expected a list, got %s", typeName(v)))
}

// Time evaluates the template to a timestamp or an RFC 3339 string. An absent result is the zero time.
func (t *Template) Time(vars Vars) (time.Time, error) {
	v, err := t.trimmedValue(vars)
	if v == nil {
		return time.Time{}, err
	}
	at, err := asTime(v)
	if err != nil {
		return time.Time{}, t.fail(err)
	}
	return at, nil
}

// Escaped evaluates a string, passing each inserted value through escape. An
// absent value is an error. A nil template gives "".
func (t *Template) Escaped(vars Vars, escape func(string) (string, error)) (string, error) {
	if t == nil {
		return "", nil
	}
	if t.parts == nil {
		text, ok, err := t.Text(vars)
		if err == nil && !ok {
			err = t.fail(errAbsent)
		}
		return text, err
	}
	r := newRun(vars)
	text, _, err := r.text(t, escape)
	if exceeded := r.chargeOutput(t); exceeded != nil {
		return "", exceeded
	}
	return text, err
}

// trimmedValue is Value for places where a string makes no sense, so that the
// newline that ends a YAML block does not turn an expression into one.
func (t *Template) trimmedValue(vars Vars) (Value, error) {
	if t != nil {
		if x := t.soleExpression(); x != nil {
			return newRun(vars).evaluate(x)
		}
	}
	return t.Value(vars)
}

func (t *Template) fail(err error) error {
	if x := t.soleExpression(); x != nil {
		return x.fail(err)
	}
	return &Error{Pos: t.node.Pos, Err: err}
}

func asTime(v Value) (time.Time, error) {
	switch v := v.(type) {
	case types.Timestamp:
		return v.UTC(), nil
	case types.String:
		at, err := time.Parse(time.RFC3339, string(v))
		if err != nil {
			return time.Time{}, errors.New("the text is not an RFC 3339 time, such as 2030-01-02T15:04:05Z")
		}
		return at.UTC(), nil
	}
	return time.Time{}, fmt.Errorf("expected a timestamp, got %s", typeName(v))
}
