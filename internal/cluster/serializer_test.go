package cluster

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
)

func jsonSerializers() (standard, fast runtime.SerializerInfo) {
	given := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	return given.SupportedMediaTypes()[0], withFastJSON(given).SupportedMediaTypes()[0]
}

func TestResponsesDecodeAsInClientGo(t *testing.T) {
	standard, fast := jsonSerializers()
	for _, body := range []string{
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","generation":1},"data":{"a":"\"}"}}`,
		`{"apiVersion":"v1","kind":"SecretList","metadata":{"continue":"x"},"items":[{"metadata":{"name":"a"}},{"apiVersion":"a/v1","kind":"B"}]}`,
		`{"apiVersion":"v1","kind":"SecretList","items":[]}`,
		`{"apiVersion":"v1","kind":"SecretList","items":null}`,
		`{"apiVersion":"v1","kind":"SecretList","items":[1]}`,
		`{"apiVersion":"v1","kind":"Status","status":"Failure","code":404}`,
		`{"apiVersion":"v1"}`, `{"kind":"A"}`, `{"apiVersion":"v1","kind":"A"`, `[]`, `<html>`,
	} {
		for _, into := range []func() runtime.Object{
			func() runtime.Object { return nil },
			func() runtime.Object { return &unstructured.Unstructured{} },
			func() runtime.Object { return &unstructured.UnstructuredList{} },
		} {
			want, _, wantErr := standard.Serializer.Decode([]byte(body), nil, into())
			got, _, err := fast.Serializer.Decode([]byte(body), nil, into())
			if !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
				t.Errorf("%s into %T: got %#v, %v; want %#v, %v", body, into(), got, err, want, wantErr)
			}
		}
	}
}

// readWatch returns the events of a stream, and the error that ends it.
func readWatch(info runtime.SerializerInfo, body io.Reader) (events []watch.Event, err error) {
	frames := info.StreamSerializer.NewFrameReader(io.NopCloser(body))
	decoder := restwatch.NewDecoder(streaming.NewDecoder(frames, info.StreamSerializer.Serializer), info.Serializer)
	for {
		eventType, o, err := decoder.Decode()
		if err != nil {
			return events, err
		}
		events = append(events, watch.Event{Type: eventType, Object: o})
	}
}

// FuzzWatchStream puts a text into events, and cuts their stream off anywhere. However it arrives, it must read as in client-go.
func FuzzWatchStream(f *testing.F) {
	for _, text := range []string{"", `}{"\`, "\\\\\"\n", strings.Repeat("long}", 900)} {
		for _, cut := range []uint16{0, 1, 2, 30, 150} {
			f.Add(text, cut)
		}
	}
	standard, fast := jsonSerializers()
	f.Fuzz(func(t *testing.T, text string, cut uint16) {
		encoded, err := (&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "A", "text": text}}).MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		stream := strings.ReplaceAll(`{"type":"ADDED","object":@}`+"\n"+`{"type":"MODIFIED","object":@}{"object":@,"type":"DELETED"}`+"\n"+
			`{"type":"BOOKMARK","object":@,"more":{}}`+"\n{\n  \"type\": \"ADDED\",\n  \"object\": @\n}\n"+
			`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","code":410}}`+"\n", "@", string(bytes.TrimSpace(encoded)))
		stream = stream[:len(stream)-int(cut)%len(stream)]
		want, wantErr := readWatch(standard, strings.NewReader(stream))
		if cut == 0 && len(want) != 6 {
			t.Fatalf("client-go reads %d events, and then %v", len(want), wantErr)
		}
		for _, deliver := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader} {
			got, err := readWatch(fast, deliver(strings.NewReader(stream)))
			if !reflect.DeepEqual(got, want) || !errors.Is(err, wantErr) {
				t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		}
	})
}

func TestWatchOfSomethingElseFails(t *testing.T) {
	_, fast := jsonSerializers()
	if events, err := readWatch(fast, strings.NewReader("<html>")); len(events) > 0 || errors.Is(err, io.EOF) {
		t.Errorf("got %v, %v; want an error other than the stream's end", events, err)
	}
}
