package expr_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/cel-go/cel"

	"yamtam.io/kindred/internal/expr"
)

func generatedEnv() *expr.Env { return expr.NewEnv().With("self").WithLists("items") }

func TestReadsAreNarrow(t *testing.T) {
	data := map[string]any{
		"self":  decode(t, `{a: {x: 1, z: 2}, b: [{x: 1, z: 2}], c: 3}`),
		"items": decode(t, `[{x: 1, z: {k: 2}}]`),
	}
	for _, c := range [][3]string{
		{`self.a.x`, "self", `{"a":{"x":1}}`},
		{`self.?a.?x.orValue(self.c)`, "self", `{"a":{"x":1},"c":3}`},
		{`has(self.a)`, "self", `{"a":{}}`},
		{`'x' in self.a`, "self", `{"a":{"x":1}}`},
		{`self.b[0].z`, "self", `{"b":[{"z":2}]}`},
		{`cel.bind(a, self.a, a.z)`, "self", `{"a":{"z":2}}`},
		{`toJson(self.a)`, "self", `{"a":{"x":1,"z":2}}`},
		{`[1].map(self, self)`, "self", `null`},
		{`size(items)`, "items", `[{}]`},
		{`items.filter(i, has(i.z)).map(i, i.x)`, "items", `[{"x":1,"z":{}}]`},
	} {
		reads := compile(t, generatedEnv(), "${"+c[0]+"}").Reads()
		if got := encode(t, reads[c[1]].Apply(data[c[1]])); got != c[2] {
			t.Errorf("%s keeps %s, want %s", c[0], got, c[2])
		}
	}
}

// Caches keep only what Reads names, so a field that it misses would silently be absent.
func TestReadsNeverMissAField(t *testing.T) {
	t.Parallel()
	g := generator{Rand: rand.New(rand.NewPCG(2, 2)), nulls: true}
	telling := 0
	for range 2500 {
		text := "${" + g.expression("E", 1+g.IntN(4), false) + "}"
		template := compile(t, generatedEnv(), text)
		reads := template.Reads()
		for range 8 {
			self, items := g.object(3), g.list(3)
			keptSelf, keptItems := reads["self"].Apply(self), reads["items"].Apply(items)
			want, wantErr := template.JSON(expr.Bindings{"self": expr.Data(self, "self"), "items": expr.Data(items, "items")})
			got, err := template.JSON(expr.Bindings{"self": expr.Data(keptSelf, "self"), "items": expr.Data(keptItems, "items")})
			if encode(t, got) != encode(t, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s\nself %s\nitems %s\nwhole: %v, %v\nprojected: %v, %v", text, encode(t, self), encode(t, items), want, wantErr, got, err)
			}
			if err == nil && !reads["self"].IsWhole() {
				telling++
			}
		}
	}
	if telling < 4000 {
		t.Errorf("only %d evaluations gave a value from projected data", telling)
	}
}

// Without null, which counts as absent here, whatever cel-go can evaluate has the same value.
func TestEvaluationAgreesWithCELGo(t *testing.T) {
	t.Parallel()
	env, err := expr.Base().Extend(cel.Variable("self", cel.DynType), cel.Variable("items", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	g := generator{Rand: rand.New(rand.NewPCG(3, 3))}
	compared := 0
	for range 1500 {
		text := g.expression("E", 1+g.IntN(4), false)
		tree, issues := env.Compile(text)
		if issues.Err() != nil { // The checker guesses an item's type from its first use.
			continue
		}
		program, err := env.Program(tree)
		if err != nil {
			t.Fatal(err)
		}
		template := compile(t, generatedEnv(), "${"+text+"}")
		for range 4 {
			self, items := g.object(3), g.list(3)
			theirs, _, err := program.Eval(map[string]any{"self": self, "items": items})
			if err != nil {
				continue
			}
			want, err := expr.JSON(theirs)
			if err != nil {
				continue
			}
			compared++
			got, err := template.JSON(expr.Bindings{"self": expr.Data(self, "self"), "items": expr.Data(items, "items")})
			if err != nil || encode(t, got) != encode(t, want) {
				t.Fatalf("%s\nself %s\nitems %s\ngot %v, %v\nwant %v", text, encode(t, self), encode(t, items), got, err, want)
			}
		}
	}
	if compared < 2000 {
		t.Errorf("only %d results were compared", compared)
	}
}
