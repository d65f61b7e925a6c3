package kro

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/lint"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// writtenRule is the rule as text.
type writtenRule struct {
	file source.File
	// origins maps a line to the place in the definition that it came from.
	origins map[int]source.Pos
}

func lineCount(data []byte) int { return bytes.Count(data, []byte("\n")) }

func encode(tree *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(tree), encoder.Close())
	return out.Bytes(), err
}

// write lays the rule out in about the definition's length, and makes sure that it reads back as it was built.
func (c *converter) write(tree *yaml.Node) (*writtenRule, error) {
	data, err := encode(tree)
	if err != nil {
		return nil, err
	}
	// Steps spell out what kro leaves implicit. Short maps on one line make up for that.
	limit := lineCount(c.file.Data) * 105 / 100
	if excess := lineCount(data) - limit; excess > 0 {
		for _, key := range []string{"metadata", ""} {
			excess -= fold(tree, key, excess)
		}
		if data, err = encode(tree); err != nil {
			return nil, err
		}
	}
	if spaced := separateSteps(data); lineCount(spaced) <= limit {
		data = spaced
	}
	written := &writtenRule{file: source.File{Name: scaffold.RuleFile, Data: data}, origins: map[int]source.Pos{}}
	var problems source.Problems
	if documents := source.Parse(written.file, &problems); len(documents) == 1 && len(problems) == 0 {
		c.compare(tree, documents[0], c.pos(nil), written.origins)
	} else {
		c.refuse(nil, "the rule cannot be written as YAML: %v", problems)
	}
	return written, c.problems.Err()
}

// fold puts short maps and lists of scalars on one line, until that has saved the lines wanted.
// With a key, it folds only that key's values.
func fold(n *yaml.Node, only string, wanted int) (saved int) {
	for i, child := range n.Content {
		key := &yaml.Node{}
		if isMap(n) && i%2 == 1 {
			key = n.Content[i-1]
		}
		switch {
		case saved >= wanted || n.Style == yaml.FlowStyle:
		case (only == "" || key.Value == only) && key.LineComment == "" && isShort(child):
			child.Style = yaml.FlowStyle
			lines := len(child.Content)
			if isMap(child) {
				lines /= 2
			}
			if !isMap(n) {
				// A list's item starts on the line of its dash.
				lines--
			}
			saved += lines
		default:
			saved += fold(child, only, wanted-saved)
		}
	}
	return saved
}

func isShort(n *yaml.Node) bool {
	const maxWidth = 100
	width := 0
	for _, child := range n.Content {
		hasComment := child.HeadComment+child.LineComment+child.FootComment != ""
		if child.Kind != yaml.ScalarNode || child.Value == "" || hasComment || strings.ContainsAny(child.Value, "\n'") {
			return false
		}
		width += len(child.Value) + len(": ")
	}
	return len(n.Content) > 0 && n.Style != yaml.FlowStyle && width <= maxWidth
}

var isKeyOfSpec = regexp.MustCompile(`^  \w`)

// separateSteps puts back the empty lines between steps, which the YAML library drops.
func separateSteps(data []byte) []byte {
	var lines []string
	inSteps, isFirst := false, true
	for line := range strings.Lines(string(data)) {
		if isKeyOfSpec.MatchString(line) {
			inSteps = strings.HasPrefix(line, "  steps:")
		}
		if inSteps && strings.HasPrefix(line, "    - ") {
			at := len(lines)
			for strings.HasPrefix(lines[at-1], "    #") {
				at--
			}
			if !isFirst && lines[at-1] != "\n" && !bytes.Contains(data, []byte("|+")) {
				lines = slices.Insert(lines, at, "\n")
			}
			isFirst = false
		}
		lines = append(lines, line)
	}
	return []byte(strings.Join(lines, ""))
}

// compare refuses a value that reads back as another, and notes where each line came from.
func (c *converter) compare(built *yaml.Node, read *source.Node, origin source.Pos, origins map[int]source.Pos) {
	if built.Line > 0 {
		origin = c.pos(built)
	}
	origins[read.Pos.Line] = origin
	value, isText := read.Value.(string)
	switch {
	case isMap(built) && len(built.Content) == 2*len(read.Fields):
		for i, field := range read.Fields {
			c.compare(built.Content[2*i+1], field.Value, origin, origins)
			if _, known := origins[field.Pos.Line]; !known {
				origins[field.Pos.Line] = origins[field.Value.Pos.Line]
			}
		}
	case built.Kind == yaml.SequenceNode && len(built.Content) == len(read.Items):
		for i, item := range read.Items {
			c.compare(built.Content[i], item, origin, origins)
		}
	case built.Kind != yaml.ScalarNode, isText && (built.Tag == "!!null" || (value != built.Value && built.Tag != "!!binary")):
		c.problems.Addf(origin, "this value cannot be written so that it reads back the same: write it as plain YAML, with text in double quotes")
	}
}

// check loads and validates the rule, and reports its errors at their places in the definition.
func (c *converter) check(written *writtenRule, actions action.Registry) (*rule.Rule, *schema.Catalog) {
	refuse := func(pos source.Pos, message string) {
		line := pos.Line
		for line > 0 && written.origins[line].File == "" {
			line--
		}
		origin := written.origins[line]
		origin.File = c.file.Name
		c.problems.Addf(origin, "the rule would not be valid: %s", message)
	}
	r, catalog, err := load(written.file, actions)
	if err != nil {
		problems, isProblems := errors.AsType[source.Problems](err)
		if !isProblems {
			refuse(source.Pos{}, err.Error())
		}
		for _, problem := range problems {
			refuse(problem.Pos, problem.Message)
		}
		return nil, nil
	}
	for _, finding := range lint.CheckAll([]*rule.Rule{r}, catalog) {
		if finding.Severity == lint.Error {
			refuse(finding.Pos, strings.TrimSuffix(finding.Message+"; "+finding.Suggestion, "; "))
		}
	}
	return r, catalog
}

func load(file source.File, actions action.Registry) (*rule.Rule, *schema.Catalog, error) {
	set, err := rule.Load([]source.File{file}, rule.Options{Actions: actions.Syntax()})
	if err != nil {
		return nil, nil, err
	}
	catalog, err := crd.CatalogOf(set.Rules...)
	return set.Rules[0], catalog, err
}
