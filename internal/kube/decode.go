package kube

import (
	"errors"
	"fmt"
	"io"

	kjson "sigs.k8s.io/json"

	"yamtam.io/kindred/internal/object"
)

func decodeObject(data []byte) (object.Object, error) {
	var o map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &o); err != nil {
		return nil, fmt.Errorf("the server's answer is not JSON: %w", err)
	}
	if o == nil {
		return nil, errors.New("the server's answer is empty")
	}
	return o, nil
}

// decodeList hands over a list's items one by one, so that they are never all
// in memory, and returns its metadata.
func decodeList(r io.Reader, visit func(object.Object)) (object.Object, error) {
	decoder := kjson.NewDecoderCaseSensitivePreserveInts(r)
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	rest := object.Object{}
	for decoder.More() {
		token, err := decoder.Token()
		key, _ := token.(string)
		if err == nil && key == "items" {
			err = decodeItems(decoder, visit)
		} else if err == nil {
			var value any
			err = decoder.Decode(&value)
			rest[key] = value
		}
		if err != nil {
			return nil, err
		}
	}
	// More is also false when the stream breaks off, which must not pass for a short list.
	_, err := decoder.Token()
	return rest.Map("metadata"), err
}

func decodeItems(decoder kjson.Decoder, visit func(object.Object)) error {
	if token, err := decoder.Token(); err != nil || token == nil {
		return err
	}
	for decoder.More() {
		var item map[string]any
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if item != nil {
			visit(item)
		}
	}
	_, err := decoder.Token()
	return err
}

// eventReader reads a watch.
type eventReader struct{ decoder kjson.Decoder }

func newEventReader(r io.Reader) eventReader {
	return eventReader{kjson.NewDecoderCaseSensitivePreserveInts(r)}
}

func (r eventReader) next() (eventType string, o object.Object, err error) {
	var event map[string]any
	if err := r.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	return object.Object(event).Text("type"), object.Object(event).Map("object"), nil
}
