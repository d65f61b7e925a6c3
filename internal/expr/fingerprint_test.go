package expr

import (
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/object"
)

func TestFingerprintsTellApartWhatExpressionsCan(t *testing.T) {
	f := &Fingerprinter{Seed: maphash.MakeSeed()}
	seen := map[uint64]int{}
	for i, value := range []any{
		nil, true, false, int64(1), 1.0, types.Uint(1), "1", types.Bytes("1"), "", time.Unix(1, 0), time.Second,
		[]any{}, []any{nil}, []any{"a", "b"}, []any{"b", "a"}, []any{[]any{"a"}, "b"},
		map[string]any{}, map[string]any{"a": nil}, map[string]any{"a": "x", "b": "y"}, map[string]any{"a": "y", "b": "x"},
		newMap(map[Value]Value{types.Int(1): types.True}), newMap(map[Value]Value{types.String("1"): types.True}),
	} {
		sum, ok := f.Of(Data(value, "v"), object.Whole())
		again, _ := f.Of(Data(value, "w"), object.Whole())
		if earlier, isTaken := seen[sum]; isTaken || !ok || again != sum {
			t.Errorf("value %d, %v: known %t, steady %t, the same as value %d: %t", i, value, ok, again == sum, earlier, isTaken)
		}
		seen[sum] = i
	}
}

func TestAFingerprintCoversOnlyWhatIsRead(t *testing.T) {
	f := &Fingerprinter{Seed: maphash.MakeSeed()}
	of := func(read, unread string) uint64 {
		sum, _ := f.Of(List([]Value{Data(map[string]any{"read": read, "unread": unread}, "v")}), new(object.Projection).Add("read"))
		return sum
	}
	if of("a", "x") != of("a", "y") || of("a", "x") == of("b", "x") {
		t.Error("the fingerprint does not follow the field that is read")
	}
}

func TestUnknownAndHugeValuesHaveNoFingerprint(t *testing.T) {
	for name, value := range map[string]Value{
		"unknown": Lazy("v", []string{"a"}, func(string) (Value, error) { return nil, errors.New("waiting") }),
		"huge":    Data(slices.Repeat([]any{strings.Repeat("x", 1<<20)}, 10_000), "v"),
	} {
		if _, ok := (&Fingerprinter{Seed: maphash.MakeSeed()}).Of(value, object.Whole()); ok {
			t.Errorf("the %s value has a fingerprint", name)
		}
	}
}
