package expr

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"yamtam.io/kindred/internal/object"
)

// Value is a CEL value. It is immutable and safe to share.
type Value = ref.Val

// Data wraps JSON without copying it. Everything reached through the result
// belongs to the variable origin, which a MissingError then names.
func Data(json any, origin string) Value { return wrap(json, place{step: origin}) }

// Rooted returns v, with the maps and lists in it attributed to origin.
func Rooted(v Value, origin string) Value {
	if v == nil {
		return nil
	}
	return wrap(v, place{step: origin})
}

// List makes a list of values, which keep their origins. A nil item is null.
func List(items []Value) Value {
	if slices.Contains(items, nil) {
		items = slices.Clone(items)
		for i, item := range items {
			items[i] = orNull(item)
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

// Lazy makes a map whose entries are computed on each access. An error from get
// is the cause of the evaluation's Error, also under has() and .?.
func Lazy(origin string, keys []string, get func(key string) (Value, error)) Value {
	return &mapping{at: place{step: origin}, lazy: &lazyEntries{keys: keys, get: get}}
}

// Time makes a timestamp.
func Time(t time.Time) Value { return types.Timestamp{Time: t.UTC()} }

// place is where a map or list was found. It is only spelled out for an error.
type place struct {
	parent *place
	step   string // the origin at the root; below it a piece of path, or "" for an index
	index  int
}

// computedStep stands for a key that is not written in the expression.
const computedStep = "[...]"

func fieldStep(key string) string {
	if IsIdentifier(key) {
		return "." + key
	}
	return "[" + strconv.Quote(key) + "]"
}

// missing returns the error for reading step below p, or nil if p has no origin.
func (p *place) missing(step string) *MissingError {
	steps := []string{step}
	for ; p.parent != nil; p = p.parent {
		if p.step == "" {
			steps = append(steps, "["+strconv.Itoa(p.index)+"]")
		} else {
			steps = append(steps, p.step)
		}
	}
	if p.step == "" {
		return nil
	}
	slices.Reverse(steps)
	return &MissingError{Origin: p.step, Field: p.step + strings.Join(steps, "")}
}

// wrap makes a Value of JSON or of another Value, found at the given place.
func wrap(v any, at place) Value {
	switch v := v.(type) {
	case nil:
		return types.NullValue
	case string:
		return types.String(v)
	case int64:
		return types.Int(v)
	case bool:
		return types.Bool(v)
	case float64:
		return types.Double(v)
	case map[string]any:
		return &mapping{at: at, json: v}
	case object.Object:
		return &mapping{at: at, json: v}
	case []any:
		return &sequence{at: at, json: v}
	case []object.Object:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = map[string]any(item)
		}
		return &sequence{at: at, json: items}
	case *mapping:
		moved := *v
		moved.at = at
		return &moved
	case *sequence:
		moved := *v
		moved.at = at
		return &moved
	case traits.Mapper:
		return &mapping{at: at, computed: v}
	case traits.Lister:
		return &sequence{at: at, computed: v}
	case *types.Optional:
		if v.HasValue() {
			return types.OptionalOf(wrap(v.GetValue(), at))
		}
		return v
	case Value:
		return v
	}
	return wrap(types.DefaultTypeAdapter.NativeToValue(v), at)
}

// present unwraps optionals, and returns nil for an empty one and for null.
func present(v Value) Value {
	for {
		switch o := v.(type) {
		case types.Null:
			return nil
		case *types.Optional:
			if !o.HasValue() {
				return nil
			}
			v = o.GetValue()
		default:
			return v
		}
	}
}

func orNull(v Value) Value {
	if v == nil {
		return types.NullValue
	}
	return v
}

// length returns the number of items or entries in v, or of bytes in a string.
func length(v Value) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case traits.Sizer:
		n, _ := v.Size().(types.Int)
		return int(n)
	}
	return 0
}
