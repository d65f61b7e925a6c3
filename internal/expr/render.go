package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"

	"yamtam.io/kindred/internal/source"
)

// buildsLittle is a cost at which an expression's result takes hardly any new memory.
const buildsLittle = 200

var errAbsent = errors.New("the value is absent, and one is needed here")

// run is the state of one evaluation of a template.
type run struct {
	vars   Vars
	budget *Budget
	out    output
	// isUse is set for a library's template, whose expressions all add to the cost of the one that uses it.
	isUse bool
	// missing is set while the expression is a field of a partial result, and collects what was absent.
	missing *[]*MissingError

	// The rest belongs to the expression being evaluated.
	start       source.Pos
	cost        int
	locals      []Value
	stack       []Value // arguments of the calls under way
	space       [4]Value
	lastPattern *pattern
	// built counts the results that the template is putting together.
	built tally
}

func newRun(vars Vars) *run {
	r := &run{vars: orNone(vars), budget: budgetOf(vars)}
	r.stack = r.space[:0]
	return r
}

// evaluate returns the value of x, or nil if it is absent.
func (r *run) evaluate(x *Expression) (v Value, err error) {
	defer func() {
		// What a library panics with could quote its input.
		if p := recover(); p != nil {
			v = nil
			err = x.fail(fmt.Errorf("internal error in a function (%T)", p))
		}
	}()
	if !r.isUse {
		// The cost limit keeps one expression short, so it is enough to stop between them.
		if err := r.budget.stopped(); err != nil {
			return nil, err
		}
		r.cost = 0
	}
	r.start = x.start
	if x.locals > len(r.locals) {
		r.locals = make([]Value, x.locals)
	}
	v = x.program(r)
	if !r.isUse {
		if err := r.budget.spend(x.start, 1+min(r.cost, overLimit)); err != nil {
			return nil, err
		}
	}
	// Checked apart from v, since || and && can absorb an error.
	if r.cost > costLimit {
		return nil, x.fail(errTooCostly)
	}
	if err := failure(v); err != nil {
		return nil, x.fail(err)
	}
	return present(v), nil
}

func (r *run) value(t *Template) (Value, error) {
	switch {
	case t.isConstant:
		return present(Data(t.constant, "")), nil
	case t.node.Kind == source.List:
		items, err := renderList(t, r.value)
		if err != nil {
			return nil, err
		}
		return List(items), nil
	case t.node.Kind == source.Map:
		return r.mapValue(t, r.value)
	case len(t.parts) == 1:
		v, err := r.evaluate(t.parts[0].Expression)
		if err != nil || r.isUse || r.cost < buildsLittle {
			return v, err
		}
		r.built.limit = passBytes
		r.built.add(v)
		if err := r.budget.holdBriefly(t.node.Pos, r.built.bytes); err != nil {
			return nil, err
		}
		return v, nil
	}
	text, ok, err := r.text(t, nil)
	if !ok {
		return nil, err
	}
	return types.String(text), nil
}

// mapValue keeps a map of strings, such as labels, as JSON, which the templates
// that insert it can then share without converting it.
func (r *run) mapValue(t *Template, render func(*Template) (Value, error)) (Value, error) {
	texts := make(map[string]any, len(t.entries))
	var entries map[Value]Value
	err := renderMap(r, t, render, func(key string, v Value) {
		if text, ok := v.(types.String); ok {
			texts[key] = string(text)
			return
		}
		if entries == nil {
			entries = make(map[Value]Value, len(t.entries))
		}
		entries[types.String(key)] = v
	})
	if err != nil {
		return nil, err
	}
	if entries == nil {
		return Data(texts, ""), nil
	}
	for key, text := range texts {
		entries[types.String(key)] = Data(text, "")
	}
	return newMap(entries), nil
}

// result is json for a whole template, which is charged for its size.
func (r *run) result(t *Template) (any, error) {
	json, err := r.json(t)
	if exceeded := r.chargeOutput(t); exceeded != nil {
		return nil, exceeded
	}
	return json, err
}

// chargeOutput charges for the text and the JSON that the run has put together.
func (r *run) chargeOutput(t *Template) error {
	long := r.out.longTextBytes
	if r.budget.limits.IsNamespaced {
		long = 0
	}
	return r.budget.spend(t.node.Pos, (r.out.bytes-long)/resultBytesPerUnit+long/longTextBytesPerUnit)
}

func (r *run) json(t *Template) (any, error) {
	var json any
	switch {
	case t.isConstant:
		json = t.constant
		r.out.bytes += t.bytes
	case t.node.Kind == source.List:
		items, err := renderList(t, r.json)
		if err != nil {
			return nil, err
		}
		json = items
		r.out.bytes += len(items) + len("[]")
	case t.node.Kind == source.Map:
		fields := make(map[string]any, len(t.entries))
		if err := renderMap(r, t, r.json, func(key string, v any) { fields[key] = v }); err != nil {
			return nil, err
		}
		json = fields
	case len(t.parts) == 1:
		v, err := r.evaluate(t.parts[0].Expression)
		if v == nil {
			return nil, err
		}
		if json, err = r.out.convert(v, 0); err != nil {
			return nil, t.fail(err)
		}
	default:
		text, ok, err := r.text(t, nil)
		if !ok {
			return nil, err
		}
		json = text
	}
	if err := r.out.grow(0); err != nil {
		return nil, t.fail(err)
	}
	return json, nil
}

// renderList renders the items of t. T is an interface, nil for an absent item.
func renderList[T comparable](t *Template, render func(*Template) (T, error)) ([]T, error) {
	var absent T
	items := make([]T, 0, len(t.items))
	for _, item := range t.items {
		v, err := render(item)
		if err != nil {
			return nil, err
		}
		if v != absent {
			items = append(items, v)
		}
	}
	return items, nil
}

// renderMap calls set for each entry of t whose key and value are both present.
func renderMap[T comparable](r *run, t *Template, render func(*Template) (T, error), set func(string, T)) error {
	var absent T
	var seen map[string]*Template
	if t.computedKeys {
		seen = make(map[string]*Template, len(t.entries))
	}
	for _, e := range t.entries {
		key := e.name()
		if !e.Key.isConstant {
			text, ok, err := r.text(e.Key, nil)
			if err != nil {
				return err
			}
			if !ok {
				continue
			}
			key = text
		}
		if seen != nil {
			if first := seen[key]; first != nil {
				return e.Key.fail(fmt.Errorf("this key comes out the same as the key `%s`", first.node.Text()))
			}
			seen[key] = e.Key
		}
		v, err := render(e.Value)
		if err != nil {
			return err
		}
		if v != absent {
			r.out.bytes += e.Key.bytes + len(":,")
			set(key, v)
		}
	}
	return nil
}

// text joins the parts of a string. It reports false if one is absent, which
// with an escape is an error.
func (r *run) text(t *Template, escape func(string) (string, error)) (string, bool, error) {
	var b strings.Builder
	for _, part := range t.parts {
		text := part.Literal
		if x := part.Expression; x != nil {
			v, err := r.evaluate(x)
			if err == nil && v == nil && escape != nil {
				err = x.fail(errAbsent)
			}
			if v == nil {
				return "", false, err
			}
			if text, err = scalarText(v); err != nil {
				return "", false, x.fail(t.explainBlock(v, err))
			}
			if escape != nil {
				if text, err = escape(text); err != nil {
					return "", false, x.fail(err)
				}
			}
		}
		if r.out.bytes+b.Len()+len(text) > maxBytes {
			return "", false, t.fail(errTooLarge)
		}
		b.WriteString(text)
	}
	r.out.bytes += b.Len() + len(`""`)
	return b.String(), true, nil
}

// explainBlock adds the likely cause when only white space makes t a longer string.
func (t *Template) explainBlock(v Value, err error) error {
	if _, isCollection := v.(traits.Iterable); isCollection && len(t.parts) > 1 && t.soleExpression() != nil {
		return fmt.Errorf("%w, or keep its type by removing the white space around ${...} (start a YAML block with >- or |-)", err)
	}
	return err
}
