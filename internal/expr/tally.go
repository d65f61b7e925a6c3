package expr

import (
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
)

const (
	// valueBytes is about what a value takes apart from its content.
	valueBytes = 16
	// mapBytes, entryBytes and listBytes are about what Go adds to that.
	mapBytes, entryBytes, listBytes = 300, 24, 64
	// smallBytes is how much is counted before sharing is looked for, which most passes then never pay for.
	smallBytes = 1 << 20
	// shortText is the length below which looking for sharing takes more than it saves.
	shortText = 128
)

// tally adds up about how much memory some values take.
type tally struct {
	bytes, limit int
	// countsEachUse gives the size of the content instead, with what is shared counted each time.
	countsEachUse bool
	seen          map[memory]struct{}
}

// memory identifies a string, a slice or a map. It holds on to it, so that no other gets its address.
type memory struct {
	start  any
	length int
}

func (t *tally) isFull() bool { return t.bytes > t.limit }

// isNew reports whether value has yet to be counted. If so, it counts its overhead.
func (t *tally) isNew(value any, length, overhead int) bool {
	if t.countsEachUse {
		return true
	}
	if t.bytes > smallBytes {
		switch v := reflect.ValueOf(value); v.Kind() {
		case reflect.String, reflect.Slice, reflect.Map, reflect.Pointer:
			at := memory{start: v.UnsafePointer(), length: length}
			if _, isSeen := t.seen[at]; isSeen {
				return false
			}
			if t.seen == nil {
				t.seen = map[memory]struct{}{}
			}
			t.seen[at] = struct{}{}
		}
	}
	t.bytes += overhead
	return true
}

func (t *tally) addText(value any, length int) {
	if length < shortText || t.isNew(value, length, 0) {
		t.bytes += length
	}
}

// add counts a Value or JSON. It stops at the limit, and computes no Lazy entry.
func (t *tally) add(value any) {
	if t.isFull() {
		return
	}
	t.bytes += valueBytes
	switch v := value.(type) {
	case string:
		t.addText(value, len(v))
	case types.String:
		t.addText(value, len(v))
	case types.Bytes:
		t.addText(value, len(v))
	case *types.Optional:
		t.add(present(v))
	case map[string]any:
		if v != nil && t.isNew(value, 0, mapBytes+entryBytes*len(v)) {
			for key, item := range v {
				t.bytes += len(key)
				t.add(item)
			}
		}
	case []any:
		if len(v) > 0 && t.isNew(value, len(v), listBytes) {
			for _, item := range v {
				t.add(item)
			}
		}
	case *mapping:
		t.add(v.json)
		t.add(v.computed)
	case *sequence:
		t.add(v.json)
		t.add(v.computed)
	case traits.Mapper:
		if t.isNew(value, 0, mapBytes+entryBytes*length(v)) {
			for it := v.Iterator(); !t.isFull() && it.HasNext() == types.True; {
				key := it.Next()
				t.add(key)
				t.add(v.Get(key))
			}
		}
	case traits.Lister:
		if n := length(v); t.isNew(value, 0, listBytes) {
			for i := 0; i < n && !t.isFull(); i++ {
				t.add(itemAt(v, i))
			}
		}
	default:
		t.bytes += parsedBytes(value)
	}
}
