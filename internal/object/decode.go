package object

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	kjson "sigs.k8s.io/json"
)

// maxFastDepth is far beyond any real object. What is deeper is left to the library, which has its own limit.
const maxFastDepth = 200

// Decode reads JSON as Kubernetes does: a whole number is an int64, and any other a float64.
//
// Every response, watch event and cached object comes through here. The compact JSON that an API
// server writes is read in one pass. The library reads anything else, and words every error.
func Decode(data []byte) (any, error) {
	d := decoder{rest: bytes.TrimSuffix(data, []byte("\n"))}
	if value, ok := d.value(0); ok && len(d.rest) == 0 {
		return value, nil
	}
	return decodeByLibrary(data)
}

func decodeByLibrary(data []byte) (value any, err error) {
	err = kjson.UnmarshalCaseSensitivePreserveInts(data, &value)
	return value, err
}

// decoder reads JSON that has no spaces between its tokens. Its methods return false for anything else.
type decoder struct{ rest []byte }

// skip reports whether the input goes on with c, and moves past it.
func (d *decoder) skip(c byte) bool {
	if len(d.rest) == 0 || d.rest[0] != c {
		return false
	}
	d.rest = d.rest[1:]
	return true
}

func (d *decoder) value(depth int) (any, bool) {
	switch {
	case depth > maxFastDepth:
		return nil, false
	case d.skip('"'):
		return d.text()
	case d.skip('{'):
		return d.fields(depth + 1)
	case d.skip('['):
		return d.items(depth + 1)
	}
	return d.literal()
}

func (d *decoder) fields(depth int) (map[string]any, bool) {
	fields := map[string]any{}
	for !d.skip('}') {
		if (len(fields) > 0 && !d.skip(',')) || !d.skip('"') {
			return nil, false
		}
		key, ok := d.text()
		if !ok || !d.skip(':') {
			return nil, false
		}
		fields[key], ok = d.value(depth)
		if !ok {
			return nil, false
		}
	}
	return fields, true
}

func (d *decoder) items(depth int) ([]any, bool) {
	items := []any{}
	for !d.skip(']') {
		if len(items) > 0 && !d.skip(',') {
			return nil, false
		}
		item, ok := d.value(depth)
		if !ok {
			return nil, false
		}
		items = append(items, item)
	}
	return items, true
}

// text reads a string whose opening quote has been read.
func (d *decoder) text() (string, bool) {
	isPlain := true
	for i := 0; i < len(d.rest); i++ {
		switch c := d.rest[i]; {
		case c == '"':
			raw := d.rest[:i]
			d.rest = d.rest[i+1:]
			if isPlain {
				return string(raw), true
			}
			return unescape(raw)
		case c == '\\':
			isPlain = false
			i++
		case c < ' ':
			return "", false
		case c >= utf8.RuneSelf:
			isPlain = false
		}
	}
	return "", false
}

// unescape knows the escapes that JSON and Go have in common, which are all that an API server writes.
func unescape(raw []byte) (string, bool) {
	if !utf8.Valid(raw) {
		return "", false
	}
	var out strings.Builder
	out.Grow(len(raw))
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			out.Write(raw)
			return out.String(), true
		}
		escape := string(raw[i:min(len(raw), i+len(`\u0000`))])
		r, _, tail, err := strconv.UnquoteChar(escape, '"')
		if err != nil || strings.IndexByte(`"\bfnrtu`, escape[1]) < 0 {
			return "", false
		}
		out.Write(raw[:i])
		out.WriteRune(r)
		raw = raw[i+len(escape)-len(tail):]
	}
}

// literal reads a number, true, false or null.
func (d *decoder) literal() (any, bool) {
	end := 0
	for end < len(d.rest) && d.rest[end] != ',' && d.rest[end] != '}' && d.rest[end] != ']' {
		end++
	}
	word := d.rest[:end]
	d.rest = d.rest[end:]
	switch string(word) {
	case "true":
		return true, true
	case "false":
		return false, true
	case "null":
		return nil, true
	case "0":
		return int64(0), true
	}
	if len(word) > 0 && word[0] >= '1' && word[0] <= '9' {
		if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			return n, true
		}
	}
	number, err := decodeByLibrary(word)
	switch number.(type) {
	case int64, float64:
		return number, err == nil
	}
	return nil, false
}
