package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"

	kjson "sigs.k8s.io/json"
)

const (
	// An admission review holds two objects of at most 3 MiB. A conversion review may hold a whole list.
	maxAdmissionReview  = 8 << 20
	maxConversionReview = 64 << 20
)

// review is the envelope of a request or of its response.
type review[Request, Response any] struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *Request  `json:"request,omitempty"`
	Response   *Response `json:"response,omitempty"`
}

type admissionRequest struct {
	UID         string         `json:"uid"`
	Operation   string         `json:"operation"`
	SubResource string         `json:"subResource"`
	Object      map[string]any `json:"object"`
	OldObject   map[string]any `json:"oldObject"`
}

type admissionResponse struct {
	UID       string   `json:"uid"`
	Allowed   bool     `json:"allowed"`
	Status    *status  `json:"status,omitempty"`
	Patch     []byte   `json:"patch,omitempty"`
	PatchType string   `json:"patchType,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// The objects of a conversion stay encoded, so that only one at a time takes the room of a map.
type conversionRequest struct {
	UID               string            `json:"uid"`
	DesiredAPIVersion string            `json:"desiredAPIVersion"`
	Objects           []json.RawMessage `json:"objects"`
}

type conversionResponse struct {
	UID              string            `json:"uid"`
	ConvertedObjects []json.RawMessage `json:"convertedObjects"`
	Result           status            `json:"result"`
}

type status struct {
	Status  string `json:"status"`
	Code    int    `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
}

// reviews serves one kind of review. An error from answer says what the request lacks.
func reviews[Request, Response any](apiVersion, kind string, limit int64, answer func(*http.Request, *Request) (*Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
			http.Error(w, "a review's Content-Type must be application/json", http.StatusUnsupportedMediaType)
			return
		}
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			http.Error(w, fmt.Sprintf("the %s is over the limit of %d MiB", kind, limit>>20), http.StatusRequestEntityTooLarge)
			return
		}
		var asked review[Request, Response]
		if err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(data, &asked)
		}
		var response *Response
		switch {
		case err != nil:
		case asked.APIVersion != apiVersion || asked.Kind != kind:
			err = fmt.Errorf("its apiVersion and kind must be %s and %s", apiVersion, kind)
		case asked.Request == nil:
			err = errors.New("it has no request")
		default:
			response, err = answer(r, asked.Request)
		}
		if err != nil {
			http.Error(w, shorten(fmt.Sprintf("the %s is malformed: %v", kind, err)), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// A failure here means that the caller has gone.
		_ = json.NewEncoder(w).Encode(review[Request, Response]{APIVersion: apiVersion, Kind: kind, Response: response})
	}
}
