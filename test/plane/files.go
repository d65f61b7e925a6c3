package plane

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"yamtam.io/kindred/internal/object"
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "etcd", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of kindred", start)
}

// Decode reads a stream of YAML or JSON documents, skipping empty ones.
func Decode(data []byte) ([]object.Object, error) {
	var objects []object.Object
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	for {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document) == 0 {
			continue
		}
		// Unlike encoding/json, this keeps integers exact.
		var fields map[string]any
		if err := kjson.Unmarshal(document, &fields); err != nil {
			return nil, err
		}
		if fields != nil {
			objects = append(objects, fields)
		}
	}
}

// Load reads the objects in files.
func Load(paths ...string) ([]object.Object, error) {
	var all []object.Object
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		objects, err := Decode(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// ExampleCRDs returns the CRDs of the shipped operators.
func ExampleCRDs() ([]object.Object, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(filepath.Join(root, "examples", "*", "crd.yaml"))
	if err != nil {
		return nil, err
	}
	return Load(paths...)
}
