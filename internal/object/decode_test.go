package object_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	kjson "sigs.k8s.io/json"

	"yamtam.io/kindred/internal/object"
)

func jsonSamples() []string {
	return []string{
		`{}`, `[]`, ` {"a" : [ 1 , {"b":null} ] ,"c":true,"d":false}` + "\r\n\t", `{"a":1,"a":2}`, `{"":""}`,
		`[0,-0,-1,1.0,1e3,1E-2,0.5,9223372036854775807,9223372036854775808,-9223372036854775808]`,
		`{"k:{\"name\":\"app\"}":{".":{}}}`, `["\\","\\\"","a\nb\u00e9\ud83d\ude00\ud83d\/<>&","é"]`, "[\"\xff\x7f\"]",
		`"text"`, `12`, `null`,
		``, ` `, `{,}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{1:2}`, `[1,]`, `[,1]`, `[1 2]`, `[}`, `{]`, `{}{}`, `{} x`, "{}\x00", "[\x00]",
		`[01]`, `[+1]`, `[1.]`, `[.5]`, `[0x10]`, `[1_0]`, `[NaN]`, `[1e999]`, `[-]`, `[tru]`, `[nulls]`, `["\x"]`, `["\u12"]`, "[\"\n\"]", `[1"a"]`,
	}
}

// FuzzDecode holds the decoder to Kubernetes' own, and the encoder to Go's.
func FuzzDecode(f *testing.F) {
	for _, sample := range jsonSamples() {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		wantErr := kjson.UnmarshalCaseSensitivePreserveInts(data, &want)
		got, err := object.Decode(data)
		if (err == nil) != (wantErr == nil) || (err == nil && !reflect.DeepEqual(got, want)) {
			t.Fatalf("%q is %#v (error: %v), want %#v (error: %v)", data, got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		stream := object.NewDecoder(iotest.OneByteReader(strings.NewReader(strings.Repeat(string(data)+"\n", 2))))
		for range 2 {
			if got := stream.Value(); stream.Err() != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q, byte by byte, is %#v (error: %v), want %#v", data, got, stream.Err(), want)
			}
		}
		encoded, err := object.Encode(got)
		standard, _ := json.Marshal(want)
		var escaped bytes.Buffer
		if json.HTMLEscape(&escaped, encoded); err != nil || escaped.String() != string(standard) {
			t.Fatalf("%q is encoded as %s (error: %v), want %s", data, encoded, err, standard)
		}
	})
}

func TestAStreamThatBreaksOffIsAnError(t *testing.T) {
	const whole = `{"a":[12,true,"x\"y\n"],"b":{"c":null}}`
	for length := range len(whole) + 1 {
		stream := object.NewDecoder(strings.NewReader(whole[:length]))
		// With the whole value there, reading on to see the end would be an error too.
		if stream.Value(); (stream.Err() == nil) != (length == len(whole)) {
			t.Errorf("%s: the error is %v", whole[:length], stream.Err())
		}
	}
}

func TestAStringMayOutgrowTheBuffer(t *testing.T) {
	long := strings.Repeat(`a"b`, 20000)
	quoted, _ := json.Marshal(long)
	stream := object.NewDecoder(bytes.NewReader(bytes.Repeat(quoted, 2)))
	for range 2 {
		if got := stream.Value(); got != long || stream.Err() != nil {
			t.Fatalf("the string differs (error: %v)", stream.Err())
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for depth, accepted := range map[int]bool{10000: true, 10001: false} {
		if _, err := object.Decode([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))); (err == nil) != accepted {
			t.Errorf("at depth %d the error is %v", depth, err)
		}
	}
}
