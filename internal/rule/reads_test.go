package rule_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

const podsLibrary = `---
apiVersion: kindred.yamtam.io/v1
kind: Library
metadata: {name: lib}
spec:
  templates:
    count: {args: [l], value: "${size(l)}"}
    having: {args: [l], value: "${l.filter(x, has(x.a))}"}
    firsts: {args: [l], value: "${lib.having(l).map(x, x.a)}"}
    join: {args: [l, m], value: "${l + m}"}
    either: {args: [c, l, m], value: "${c ? l : m}"}
    summary: {args: [l], value: {n: "${lib.count(l)}", b: "${l.exists(x, x.?b.orValue(0) == 1)}"}}
`

// loadWithList loads a rule whose first step lists a kind as `all`.
func loadWithList(t *testing.T, kind, steps, status string) *rule.Rule {
	t.Helper()
	spec := fmt.Sprintf("imports: [lib]\nsteps: [{id: all, list: {apiVersion: v1, kind: %s}}, %s]\nstatus: {out: %q}", kind, steps, "${"+status+"}")
	set, err := load(document(spec) + "\n" + podsLibrary)
	if err != nil {
		t.Fatalf("%s\n%v", spec, err)
	}
	return set.Rules[0]
}

func TestAListKeepsOnlyWhatIsRead(t *testing.T) {
	t.Parallel()
	item, _ := object.Decode([]byte(`{"a":{"x":1,"y":2},"b":1,"c":2}`))
	for _, c := range [][3]string{
		{``, `size(all)`, `{}`},
		{``, `all.exists(p, p.b == 1) && all.all(p, p.a.x == 1)`, `{"a":{"x":1},"b":1}`},
		{``, `all.filter(p, p.b == 1).map(p, p.a).map(a, a.y)`, `{"a":{"y":2},"b":1}`},
		{``, `(all + all).sortBy(p, p.c).reverse()[0].b`, `{"b":1,"c":2}`},
		{``, `lib.firsts(all).map(a, a.x)`, `{"a":{"x":1}}`},
		{``, `lib.summary(all)`, `{"b":1}`},
		{``, `lib.count(all[0].a)`, `{"a":{"x":1,"y":2}}`},
		{`{id: v, value: "${lib.having(all)}"}, {id: w, value: "${v.filter(p, p.b == 1)}"}`, `size(w)`, `{"a":{},"b":1}`},
		{`{id: v, value: "${all}"}, {id: w, forEach: "${v}", when: "${item.b == 1}", value: "${item.a}"}`, `w.map(a, a.x)`, `{"a":{"x":1},"b":1}`},
		// An item that is no object is named by all that it holds.
		{`{id: w, forEach: "${all.map(p, p.a)}", value: "${item.x}"}`, `w`, `{"a":{"x":1,"y":2}}`},
		{`{id: v, value: "${all.filter(p, true)}"}`, `toJson(v)`, `{"a":{"x":1,"y":2},"b":1,"c":2}`},
	} {
		kept, _ := object.Encode(loadWithList(t, "Pod", c[0], c[1]).Reads("all").Apply(item))
		if string(kept) != c[2] {
			t.Errorf("%s %s keeps %s, want %s", c[0], c[1], kept, c[2])
		}
	}
}

func TestCountingSecretsDoesNotReadTheirData(t *testing.T) {
	t.Parallel()
	r := loadWithList(t, "Secret", `{id: each, forEach: "${all.map(s, s.metadata.name)}", value: "${item}"}`, "size(all)")
	if r.StatusIsSecret || r.Reads("all").At("data") != nil || r.Step("each").Secret {
		t.Error("the data counts as read")
	}
	if !r.Step("each").HashesItems || !r.WideReads("all").IsWhole() {
		t.Error("the keys of the items, or the roles, differ from those of the first release")
	}
	if r := loadWithList(t, "Secret", "", "all.map(s, s.data).map(d, d.a)"); !r.StatusIsSecret {
		t.Error("the data does not count as read")
	}
}

func randomData(random *rand.Rand, depth int) any {
	switch n := random.IntN(10); {
	case depth <= 0 || n == 0:
		return int64(random.IntN(2))
	case n == 1:
		return []any{randomData(random, depth-1), randomData(random, depth-1)}
	}
	fields := map[string]any{}
	for _, key := range []string{"a", "b", "c"} {
		if random.IntN(8) > 0 {
			fields[key] = randomData(random, depth-1)
		}
	}
	return fields
}

// randomForm replaces each $ in form by an expression that is mostly a list, made from some variables.
func randomForm(random *rand.Rand, form string, variables []string, depth int) string {
	forms := []string{
		"$.filter(x, has(x.b))", "$.map(x, x.a)", "$.map(x, has(x.c), x.c)", "$.map(x, $)", "($ + $)", "dyn($[0])", "(size($) > 1 ? $ : $)",
		"lib.having($)", "lib.firsts($)", "lib.join($, $)", "lib.either(size($) > 2, $, $)", "$.reverse()", "dyn([$[0].b])",
	}
	for strings.Contains(form, "$") {
		inner := variables[random.IntN(len(variables))]
		if depth > 0 && random.IntN(3) > 0 {
			inner = "dyn(" + randomForm(random, forms[random.IntN(len(forms))], variables, depth-1) + ")"
		}
		form = strings.Replace(form, "$", inner, 1)
	}
	return form
}

// evaluate runs the `value` steps and the status on a list, and returns the result or the first error.
func evaluate(r *rule.Rule, list any) (string, error) {
	vars := expr.Bindings{"all": expr.Data(list, "all")}
	for _, step := range r.Steps[1:] {
		items := []expr.Value{nil}
		var err error
		if step.ForEach != nil {
			if items, err = step.ForEach.Items(vars); err != nil {
				return "", err
			}
		}
		values := make([]expr.Value, len(items))
		for i, item := range items {
			if values[i], err = step.Needs.Yields.Value(expr.Bind(vars, "item", item)); err != nil {
				return "", err
			}
		}
		if step.ForEach != nil {
			vars[step.ID] = expr.List(values)
		} else {
			vars[step.ID] = values[0]
		}
	}
	result, err := r.Status.JSON(vars)
	text, _ := object.Encode(result)
	return string(text), err
}

// A cache keeps only what Reads names, so a field that it misses would silently be absent.
func TestReadsThroughStepsAndLibrariesNeverMissAField(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(17, 17))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	telling := 0
	for range 400 {
		steps := fmt.Sprintf(`{id: v, value: "${%s}"}, {id: w, forEach: "${%s}", value: "${%s}"}`,
			randomForm(random, "$", []string{"all"}, 2), randomForm(random, "$", []string{"all", "v"}, 1), pick("item", "item.?a.orValue(1)", "has(item.c)", "v"))
		form := pick("size($)", "lib.count($)", "lib.summary($)", "$.map(x, x.?c.orValue(2))", "$[0].a", "$.all(x, has(x.a))", "$")
		status := randomForm(random, form, []string{"all", "v", "w"}, 1)
		r := loadWithList(t, "Pod", steps, status)
		for range 10 {
			list := []any{randomData(random, 4), randomData(random, 4), randomData(random, 4)}[:1+random.IntN(3)]
			want, wantErr := evaluate(r, list)
			got, err := evaluate(r, r.Reads("all").Apply(list))
			if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s\n%s\non %v\nwhole: %s, %v\nprojected: %s, %v", steps, status, list, want, wantErr, got, err)
			}
			if err == nil && !r.Reads("all").IsWhole() {
				telling++
			}
		}
	}
	if telling < 500 {
		t.Errorf("only %d evaluations gave a value from projected data", telling)
	}
}
