package state

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"

	"yamtam.io/kindred/internal/object"
)

const (
	gzipSuffix = ".gz"
	// compressAbove keeps the usual Secret readable with kubectl.
	compressAbove = 64 << 10
	maxPacked     = 1 << 20
	maxUnpacked   = 64 << 20
)

// unpack returns the JSON that pack has put into a Secret under key.
func unpack(secret object.Object, key string) ([]byte, error) {
	if secret.Get("data", key+gzipSuffix) == nil {
		return base64.StdEncoding.DecodeString(secret.Text("data", key))
	}
	packed, err := base64.StdEncoding.DecodeString(secret.Text("data", key+gzipSuffix))
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxUnpacked))
}

// pack returns the data of a Secret that holds value under key.
func pack[T any](value T, key string) (secretData map[string]any, fits bool, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, false, err
	}
	size := len(data)
	if size > compressAbove {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		// A buffer takes every write.
		_, _ = writer.Write(data)
		_ = writer.Close()
		key, data = key+gzipSuffix, packed.Bytes()
	}
	return map[string]any{key: base64.StdEncoding.EncodeToString(data)}, len(data) <= maxPacked && size <= maxUnpacked, nil
}
