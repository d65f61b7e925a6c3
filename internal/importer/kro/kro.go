// Package kro turns a ResourceGraphDefinition of kro into a rule, a sample and
// a test. It refuses what would mean something else. It uses no cluster, and writes nothing itself.
package kro

import (
	"bytes"
	"context"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/importer"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

const definitionKind = "ResourceGraphDefinition"

// converter holds the state of one import.
type converter struct {
	file            source.File
	builtin         *schema.Catalog
	problems, notes source.Problems
	isClusterScoped bool
	resources       []*resource
	// variables maps the names that any expression may read to what the rule calls them.
	variables map[string]string
	// taken holds the names that fresh has given out.
	taken map[string]bool
	// expressions holds those of the rule, from which the test learns what the children must report.
	expressions []string
}

// Import converts the one definition in a file. Its error is source.Problems, with places in that file.
func Import(ctx context.Context, file source.File, actions action.Registry) (*importer.Result, error) {
	builtin, err := schema.NewCatalog(nil)
	if err != nil {
		return nil, err
	}
	c := &converter{file: file, builtin: builtin, variables: map[string]string{}, taken: map[string]bool{}}
	definition := c.read()
	if err := c.problems.Err(); err != nil {
		return nil, err
	}
	tree := c.convert(definition)
	if err := c.problems.Err(); err != nil {
		return nil, err
	}
	written, err := c.write(tree)
	if err != nil {
		return nil, err
	}
	r, catalog := c.check(written, actions)
	if err := c.problems.Err(); err != nil {
		return nil, err
	}
	result := &importer.Result{Rule: written.file.Data}
	if result.Sample, result.Test, err = c.sampleAndTest(ctx, r, catalog, actions); err != nil {
		return nil, err
	}
	result.Notes = c.notes
	return result, nil
}

// read returns the definition with its comments, and with its aliases expanded.
func (c *converter) read() *yaml.Node {
	// This parser limits what aliases may expand to, and finds repeated keys.
	documents := source.Parse(c.file, &c.problems)
	whole := source.Pos{File: c.file.Name}
	if len(c.problems) > 0 {
		if bytes.Contains(c.file.Data, []byte("{{")) {
			c.problems.Addf(whole, "this looks like a Helm template: import what `helm template` makes of it")
		}
		return nil
	}
	count := 0
	for _, document := range documents {
		switch kind := document.Get("kind").Text(); {
		case kind != definitionKind:
			c.notes.Addf(document.Pos, "this document is no %s, and is left out", definitionKind)
		case count > 0:
			c.problems.Addf(document.Pos, "this is a second definition: put each into a file of its own, and import them one by one")
		default:
			count++
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(c.file.Data))
	for count > 0 {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil || len(document.Content) == 0 {
			break
		}
		if root := expand(document.Content[0]); text(get(root, "kind")) == definitionKind {
			root.HeadComment = document.HeadComment
			return root
		}
	}
	c.problems.Addf(whole, "found no %s: import takes a kro definition, or a Helm chart's folder or archive; for anything else, see docs/migrating.md", definitionKind)
	return nil
}

func (c *converter) pos(n *yaml.Node) source.Pos {
	if n == nil {
		return source.Pos{File: c.file.Name}
	}
	return source.Pos{File: c.file.Name, Line: n.Line, Column: n.Column}
}

func (c *converter) refuse(n *yaml.Node, format string, args ...any) {
	c.problems.Addf(c.pos(n), format, args...)
}

func (c *converter) note(n *yaml.Node, format string, args ...any) {
	c.notes.Addf(c.pos(n), format, args...)
}
