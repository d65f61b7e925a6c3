package expr

import (
	"hash/maphash"
	"math"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"

	"yamtam.io/kindred/internal/object"
)

// maxFingerprinted bounds the bytes that one Fingerprinter reads, as sharing can make a small value huge.
const maxFingerprinted = 64 << 20

// Fingerprinter hashes values so that two have the same result only if no expression can tell them
// apart. Unlike Hash, it tells 1 from 1.0 and null from absent. Its results depend on Seed, and are never stored.
type Fingerprinter struct {
	Seed   maphash.Seed
	bytes  int
	failed bool
}

// Of returns the fingerprint of the fields of v that are read. It reports false if v holds a type
// that it does not know or an entry that cannot be computed, or if it has read too much by now.
func (f *Fingerprinter) Of(v Value, read *object.Projection) (uint64, bool) {
	f.failed = false
	sum := f.part(v, read)
	return sum, !f.failed
}

func (f *Fingerprinter) part(v Value, read *object.Projection) uint64 {
	if read.IsWhole() {
		return f.whole(v)
	}
	if raw, ok := rawJSON(v); ok {
		return f.whole(read.Apply(raw))
	}
	if m, ok := v.(*mapping); ok && m.lazy != nil {
		sum := f.mix('l', 0, 0)
		for _, key := range read.Keys() {
			entry, _ := m.Find(types.String(key))
			sum += f.mix('e', f.text('s', key), f.part(entry, read.At(key)))
		}
		return sum
	}
	if list, ok := v.(traits.Lister); ok {
		return f.list(length(list), func(i int) uint64 { return f.part(itemAt(list, i), read) })
	}
	return f.whole(v)
}

// whole takes a Value or JSON.
func (f *Fingerprinter) whole(value any) uint64 {
	f.bytes += valueBytes
	f.failed = f.failed || f.bytes > maxFingerprinted
	if f.failed {
		return 0
	}
	switch v := value.(type) {
	case nil, types.Null:
		return f.mix('n', 0, 0)
	case string:
		return f.text('s', v)
	case types.String:
		return f.text('s', string(v))
	case types.Bytes:
		return f.text('b', string(v))
	case types.Bool:
		return maphash.Comparable(f.Seed, v)
	case types.Int:
		return f.mix('i', uint64(v), 0) //nolint:gosec // Only the bits matter.
	case types.Uint:
		return f.mix('u', uint64(v), 0)
	case types.Double:
		return f.mix('d', math.Float64bits(float64(v)), 0)
	case types.Timestamp:
		return f.text('t', v.Round(0).String())
	case types.Duration:
		return f.text('p', v.String())
	case bool, int64, float64, object.Object:
		return f.whole(Data(v, ""))
	case []any:
		return f.list(len(v), func(i int) uint64 { return f.whole(v[i]) })
	case map[string]any:
		// A sum does not depend on the order of the entries.
		sum := f.mix('m', 0, 0)
		for key, item := range v {
			sum += f.mix('e', f.text('s', key), f.whole(item))
		}
		return sum
	case traits.Mapper:
		if raw, ok := rawJSON(v); ok {
			return f.whole(raw)
		}
		sum := f.mix('m', 0, 0)
		for it := v.Iterator(); !f.failed && it.HasNext() == types.True; {
			key := it.Next()
			sum += f.mix('e', f.whole(key), f.whole(v.Get(key)))
		}
		return sum
	case traits.Lister:
		return f.list(length(v), func(i int) uint64 { return f.whole(itemAt(v, i)) })
	}
	f.failed = true
	return 0
}

func (f *Fingerprinter) list(n int, item func(int) uint64) uint64 {
	sum := f.mix('a', 0, 0)
	for i := 0; i < n && !f.failed; i++ {
		sum = f.mix('a', sum, item(i))
	}
	return sum
}

func (f *Fingerprinter) text(tag uint64, text string) uint64 {
	f.bytes += len(text)
	return f.mix(tag, maphash.String(f.Seed, text), 0)
}

func (f *Fingerprinter) mix(tag, a, b uint64) uint64 {
	return maphash.Comparable(f.Seed, [...]uint64{tag, a, b})
}
