package expr

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/google/cel-go/common/types"
	yamlnode "go.yaml.in/yaml/v3"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/source"
)

var (
	errNotYAML       = errors.New("the text is not valid YAML")
	errManyDocuments = errors.New("the text holds more than one document")
)

func toJSON(v Value) Value {
	plain, err := JSON(v)
	if err != nil {
		return types.NewErr("toJson: %w", err)
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plain); err != nil {
		return types.NewErr("toJson: %w", err)
	}
	return types.String(strings.TrimSuffix(b.String(), "\n"))
}

func toYAML(v Value) Value {
	plain, err := JSON(v)
	if err != nil {
		return types.NewErr("toYaml: %w", err)
	}
	if indentation(plain, 0) > maxBytes {
		return types.NewErr("toYaml: %w", errTooLarge)
	}
	text, err := source.Marshal(plain)
	if err != nil {
		return types.NewErr("toYaml: the value cannot be written as YAML")
	}
	return types.String(text)
}

// indentation estimates the spaces that start the lines of json as YAML. In
// deeply nested data they far outweigh the content.
func indentation(json any, indent int) int {
	const width = 80 // Past this column, a line is folded at any space.
	total := 0
	switch v := json.(type) {
	case string:
		folds := min(strings.Count(v, " "), len(v)/max(width-indent, 1))
		total = indent * (strings.Count(v, "\n") + folds)
	case []any:
		for _, item := range v {
			total += indent + indentation(item, indent+2)
		}
	case map[string]any:
		for key, item := range v {
			total += indent + indentation(key, indent+2) + indentation(item, indent+2)
		}
	}
	return total
}

func fromJSON(s Value) Value {
	v, err := decodeJSON([]byte(s.(types.String)))
	if err != nil {
		return types.NewErr("fromJson: %w", err)
	}
	return v
}

// decodeJSON keeps integers exact. It drops the decoder's errors, which quote the text.
func decodeJSON(text []byte) (Value, error) {
	var plain any
	if err := k8sjson.Unmarshal(text, &plain); err != nil {
		return nil, errors.New("the text is not valid JSON")
	}
	v := Data(plain, "")
	_, err := JSON(v) // for its limits
	return v, err
}

func fromYAML(s Value) Value {
	v, err := decodeYAML(string(s.(types.String)))
	if err != nil {
		return types.NewErr("fromYaml: %w", err)
	}
	return v
}

// decodeYAML reads one document as kubectl does, after making sure that its
// aliases do not expand past the limits.
func decodeYAML(text string) (Value, error) {
	decoder := yamlnode.NewDecoder(strings.NewReader(text))
	for i := 0; ; i++ {
		var document yamlnode.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, errNotYAML
		}
		if i > 0 && len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			return nil, errManyDocuments
		}
		if err := new(output).measureYAML(&document, 0); err != nil {
			return nil, err
		}
	}
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, errNotYAML
	}
	return decodeJSON(converted)
}

func (o *output) measureYAML(n *yamlnode.Node, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if n.Alias != nil {
		return o.measureYAML(n.Alias, depth+1)
	}
	for _, child := range n.Content {
		if err := o.measureYAML(child, depth+1); err != nil {
			return err
		}
	}
	return o.grow(len(n.Value) + len(`"",`))
}
