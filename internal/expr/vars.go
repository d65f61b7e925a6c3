package expr

import "fmt"

// Vars gives variables their values. Resolve is called only for a variable that
// is really evaluated, and its error is the cause of the evaluation's Error.
type Vars interface {
	Resolve(name string) (Value, error)
}

// Bindings is a fixed set of variables.
type Bindings map[string]Value

// Resolve implements Vars.
func (b Bindings) Resolve(name string) (Value, error) {
	v, ok := b[name]
	if !ok {
		return nil, fmt.Errorf("`%s` has no value here", name)
	}
	return v, nil
}

// Bind returns parent with one more variable. A nil v is null.
func Bind(parent Vars, name string, v Value) Vars {
	return &binding{parent: orNone(parent), name: name, value: v}
}

type binding struct {
	parent Vars
	name   string
	value  Value
}

func (b *binding) Resolve(name string) (Value, error) {
	if name == b.name {
		return b.value, nil
	}
	return b.parent.Resolve(name)
}

func orNone(vars Vars) Vars {
	if vars == nil {
		return Bindings(nil)
	}
	return vars
}
