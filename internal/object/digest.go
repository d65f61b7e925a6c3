package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Digest returns 20 hexadecimal characters that identify a JSON value. Digests
// are stored, so the encoding is our own and never changes.
func Digest(value any) string {
	sum := sha256.Sum256(appendCanonical(make([]byte, 0, 1024), value))
	return hex.EncodeToString(sum[:10])
}

// Equal reports whether two JSON values are the same, taking 1 and 1.0 as equal.
func Equal(a, b any) bool {
	var left, right [512]byte
	return string(appendCanonical(left[:0], a)) == string(appendCanonical(right[:0], b))
}

func appendCanonical(out []byte, value any) []byte {
	switch v := value.(type) {
	case Object:
		return appendCanonical(out, map[string]any(v))
	case map[string]any:
		out = append(out, '{')
		for _, key := range appendKeys(make([]string, 0, 16), v) {
			out = appendCanonical(appendText(out, key), v[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for _, item := range v {
			out = appendCanonical(out, item)
		}
		return append(out, ']')
	case string:
		return appendText(out, v)
	case bool:
		return strconv.AppendBool(out, v)
	case int64:
		return append(strconv.AppendInt(out, v, 10), ',')
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return append(strconv.AppendInt(out, int64(v), 10), ',')
		}
		return append(strconv.AppendFloat(out, v, 'g', -1, 64), ',')
	case nil:
		return append(out, "null"...)
	}
	// Other Go types, such as int and []string, stand for their JSON. What has none counts as null.
	var decoded any
	if text, err := json.Marshal(value); err == nil {
		_ = kjson.Unmarshal(text, &decoded)
	}
	return appendCanonical(out, decoded)
}

func appendText(out []byte, text string) []byte {
	return append(append(strconv.AppendInt(out, int64(len(text)), 10), ':'), text...)
}
