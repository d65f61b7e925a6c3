package source

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	yamlv2 "go.yaml.in/yaml/v2"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Marshal returns value as one YAML document in kubectl's layout, with sorted
// keys. It reads back as the same value. Types other than those of decoded JSON
// are written as encoding/json sees them.
func Marshal(value any) ([]byte, error) {
	if out, ok := marshalPlain(value); ok {
		return out, nil
	}
	var m marshaller
	tree := m.prepare(value)
	if m.err != nil {
		return nil, m.err
	}
	out, err := yamlv2.Marshal(tree)
	if m.mergeKey != "" {
		out = bytes.ReplaceAll(out, []byte(m.mergeKey), []byte(`"<<"`))
	}
	return out, err
}

type marshaller struct {
	// mergeKey stands in for the key "<<", which the library would not quote.
	mergeKey string
	err      error
}

func (m *marshaller) prepare(value any) any {
	switch v := value.(type) {
	case nil, bool, string, int, int64:
		return v
	case float64:
		if !isFinite(v) {
			m.err = errors.New("JSON has no infinity or NaN")
		}
		return number(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = m.prepare(item)
		}
		return items
	case map[string]any:
		fields := make(yamlv2.MapSlice, len(v))
		for i, key := range slices.Sorted(maps.Keys(v)) {
			fields[i] = yamlv2.MapItem{Key: key, Value: m.prepare(v[key])}
			if key == "<<" {
				if m.mergeKey == "" {
					m.mergeKey = "key" + rand.Text()
				}
				fields[i].Key = m.mergeKey
			}
		}
		return fields
	}
	var decoded any
	data, err := json.Marshal(value)
	if err == nil {
		err = kjson.Unmarshal(data, &decoded)
	}
	if err != nil {
		m.err = err
	}
	return m.prepare(decoded)
}
