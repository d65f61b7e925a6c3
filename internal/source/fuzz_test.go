package source_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/source"
)

func eachPos(n *source.Node, visit func(source.Pos)) {
	visit(n.Pos)
	visit(n.PosAt(len(n.Text()) / 2))
	for _, item := range n.Items {
		eachPos(item, visit)
	}
	for _, f := range n.Fields {
		visit(f.Pos)
		eachPos(f.Value, visit)
	}
}

func FuzzParse(f *testing.F) {
	files, err := source.Read([]string{"../../rules/crd-resource.yaml", "../../rules/secret-sync.yaml", "../../examples/cat/sample.yaml"}, nil, source.RulesLimit)
	must(f, err)
	for _, file := range files {
		f.Add(file.Data)
	}
	for _, seed := range []string{
		`{"a": ["\ud83d\ude00", 1e3, null]} [true]`, "a: &a {b: [0x1, yes]}\n--- {<<: {c: !!binary aGk=}}\n...", "a: {b: ${c ? 'd' : e}}\nf: ${g ? h : i}",
		"\xff\xfea\x00:\x00 \x001\x00", "a: >-\r\n  b\r\n\tc: \"\\x41\\\n\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := source.File{Name: "f", Data: data}
		check := func(pos source.Pos) {
			if pos.File != "f" || pos.Line < 1 || pos.Column < 1 || pos.Line > len(data)+2 {
				t.Fatalf("%#v is not in the file", pos)
			}
		}
		var ps source.Problems
		nodes := source.Parse(file, &ps)
		for _, p := range ps {
			check(p.Pos)
		}
		for _, n := range nodes {
			eachPos(n, check)
			if n.Kind != source.Map {
				continue
			}
			// As an object, since Parse would take a key with ${ in it for a mistake.
			// Objects may still refuse it, for being one level deeper.
			want := map[string]any{"apiVersion": "v1", "kind": "Any", "spec": n.JSON()}
			written, err := source.Marshal(want)
			must(t, err)
			again, err := source.Objects([]source.File{{Name: "f", Data: written}})
			if err == nil && !cmp.Equal(again[0].Object, want) {
				t.Fatalf("%#v reads back as %#v", want, again[0].Object)
			}
		}
	})
}
