package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
)

// withFastJSON changes how the dynamic client reads JSON. Left alone, it parses a response four
// times and a watch event twelve. Whatever is out of the ordinary still goes to its own serializers.
func withFastJSON(standard runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(standard.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = eventSerializer{stream.Serializer}
			stream.Framer = eventFramer{stream.Framer}
			mediaTypes[i].StreamSerializer = &stream
			mediaTypes[i].Serializer = objectSerializer{info.Serializer}
		}
	}
	return negotiatedSerializer{standard, mediaTypes}
}

type negotiatedSerializer struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (s negotiatedSerializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

// objectSerializer decodes objects and lists.
type objectSerializer struct{ runtime.Serializer }

func (s objectSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	value, err := object.Decode(data)
	fields, _ := value.(map[string]any)
	gvk := object.Object(fields).GVK()
	if err != nil || gvk.Version == "" || gvk.Kind == "" || gvk.Kind == "Status" {
		return s.Serializer.Decode(data, defaults, into)
	}
	switch target := into.(type) {
	case nil:
		return &unstructured.Unstructured{Object: fields}, &gvk, nil
	case *unstructured.Unstructured:
		target.Object = fields
		return target, &gvk, nil
	case *unstructured.UnstructuredList:
		if fillList(target, fields) {
			return target, &gvk, nil
		}
	}
	return s.Serializer.Decode(data, defaults, into)
}

// fillList reports false if fields holds no list of objects.
func fillList(list *unstructured.UnstructuredList, fields object.Object) bool {
	given, isList := fields["items"].([]any)
	items := fields.Maps("items")
	if !isList || len(items) != len(given) {
		return false
	}
	delete(fields, "items")
	list.Object = fields
	list.Items = make([]unstructured.Unstructured, len(items))
	for i, item := range items {
		// The items of a built-in kind's list do not say what they are.
		if item.Text("kind") == "" && item.Text("apiVersion") == "" {
			item["kind"] = strings.TrimSuffix(fields.Text("kind"), "List")
			item["apiVersion"] = fields["apiVersion"]
		}
		list.Items[i].Object = item
	}
	return true
}

// eventSerializer cuts the object out of a watch event, without parsing it.
type eventSerializer struct{ runtime.Serializer }

func (s eventSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, isEvent := into.(*metav1.WatchEvent)
	rest, hasType := bytes.CutPrefix(bytes.TrimSpace(data), []byte(`{"type":"`))
	eventType, rest, _ := bytes.Cut(rest, []byte(`"`))
	rest, hasObject := bytes.CutPrefix(rest, []byte(`,"object":`))
	length, isWhole := new(braces).scan(rest)
	if !isEvent || !hasType || !hasObject || !isWhole || string(rest[length:]) != "}" {
		return s.Serializer.Decode(data, defaults, into)
	}
	event.Type = string(eventType)
	// The watch decodes this before it reads the next event into the same buffer.
	event.Object.Raw = rest[:length]
	return event, nil, nil
}

// eventFramer splits a watch's stream into events.
type eventFramer struct{ runtime.Framer }

func (eventFramer) NewFrameReader(body io.ReadCloser) io.ReadCloser {
	return &frameReader{Closer: body, body: bufio.NewReader(body)}
}

type frameReader struct {
	io.Closer
	body   *bufio.Reader
	braces braces
}

// Read returns one event. As runtime.Framer asks, a part of one comes with io.ErrShortBuffer.
func (r *frameReader) Read(p []byte) (int, error) {
	for filled := 0; filled < len(p); {
		if _, err := r.body.Peek(1); errors.Is(err, io.EOF) && r.braces.depth > 0 {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		// Neither Peek nor Discard can fail within what is buffered.
		arrived, _ := r.body.Peek(min(r.body.Buffered(), len(p)-filled))
		length, isWhole := r.braces.scan(arrived)
		filled += copy(p[filled:], arrived[:length])
		_, _ = r.body.Discard(length)
		if isWhole {
			return filled, nil
		}
	}
	return len(p), io.ErrShortBuffer
}

// braces finds the end of a JSON object that arrives in pieces. It leaves checking to whoever decodes the object.
type braces struct {
	depth              int
	inString, isEscape bool
}

// scan returns how much of data belongs to the object, and whether the object ends there.
func (b *braces) scan(data []byte) (length int, isWhole bool) {
	for i, c := range data {
		switch {
		case b.isEscape:
			b.isEscape = false
		case b.inString:
			b.isEscape = c == '\\'
			b.inString = c != '"'
		case c == '{':
			b.depth++
		case b.depth == 0:
			// Anything but space between two objects makes a frame of its own, which fails to decode.
			if c > ' ' {
				return i + 1, true
			}
		case c == '"':
			b.inString = true
		case c == '}':
			b.depth--
			if b.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(data), false
}
