package object

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"
)

// encodeBuffers spares Encode from growing a buffer for each value.
var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Encode returns a value as compact JSON with sorted keys.
func Encode(value any) ([]byte, error) {
	buffer, _ := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(buffer)
	var err error
	*buffer, err = appendJSON((*buffer)[:0], value, 0)
	if err != nil {
		return nil, err
	}
	// Caches keep the result, so it has no room to spare.
	return slices.Clone(*buffer), nil
}

// appendJSON writes what encoding/json would, and needs no reflection for what objects mostly hold.
func appendJSON(out []byte, value any, depth int) (_ []byte, err error) {
	switch v := value.(type) {
	case Object:
		return appendJSON(out, map[string]any(v), depth)
	case map[string]any:
		if len(v) == 0 || depth > maxFastDepth {
			break
		}
		separator := byte('{')
		for _, key := range appendKeys(make([]string, 0, 16), v) {
			out = append(appendQuoted(append(out, separator), key), ':')
			separator = ','
			if out, err = appendJSON(out, v[key], depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case []any:
		if len(v) == 0 || depth > maxFastDepth {
			break
		}
		separator := byte('[')
		for _, item := range v {
			if out, err = appendJSON(append(out, separator), item, depth+1); err != nil {
				return nil, err
			}
			separator = ','
		}
		return append(out, ']'), nil
	case string:
		return appendQuoted(out, v), nil
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case bool:
		return strconv.AppendBool(out, v), nil
	}
	return appendByLibrary(out, value)
}

func appendQuoted(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			// A string always encodes.
			out, _ = appendByLibrary(out, text)
			return out
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

func appendByLibrary(out []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// appendKeys sorts m's keys into keys, which can then stay on the caller's stack.
func appendKeys(keys []string, m map[string]any) []string {
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
