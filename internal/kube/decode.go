package kube

import (
	"errors"
	"fmt"
	"io"

	"yamtam.io/kindred/internal/object"
)

func decodeObject(data []byte) (object.Object, error) {
	value, err := object.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the server's answer is not JSON: %w", err)
	}
	o, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("the server's answer is not an object")
	}
	return o, nil
}

// decodeList hands over a list's items one by one, so that they are never all
// in memory, and returns its metadata. A stream that breaks off is an error, not a short list.
func decodeList(r io.Reader, visit func(object.Object)) (object.Object, error) {
	decoder, rest := object.NewDecoder(r), object.Object{}
	decoder.Members(func(key string) {
		if key != "items" {
			rest[key] = decoder.Value()
			return
		}
		decoder.Items(func() {
			if item, ok := decoder.Value().(map[string]any); ok && decoder.Err() == nil {
				visit(item)
			}
		})
	})
	return rest.Map("metadata"), decoder.Err()
}

// eventReader reads a watch.
type eventReader struct{ decoder *object.Decoder }

func newEventReader(r io.Reader) eventReader { return eventReader{object.NewDecoder(r)} }

func (r eventReader) next() (eventType string, o object.Object, err error) {
	r.decoder.Members(func(key string) {
		switch value := r.decoder.Value(); key {
		case "type":
			eventType, _ = value.(string)
		case "object":
			o, _ = value.(map[string]any)
		}
	})
	return eventType, o, r.decoder.Err()
}
