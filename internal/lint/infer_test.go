package lint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// TestTypesAgreeWithEvaluation calls every function and operator on values of
// every type. Whatever evaluates must get no error, and have the type inferred.
func TestTypesAgreeWithEvaluation(t *testing.T) {
	t.Parallel()
	sources := []string{
		"1", "0", "1u", "1.5", "true", "'1'", "'a'", "'1.2.3.4'", "'1.2.3'", "'* * * * *'", "b'a'", "null", "[]", "[1, 2]", "['a']", "[[1]]", "[1.5]",
		"[1, 'a']", "[now]", "[duration('1s')]", "{}", "{'a': 1}", "{1: 'a'}", "now", "duration('1s')", "quantity('1')", "url('https://a/b')",
		"ip('1.2.3.4')", "cidr('1.2.3.0/24')", "semver('1.2.3')", "[optional.of(1)]",
	}
	values, types := expr.Bindings{"now": expr.Time(time.Unix(0, 0))}, map[string]typ{"now": plain(kindTimestamp)}
	env, functions := expr.NewEnv().WithRandom().With("now"), expr.Base().Functions()
	try := func(text string) (expr.Value, typ, Findings) {
		var problems source.Problems
		template := env.Template(source.NodeOf("${"+text+"}", source.Pos{Line: 1, Column: 1}), &problems)
		value, err := template.Value(values)
		if len(problems) > 0 || err != nil {
			return nil, typ{}, nil
		}
		c := &checker{rule: &rule.Rule{}, functions: functions, tested: map[string]bool{}}
		return value, c.template(template, scope{own: types}), c.findings
	}
	var names []string
	for i, text := range sources {
		name := fmt.Sprint("v", i)
		value, inferred, _ := try(text)
		if value == nil {
			value = expr.Data(nil, name)
		}
		values[name], types[name], env, names = value, inferred, env.With(name), append(names, name)
	}

	// Each _ is an operand. Comparisons that are never true, and .?a where there is never an a, are errors on purpose.
	forms := []string{
		"_ + _", "_ - _", "_ * _", "_ / _", "_ % _", "-_", "!_", "_ < _", "_ >= _", "_[_]", "_[?_]", "_.a", "_.?a.orValue(_)", "optional.of(_).or(_.?a)",
		"_.map(x, x)[0]", "_.filter(x, true)[0]", "_.all(k, v, k != null)", "_.transformList(k, v, k)[0]", "_.transformMap(k, v, k)[_]", "_.sortBy(x, x)[0]",
		"_.transformMapEntry(k, v, {v: k})[_]", "_.?a.optMap(x, [x])", "_[?0].optFlatMap(x, optional.of(x))", "math.greatest(_)", "math.least(_, _)",
		"(_ + _)[0]", "[?_[?0]][0]", "{?'a': _.?a}.a", "merge(_, _).a", "_.flatten()[0]", "optional.unwrap(_)[0]", "cel.bind(x, _, x)",
	}
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		for _, overload := range functions[name].OverloadDecls() {
			form, args := name, len(overload.ArgTypes())
			if overload.IsMemberFunction() {
				form, args = "_."+name, args-1
			}
			form += "(" + strings.Join(slices.Repeat([]string{"_"}, args), ", ") + ")"
			if !strings.ContainsAny(name, "_@") && !slices.Contains(forms, form) {
				forms = append(forms, form)
			}
		}
	}
	random, evaluated := rand.New(rand.NewPCG(1, 2)), 0
	for _, form := range forms {
		operands := strings.Count(form, "_")
		for i := range []int{1, len(names), len(names) * len(names), 300}[min(operands, 3)] {
			text := form
			for range operands {
				if operands > 2 {
					i = random.IntN(14)
				}
				text, i = strings.Replace(text, "_", names[i%len(names)], 1), i/len(names)
			}
			value, inferred, findings := try(text)
			if value == nil || len(findings) > 0 && strings.Contains(form, ".?a") && strings.Contains(findings[0].Message, "no field `a`") {
				continue
			}
			evaluated++
			if actual := kind(value.Type().TypeName()); findings.Count(Error) > 0 || !inferred.has(kindDyn) && !inferred.has(actual) {
				for j := range slices.Backward(names) {
					text = strings.ReplaceAll(text, names[j], sources[j])
				}
				t.Errorf("%s gives %s; inferred %s, with %v", text, actual, inferred, findings)
			}
		}
	}
	if evaluated < 1000 {
		t.Errorf("only %d expressions evaluated", evaluated)
	}
}
