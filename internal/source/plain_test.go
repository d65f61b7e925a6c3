package source

import (
	"math/rand/v2"
	"strings"
	"testing"

	yamlv2 "go.yaml.in/yaml/v2"
)

func TestThePlainWriterWritesWhatTheLibraryDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 3))
	words := strings.Fields("a name app.io/x Y no Null true NaN 100m 8Gi")
	pieces := append(strings.Fields(`a b e x 0 1 m . _ - : , = # ' " * é ~ --- 2030-01-02`), " ", "\n", "some words to fold at the margin ")
	text := func(odd int) string {
		s := words[random.IntN(len(words))]
		if random.IntN(odd) > 0 {
			return s
		}
		s = s[:len(s)*random.IntN(2)]
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	var value func(depth int) any
	value = func(depth int) any {
		switch pick := random.IntN(8); {
		case depth == 0 || (pick < 2 && depth < 4):
			fields := map[string]any{}
			for range random.IntN(3) {
				fields[text(8)] = value(depth + 1)
			}
			return fields
		case pick == 2 && depth < 4:
			items := []any{}
			for range random.IntN(3) {
				items = append(items, value(depth+1))
			}
			return items
		case pick == 3:
			return []any{nil, true, int64(-7), 1.5}[random.IntN(4)]
		}
		return text(2)
	}
	written := 0
	for range 30_000 {
		v := value(0)
		if got, ok := marshalPlain(v); ok {
			written++
			if want, err := yamlv2.Marshal((&marshaller{}).prepare(v)); err != nil || string(got) != string(want) {
				t.Fatalf("%#v\ngot:\n%s\nwant:\n%s", v, got, want)
			}
		}
	}
	if written < 3000 {
		t.Errorf("only %d documents were plain", written)
	}
}
