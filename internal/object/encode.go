package object

import (
	"encoding/json"
	"slices"
	"strconv"
)

// Encode returns a value as JSON with sorted keys. It leaves to encoding/json only what is rare in an object.
func Encode(value any) ([]byte, error) {
	var scratch [2048]byte
	data, err := appendJSON(scratch[:0], value)
	// Caches keep the result, so it has no room to spare.
	return slices.Clone(data), err
}

func appendJSON(out []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case Object:
		return appendJSON(out, map[string]any(v))
	case map[string]any:
		if v == nil {
			break
		}
		out = append(out, '{')
		for i, key := range appendKeys(make([]string, 0, 16), v) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(append(appendQuoted(out, key), ':'), v[key]); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case []any:
		if v == nil {
			break
		}
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(out, item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case string:
		return appendQuoted(out, v), nil
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case bool:
		return strconv.AppendBool(out, v), nil
	}
	data, err := json.Marshal(value)
	return append(out, data...), err
}

func appendQuoted(out []byte, text string) []byte {
	for i := range len(text) {
		if !isPlain(text[i]) {
			quoted, _ := json.Marshal(text) // A string always encodes.
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

// appendKeys sorts m's keys into keys, which can then stay on the caller's stack.
func appendKeys(keys []string, m map[string]any) []string {
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
