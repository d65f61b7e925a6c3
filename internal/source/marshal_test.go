package source_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/source"
)

func TestMarshalLayout(t *testing.T) {
	got, err := source.Marshal(map[string]any{"b": []string{"yes", "1"}, "a10": 2.0, "a9": map[string]any{"s": "one\ntwo\n"}})
	if want := "a10: 2\na9:\n  s: |\n    one\n    two\nb:\n- \"yes\"\n- \"1\"\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := source.Marshal([]any{math.NaN()}); err == nil {
		t.Error("NaN was written")
	}
}

func TestMarshalReadsBack(t *testing.T) {
	pieces := append(strings.Fields(`a <<  yes 0 1 . _ e x o ~ : # - --- ' " \ { [ * & ! | > % @ é 😀 2030-01-02`),
		" ", " ", "\n", "\n", "\r", "\t", "\x00", "\x7f", "\u0085", "a\u00a0", "\u2028", "\ufeff", strings.Repeat("long ", 20))
	random := rand.New(rand.NewPCG(2, 2))
	text := func() string {
		s := ""
		for range random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 5000 {
		value := map[string]any{text(): []any{text(), random.Int64(), random.NormFloat64() / 1e9, nil, map[string]any{text(): text()}}}
		data, err := source.Marshal(value)
		must(t, err)
		theirs, err := asKubectl(string(data))
		if got := values(t, string(data)); err != nil || !cmp.Equal(got, []any{value}) || !cmp.Equal(theirs, any(value)) {
			t.Fatalf("%#v as %q reads back as %#v, and for kubectl as %#v, %v", value, data, got, theirs, err)
		}
	}
}
