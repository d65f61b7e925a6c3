package object_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
)

const pathTarget = `{metadata: {annotations: {a.b/c: x}}, spec: {replicas: 2, ports: [{name: web, port: 80}, {name: "a] b", port: 81}]}}`

func pathOf(t *testing.T, text string) object.Path {
	t.Helper()
	path, err := object.ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPathGet(t *testing.T) {
	o := parse(t, pathTarget)
	for text, want := range map[string]any{
		`spec.replicas`:                 int64(2),
		`["spec"].replicas`:             int64(2),
		`metadata.annotations["a.b/c"]`: "x",
		`metadata.annotations['a.b/c']`: "x",
		`spec.ports[name=web].port`:     int64(80),
		`spec.ports[name="a] b"].port`:  int64(81),
		`spec.ports[port=80].name`:      "web",
		`spec.ports[name=none].port`:    nil,
		`spec.ports.name`:               nil,
		`spec.replicas[name=web].x`:     nil,
	} {
		path := pathOf(t, text)
		kept, _ := path.Projection().Apply(map[string]any(o)).(map[string]any)
		if path.Get(o) != want || path.Get(kept) != want {
			t.Errorf("%s: got %v, and from its projection %v; want %v", text, path.Get(o), path.Get(kept), want)
		}
	}
}

func TestPathWith(t *testing.T) {
	const before = `{a: {b: {c: 1}}, l: [{k: x, v: 1}, {k: z}]}`
	for _, c := range []struct {
		path  string
		value any
		want  string
	}{
		{`a.b.c`, "new", `{a: {b: {c: new}}, l: [{k: x, v: 1}, {k: z}]}`},
		{`a.d.e`, "new", `{a: {b: {c: 1}, d: {e: new}}, l: [{k: x, v: 1}, {k: z}]}`},
		{`a.b.c`, nil, `{l: [{k: x, v: 1}, {k: z}]}`},
		{`l[k=z].v`, "new", `{a: {b: {c: 1}}, l: [{k: x, v: 1}, {k: z, v: new}]}`},
		{`l[k=x].v`, nil, `{a: {b: {c: 1}}, l: [{k: x}, {k: z}]}`},
		{`l[k=x]`, nil, `{a: {b: {c: 1}}, l: [{k: z}]}`},
		{`l[k=w]`, map[string]any{"k": "w"}, `{a: {b: {c: 1}}, l: [{k: x, v: 1}, {k: z}, {k: w}]}`},
		{`l[k=w].v`, "new", before},
		{`none[k=w].v`, "new", before},
		{`a.none.x`, nil, before},
	} {
		o := parse(t, before)
		wantObject(t, fmt.Sprint(c.path, " = ", c.value), pathOf(t, c.path).With(o, c.value), c.want)
		wantObject(t, "the original after "+c.path, o, before)
	}
}

// A path that parsed but could never match would make `ignore` do nothing, silently.
func TestPathRefusals(t *testing.T) {
	const brackets = "pick a list item, [name=web]"
	for text, want := range map[string]string{
		``:                             "a field name is missing",
		`.spec`:                        "a field name is missing",
		`spec..a`:                      "a field name is missing",
		`spec.`:                        "a field name is missing",
		`/spec/replicas`:               `["a.b/c"]`,
		`metadata.labels.a.b/c`:        `["a.b/c"]`,
		`spec.*`:                       `["a.b/c"]`,
		`[name=web]`:                   "must start with a field name",
		`ports[0]`:                     brackets,
		`ports[*]`:                     brackets,
		`ports[name = web]`:            brackets,
		`ports[name==web]`:             brackets,
		`ports[name!=web]`:             brackets,
		`ports[?(@.name=="web")].port`: brackets,
		`ports[name=web`:               "a bracket is not closed",
		`a["b]`:                        "a quote is not closed",
		`ports[name=web]port`:          "expected . or [ after ]",
	} {
		if _, err := object.ParsePath(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{`spec.replicas`, `metadata.annotations["a.b/c"]`, `spec.ports[name=web].nodePort`, `['a"'][b='c]'][d="\u00e9="].e`} {
		f.Add(seed)
	}
	o := parse(f, pathTarget)
	f.Fuzz(func(t *testing.T, text string) {
		path, err := object.ParsePath(text)
		if err != nil {
			return
		}
		if again := pathOf(t, path.String()); !slices.Equal(again, path) {
			t.Fatalf("%#v prints as %s, which is %#v", path, path, again)
		}
		if !slices.ContainsFunc(path, func(s object.Segment) bool { return s.IsItem }) {
			if got := path.Get(path.With(o, "new")); got != "new" {
				t.Fatalf("got %v after setting it", got)
			}
		}
		if got := path.Get(path.With(o, nil)); got != nil {
			t.Fatalf("got %v after removing it", got)
		}
		wantObject(t, "the original", o, pathTarget)
	})
}
