package object_test

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	kjson "sigs.k8s.io/json"

	"yamtam.io/kindred/internal/object"
)

// FuzzDecodeAndEncode requires the same value, or the same error, as Kubernetes' own decoder gives,
// and that the value is encoded again as by encoding/json.
func FuzzDecodeAndEncode(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":[1,-2,0,-0,1.5,1e3,1.0,true,false,null,{},[]]},"k:{\"name\":\"x\"}":{},"a":""}` + "\n",
		`[9223372036854775807,9223372036854775808,-9223372036854775808]`, `1e999`, `[01]`, `[+1]`, `[1_0]`, `[1 ]`, `[0x1]`,
		`"\b\f\n\r\t\\\"\u003c\u00e9é😀"`, `"\/"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\x41"`, `"\a"`, `"\'"`, `"\u12"`, "\"\xff\"", "\"\t\"", "\"\\\n\"", `"\`,
		"", "\n", `{ "a": 1 }`, `{"a":1,}`, `{,"a":1}`, `{"a":1"b":2}`, `{"a"}`, `{"a":}`, `[1,]`, `[,1]`, `["a""b"]`, `[1]]`, `{}{}`, `[tru]`, `[ "a,b"]`,
		strings.Repeat("[", 300) + strings.Repeat("]", 300), strings.Repeat("[", 20000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		wantErr := kjson.UnmarshalCaseSensitivePreserveInts(data, &want)
		got, err := object.Decode(data)
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
			t.Errorf("Decode(%q) = %#v, %v; want %#v, %v", data, got, err, want, wantErr)
		}
		checkEncode(t, want)
		checkEncode(t, map[string]any{string(data): string(data)})
	})
}

func checkEncode(t *testing.T, value any) {
	t.Helper()
	var want strings.Builder
	encoder := json.NewEncoder(&want)
	encoder.SetEscapeHTML(false)
	wantErr := encoder.Encode(value)
	if got, err := object.Encode(value); string(got) != strings.TrimSpace(want.String()) || (err == nil) != (wantErr == nil) {
		t.Errorf("Encode gives %s, %v; want %s, %v", got, err, want.String(), wantErr)
	}
}

func TestEncodeOfValuesThatAreNotDecodedJSON(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, value := range []any{
		object.Object(nil), object.Object{"b": []string{"<"}, "a": 1}, []any{[]any(nil), map[string]any(nil)},
		[]any{math.NaN()}, map[string]any{"a": math.Inf(1)}, cycle,
	} {
		checkEncode(t, value)
	}
}
