package ruletest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// editor replaces single entries of block maps, so that all other lines stay byte for byte.
type editor struct {
	lines   []string
	newline string
	splices []splice
}

// splice puts text in place of the lines from start up to end, counted from 0.
type splice struct {
	start, end, indent int
	text               string
}

// rewrite returns the file with new expectations. It reads the result back, and refuses one that says anything else.
func rewrite(file source.File, docs []*source.Node, changes []change) ([]byte, error) {
	e := &editor{newline: "\n"}
	text := string(file.Data)
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	if !strings.HasSuffix(text, "\n") {
		text += e.newline
	}
	e.lines = slices.Collect(strings.Lines(text))
	blocks := map[int]*yaml.Node{}
	for decoder := yaml.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n"))); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil {
			break
		}
		indexBlocks(&doc, blocks)
	}
	for _, c := range changes {
		block := blocks[c.pass.Pos.Line]
		if block == nil || bytes.IndexByte(file.Data, 0) >= 0 {
			return nil, problem(c.pass.Pos, "--update cannot rewrite this pass: write it as UTF-8 YAML with one key to a line, not in braces")
		}
		old := fieldsOf(c.pass.JSON())
		updated := maps.Clone(old)
		updated["expect"] = map[string]any(c.expect)
		e.editMap(block, old, updated)
	}
	data := e.apply()

	for _, c := range changes {
		fields := slices.DeleteFunc(slices.Clone(c.pass.Fields), func(f source.Field) bool { return f.Key == "expect" })
		c.pass.Fields = append(fields, source.Field{Key: "expect", Value: source.NodeOf(map[string]any(c.expect), c.pass.Pos)})
	}
	var ps source.Problems
	reread := source.Parse(source.File{Name: file.Name, Data: data}, &ps)
	if len(ps) > 0 || !slices.EqualFunc(docs, reread, func(a, b *source.Node) bool { return object.Equal(a.JSON(), b.JSON()) }) {
		return nil, problem(changes[0].pass.Pos, "--update cannot rewrite this file without changing something else, such as an alias: edit the expectations by hand")
	}
	return data, nil
}

func isBlockMap(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0 }

// indexBlocks notes the outermost block map that starts on each line.
func indexBlocks(n *yaml.Node, blocks map[int]*yaml.Node) {
	if isBlockMap(n) && blocks[n.Line] == nil {
		blocks[n.Line] = n
	}
	for _, inner := range n.Content {
		indexBlocks(inner, blocks)
	}
}

func (e *editor) editMap(n *yaml.Node, old, updated object.Object) {
	indent, end := n.Content[0].Column-1, 0
	// New keys go after the last one; in a test, `expect` goes before `then`.
	then := -1
	for i := 0; i < len(n.Content); i += 2 {
		name, value := n.Content[i], n.Content[i+1]
		if name.Value == "then" && i > 0 && old["name"] != nil && old["parent"] != nil {
			then = end
		}
		start := name.Line - 1
		end = e.endOf(start, indent)
		before, known := old[name.Value]
		after, stays := updated[name.Value]
		switch {
		case !known || (stays && object.Equal(before, after)):
		case !stays:
			e.splices = append(e.splices, splice{start, end, indent, ""})
		case isBlockMap(value) && len(fieldsOf(after)) > 0:
			e.editMap(value, fieldsOf(before), fieldsOf(after))
		default:
			// The comments above and below lie outside these lines.
			name.HeadComment, name.FootComment = "", ""
			dropLastComments(value)
			lead := e.lines[start][:min(indent, len(e.lines[start]))]
			e.splices = append(e.splices, splice{start, end, indent, lead + e.entry(name, revise(value, before, after, name), indent)})
		}
	}
	if then >= 0 {
		end = then
	}
	for _, name := range keysOf(updated) {
		if _, known := old[name]; !known {
			e.splices = append(e.splices, splice{end, end, indent, strings.Repeat(" ", indent) + e.entry(nodeOf(name), nodeOf(updated[name]), indent)})
		}
	}
}

// endOf returns the line after the entry that starts at a line, short of the comments and blank lines below it.
func (e *editor) endOf(start, indent int) int {
	end := start + 1
	for i := end; i < len(e.lines); i++ {
		content := strings.TrimSpace(e.lines[i])
		depth := len(e.lines[i]) - len(strings.TrimLeft(e.lines[i], " "))
		switch {
		case content == "" || content[0] == '#':
		case depth > indent, depth == indent && (content == "-" || strings.HasPrefix(content, "- ") || content[0] == '}' || content[0] == ']'):
			end = i + 1
		default:
			return end
		}
	}
	return end
}

// entry returns the lines of one entry, all but the first indented.
func (e *editor) entry(name, value *yaml.Node, indent int) string {
	var encoded, out strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	// A failure shows when the file is read back.
	_ = encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{name, value}})
	_ = encoder.Close()
	for line := range strings.Lines(encoded.String()) {
		if out.Len() > 0 && line != "\n" {
			out.WriteString(strings.Repeat(" ", indent))
		}
		out.WriteString(strings.TrimSuffix(line, "\n") + e.newline)
	}
	return out.String()
}

func (e *editor) apply() []byte {
	// At one line, what ends an inner map comes before what ends an outer one, and both before the next entry.
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end, b.indent-a.indent) })
	var out bytes.Buffer
	next := 0
	for _, s := range e.splices {
		out.WriteString(strings.Join(e.lines[next:max(next, s.start)], "") + s.text)
		next = s.end
	}
	out.WriteString(strings.Join(e.lines[next:], ""))
	return out.Bytes()
}
