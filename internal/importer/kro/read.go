package kro

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/source"
)

const definitionKind = "ResourceGraphDefinition"

// read returns the definition with its comments, and with its aliases expanded.
func (c *converter) read() *yaml.Node {
	// This parser limits what aliases may expand to, and finds repeated keys.
	source.Parse(c.file, &c.problems)
	if len(c.problems) > 0 {
		if bytes.Contains(c.file.Data, []byte("{{")) {
			c.refuse(nil, "this looks like a Helm template: import what `helm template` makes of it")
		}
		return nil
	}
	var definition *yaml.Node
	for _, n := range c.objects() {
		switch {
		case text(get(n, "kind")) != definitionKind:
			c.note(n, "this document is no %s, and is left out", definitionKind)
		case definition != nil:
			c.refuse(n, "this is a second definition: put each into a file of its own, and import them one by one")
		default:
			definition = n
		}
	}
	if definition == nil {
		c.refuse(nil, "found no %s: import takes a kro definition, or a Helm chart's folder or archive; for anything else, see docs/migrating.md", definitionKind)
		return nil
	}
	if json.Valid(c.file.Data) {
		dropStyles(definition)
	}
	return definition
}

// objects returns the file's documents, with the items of a List in its place.
func (c *converter) objects() (objects []*yaml.Node) {
	decoder := yaml.NewDecoder(bytes.NewReader(c.file.Data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil || len(document.Content) == 0 {
			return objects
		}
		root := expand(document.Content[0])
		root.HeadComment = document.HeadComment
		switch {
		case slices.Contains([]string{"List", definitionKind + "List"}, text(get(root, "kind"))):
			objects = append(objects, c.items(get(root, "items"))...)
		case root.Tag != "!!null":
			objects = append(objects, root)
		}
	}
}

// dropStyles turns JSON into block YAML, as each manifest would otherwise be one long line.
func dropStyles(n *yaml.Node) {
	// Text with line breaks keeps its quotes, in which any white space reads back the same.
	if !strings.Contains(n.Value, "\n") && n.Value != "<<" {
		n.Style = 0
	}
	if n.Tag == "!!str" {
		setText(n, n.Value)
	}
	for _, child := range n.Content {
		dropStyles(child)
	}
}
