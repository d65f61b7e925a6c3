// Package kro turns a ResourceGraphDefinition of kro into a rule, a sample and
// a test. It refuses what would mean something else. It uses no cluster, and writes nothing itself.
package kro

import (
	"context"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// Options are the choices of one import.
type Options struct {
	Actions action.Registry
	// Adopt lets every step take over an existing object of its child's name.
	Adopt bool
}

// converter holds the state of one import.
type converter struct {
	file            source.File
	adopts          bool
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
func Import(ctx context.Context, file source.File, options Options) (*scaffold.Result, error) {
	c := &converter{file: file, adopts: options.Adopt, builtin: &schema.Catalog{}, variables: map[string]string{}, taken: map[string]bool{}}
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
	r, catalog := c.check(written, options.Actions)
	if err := c.problems.Err(); err != nil {
		return nil, err
	}
	result := &scaffold.Result{Rule: written.file.Data}
	if result.Sample, result.Test, err = c.sampleAndTest(ctx, r, catalog, options.Actions); err != nil {
		return nil, err
	}
	result.Notes = c.notes
	return result, nil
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
