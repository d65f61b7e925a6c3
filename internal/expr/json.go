package expr

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
	k8scel "k8s.io/apiserver/pkg/cel"
)

const (
	maxBytes = 3 << 20
	// maxDepth leaves room for data inside a template that is itself 100 deep.
	maxDepth = 1000
)

// JSON converts v to JSON, or to nil if it is absent. The result may share
// memory with templates and with the input of Data, so it must not be changed.
func JSON(v Value) (any, error) {
	var out output
	return out.convert(v, 0)
}

// output counts the bytes that a result would take as JSON text, escapes aside.
// It counts as it goes, because sharing can make a small value huge.
type output struct {
	bytes int
	// longTextBytes is the part of bytes that is in long texts, which the result takes over without copying them.
	longTextBytes int
}

func (o *output) grow(n int) error {
	o.bytes += n
	if o.bytes > maxBytes {
		return errTooLarge
	}
	return nil
}

func (o *output) convert(v Value, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	v = present(v)
	if raw, ok := rawJSON(v); ok {
		before := *o
		if o.measure(raw, depth) {
			return raw, nil
		}
		if err := o.grow(0); err != nil {
			return nil, err
		}
		*o = before
	}
	switch v := v.(type) {
	case nil:
		return nil, o.grow(1)
	case traits.Mapper:
		return o.convertMap(v, depth)
	case traits.Lister:
		return o.convertList(v, depth)
	}
	json, err := scalarJSON(v)
	if err != nil {
		return nil, err
	}
	o.measure(json, depth)
	return json, o.grow(0)
}

func (o *output) convertMap(m traits.Mapper, depth int) (any, error) {
	out := make(map[string]any, length(m))
	for _, key := range sortedKeys(m) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("a map has a key of type %s, and JSON needs strings; convert it with string()", typeName(key))
		}
		o.bytes += len(name) + len(`"":,`)
		item, err := o.convert(m.Get(key), depth+1)
		if err != nil {
			return nil, err
		}
		if item != nil {
			out[string(name)] = item
		}
	}
	return out, o.grow(len("{}"))
}

func (o *output) convertList(list traits.Lister, depth int) (any, error) {
	n := length(list)
	if err := o.grow(n + len("[]")); err != nil {
		return nil, err
	}
	out := make([]any, 0, n)
	for i := range n {
		item, err := o.convert(itemAt(list, i), depth+1)
		if err != nil {
			return nil, err
		}
		if item != nil {
			out = append(out, item)
		}
	}
	return out, nil
}

// rawJSON returns the map or list that Data wrapped, if v is one.
func rawJSON(v Value) (any, bool) {
	switch v := v.(type) {
	case *mapping:
		if v.json != nil {
			return v.json, true
		}
	case *sequence:
		if v.json != nil {
			return v.json, true
		}
	}
	return nil, false
}

// measure counts json, and reports whether it is within the limits and made of
// plain JSON types only, so that it can be passed on as it is.
func (o *output) measure(json any, depth int) bool {
	var digits [32]byte
	switch v := json.(type) {
	case string:
		o.bytes += len(v) + len(`""`)
		if len(v) >= shortText {
			o.longTextBytes += len(v)
		}
	case nil, bool:
		o.bytes += len("true")
	case int64:
		o.bytes += len(strconv.AppendInt(digits[:0], v, 10))
	case float64:
		o.bytes += len(strconv.AppendFloat(digits[:0], v, 'g', -1, 64))
		if !isFinite(v) {
			return false
		}
	case map[string]any:
		o.bytes += len("{}")
		for key, item := range v {
			o.bytes += len(key) + len(`"":,`)
			if depth >= maxDepth || !o.measure(item, depth+1) {
				return false
			}
		}
	case []any:
		o.bytes += len(v) + len("[]")
		for _, item := range v {
			if depth >= maxDepth || !o.measure(item, depth+1) {
				return false
			}
		}
	default:
		return false
	}
	return o.bytes <= maxBytes
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func scalarJSON(v Value) (any, error) {
	switch v := v.(type) {
	case types.Bool:
		return bool(v), nil
	case types.Int:
		return int64(v), nil
	case types.Uint:
		if v > math.MaxInt64 {
			return nil, fmt.Errorf("the result is over %d, the largest integer in Kubernetes", int64(math.MaxInt64))
		}
		return int64(v), nil
	case types.Double:
		if !isFinite(float64(v)) {
			return nil, errNotFinite
		}
		return float64(v), nil
	}
	return scalarText(v)
}

// scalarText is how a value that is present reads inside a string.
func scalarText(v Value) (string, error) {
	switch v := v.(type) {
	case types.String:
		return string(v), nil
	case types.Bool:
		return strconv.FormatBool(bool(v)), nil
	case types.Int:
		return strconv.FormatInt(int64(v), 10), nil
	case types.Uint:
		return strconv.FormatUint(uint64(v), 10), nil
	case types.Double:
		if !isFinite(float64(v)) {
			return "", errNotFinite
		}
		return doubleText(float64(v)), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return v.String(), nil
	case *k8scel.Quantity:
		return scalarText(*v)
	case k8scel.Quantity:
		quantity := v.DeepCopy() // String caches its result in the receiver.
		return quantity.String(), nil
	case k8scel.URL, k8scel.IP, k8scel.CIDR, k8scel.Semver:
		return fmt.Sprint(v), nil
	case *types.Err:
		return "", v.Unwrap()
	case traits.Mapper, traits.Lister:
		return "", notTextError(typeName(v))
	}
	return "", fmt.Errorf("a value of type %s has no form as JSON or text", typeName(v))
}

func notTextError(kind string) error {
	return fmt.Errorf("a %s cannot be used as text; convert it with toJson()", kind)
}

// doubleText uses an exponent only where JSON encoders do.
func doubleText(f float64) string {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
