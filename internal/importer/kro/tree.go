package kro

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/source"
)

// The rule is built of the definition's own YAML nodes, so that their order, quotes, comments and places carry over.

// entries yields the keys and values of a map, and nothing for any other node.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; isMap(n) && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

func isMap(n *yaml.Node) bool { return n != nil && n.Kind == yaml.MappingNode }

// get returns the value at a path, or nil if it is absent or null.
func get(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for key, value := range entries(n) {
		if key.Value == path[0] && value.Tag != "!!null" {
			return get(value, path[1:]...)
		}
	}
	return nil
}

func text(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	return n.Value
}

func scalar(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}
	setText(n, value)
	return n
}

// setText changes a string, and quotes it where kubectl would read it as something else.
func setText(n *yaml.Node, value string) {
	n.Value = value
	isBoolean := slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(value))
	if n.Style == 0 && (isBoolean || (strings.Contains(value, ": ") && strings.Contains(value, "'"))) {
		n.Style = yaml.DoubleQuotedStyle
	}
}

func yes() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"} }

func newMap(style yaml.Style) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Style: style} }

func newList(style yaml.Style, items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Style: style, Content: items}
}

// put adds a key to a map, unless the value is nil.
func put(to *yaml.Node, key string, value *yaml.Node) {
	if value != nil {
		to.Content = append(to.Content, scalar(key), value)
	}
}

// putFor is put for a key that takes the place of another map's, and gets its comments.
func putFor(to *yaml.Node, key string, value, from *yaml.Node, oldKey string) {
	put(to, key, value)
	for old := range entries(from) {
		if old.Value == oldKey && value != nil {
			renamed := *old
			renamed.Value = key
			to.Content[len(to.Content)-2] = &renamed
		}
	}
}

// expand returns a copy of n in which aliases and merge keys are written out, as steps change their order.
func expand(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return expand(n.Alias)
	}
	out := *n
	out.Anchor = ""
	out.Content = nil
	if out.Style == yaml.FoldedStyle {
		// The encoder does not always fold text so that it reads back the same.
		out.Style = yaml.LiteralStyle
	}
	if !isMap(n) {
		for _, item := range n.Content {
			out.Content = append(out.Content, expand(item))
		}
		return &out
	}
	places := map[string]int{}
	// As in kubectl, the last value of a key wins, whether it is merged or written out.
	set := func(key, value *yaml.Node) {
		if at, found := places[key.Value]; found {
			out.Content[at] = value
			return
		}
		out.Content = append(out.Content, key, value)
		places[key.Value] = len(out.Content) - 1
	}
	for key, value := range entries(n) {
		value = expand(value)
		if key.Tag != "!!merge" {
			set(expand(key), value)
			continue
		}
		merged := []*yaml.Node{value}
		if !isMap(value) {
			merged = value.Content
		}
		for _, other := range slices.Backward(merged) {
			for key, value := range entries(other) {
				set(key, value)
			}
		}
	}
	return &out
}

// onlyKeys refuses n unless it is a map with no other keys, as one that is passed over could change the meaning.
func (c *converter) onlyKeys(n *yaml.Node, known ...string) {
	if n != nil && !isMap(n) {
		c.refuse(n, "expected a map, with keys among %s", strings.Join(known, ", "))
	}
	for key := range entries(n) {
		if !slices.Contains(known, key.Value) {
			c.refuse(key, "`%s` is not known here, so it cannot be carried over%s", key.Value, source.Suggest(key.Value, known))
		}
	}
}

// items returns the items of a list that may be absent.
func (c *converter) items(n *yaml.Node) []*yaml.Node {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		c.refuse(n, "expected a list")
		return nil
	}
	return n.Content
}

// required returns a string that must be written out.
func (c *converter) required(n *yaml.Node, key string) string {
	value := text(get(n, key))
	if value == "" || strings.Contains(value, "${") {
		c.refuse(n, "`%s` must be given here, as plain text", key)
	}
	return value
}
