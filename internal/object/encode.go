package object

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Encode returns a value as compact JSON with sorted keys.
func Encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	// Caches keep the result, so it has no room to spare.
	return slices.Clone(bytes.TrimSpace(out.Bytes())), err
}

// appendKeys sorts m's keys into keys, which can then stay on the caller's stack.
func appendKeys(keys []string, m map[string]any) []string {
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
