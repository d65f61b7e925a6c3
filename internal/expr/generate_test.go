package expr_test

import (
	"math/rand/v2"
	"strings"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// generator makes random data, and expressions over it, from so few names that they often fit.
type generator struct {
	*rand.Rand
	// nulls allows null and the empty key.
	nulls bool
}

func (g generator) object(depth int) map[string]any {
	fields := map[string]any{}
	for _, key := range []string{"a", "b", "c", ""} {
		if g.IntN(8) > 0 && (key != "" || g.nulls) {
			fields[key] = g.data(depth - 1)
		}
	}
	return fields
}

func (g generator) list(depth int) []any {
	items := make([]any, g.IntN(4))
	for i := range items {
		items[i] = g.data(depth - 1)
	}
	return items
}

func (g generator) data(depth int) any {
	switch n := g.IntN(10); {
	case depth > 0 && n < 6:
		return g.object(depth)
	case depth > 0 && n < 8:
		return g.list(depth)
	case g.nulls && g.IntN(4) == 0:
		return nil
	}
	return pick[any](g.Rand, "a", "b", "", int64(0), int64(1), 1.5, true, false)
}

// expression expands E (any value), L (a list), O (an optional), B (a boolean),
// F (a field) and V (a variable) in form. X stands for an E that also sees x.
func (g generator) expression(form string, depth int, bound bool) string {
	var out strings.Builder
	for i, c := range form {
		if !strings.ContainsRune("ELOBFVXT", c) || i+1 < len(form) && 'a' <= form[i+1] && form[i+1] <= 'z' {
			out.WriteRune(c)
			continue
		}
		inner := bound || c == 'X' || c == 'T'
		out.WriteString(g.expression(g.form(c, depth, inner), depth-1, inner))
	}
	return out.String()
}

func (g generator) form(symbol rune, depth int, bound bool) string {
	choose := func(leaves int, forms ...string) string {
		if depth <= 0 {
			forms = forms[:leaves]
		}
		return pick(g.Rand, forms...)
	}
	switch symbol {
	case 'F':
		return pick(g.Rand, "a", "b", "c")
	case 'V':
		if bound && g.IntN(3) > 0 {
			return "x"
		}
		return "self"
	case 'L':
		return choose(2, "items", "items", "[E, E]", "[?O]", "L.filter(x, T)", "L.map(x, X)", "L.map(x, T, x)", "(L + L)", "dyn(E)",
			"L.transformList(i, x, X)", "L.reverse()", "(B ? L : L)", "L.sortBy(x, hash(X))", "L.distinct()", "L.slice(0, 1)", "cel.bind(x, L, x)")
	case 'O':
		return choose(2, "V.?F", "V.?F.F", "dyn(E).?F", "L[?0]", "L[?1].F", "dyn(E)[?'F']", "O.or(O)", "O.optMap(x, dyn(X))", "L.first()", "L.last()",
			"optional.of(dyn(E))", "optional.ofNonZeroValue(dyn(E))", "L[?size(L) - 1]")
	case 'B', 'T':
		return choose(2, "has(V.F)", "('F' in V)", "has(dyn(E).F)", "('F' in dyn(E))", "(dyn(E) == E)", "(B && B)", "(B || B)", "!B", "O.hasValue()",
			"L.exists(x, T)", "L.all(x, T)", "L.exists_one(x, T)", "(size(L) > 1)", "(dyn(E) in L)", "(type(E) == map)")
	}
	return choose(4, "V.F", "V.F.F", "V", "dyn(1)", "dyn(E).F", "dyn(E)['F']", "dyn(E)[0]", "L[0]", "self[E]", "O.orValue(dyn(E))", "O.value()", "dyn(L)", "dyn(B)",
		"(B ? dyn(E) : dyn(E))", "dyn({'a': E, ?'b': O})", "cel.bind(x, dyn(E), X)", "dyn(size(dyn(E)))", "dyn(merge(E, E))", "dyn(toJson(E))",
		"dyn(dyn(E).transformMap(k, x, X))")
}
