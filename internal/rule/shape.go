package rule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/source"
)

// Type is the sort of value that a key takes.
type Type uint8

// The sorts of value.
const (
	// Any is any value, and a template unless the key says otherwise.
	Any Type = iota
	// Word is a string with no expression in it.
	Word
	// Text is a scalar, or a string with expressions.
	Text
	// Bool is a literal boolean.
	Bool
	// Count is a literal whole number, zero or more.
	Count
	// Duration is a literal such as 1m30s, above zero.
	Duration
	// Test is one expression or a literal boolean.
	Test
	// Record is a map with the Shape's Keys.
	Record
	// List is a list of the Shape's Elem.
	List
	// Dict is a map from any key to the Shape's Elem.
	Dict
)

// Shape describes a value in a rules file. The parser checks files against
// shapes, and the JSON Schema for editors is generated from the same ones.
type Shape struct {
	Type Type
	Keys []Key
	Elem *Shape
	// Computed lets an expression stand in for a whole List or Dict.
	Computed bool
	// Word, if set, may stand in for a whole Record.
	Word string
	// hints says what to write in place of some keys that a Record lacks, and that people expect it to have.
	hints map[string]string
}

// Key is one key of a Record.
type Key struct {
	Name     string
	Doc      string
	Required bool
	Shape    Shape
}

// Of returns the shape of a plain type.
func Of(t Type) Shape { return Shape{Type: t} }

// RecordOf returns the shape of a map with these keys.
func RecordOf(keys ...Key) Shape { return Shape{Type: Record, Keys: keys} }

// ListOf returns the shape of a list.
func ListOf(elem Shape) Shape { return Shape{Type: List, Elem: &elem} }

// DictOf returns the shape of a map with free keys.
func DictOf(elem Shape) Shape { return Shape{Type: Dict, Elem: &elem} }

// OrComputed returns s, also accepting an expression in its place.
func (s Shape) OrComputed() Shape {
	s.Computed = true
	return s
}

// OrWord returns s, also accepting that word in its place.
func (s Shape) OrWord(word string) Shape {
	s.Word = word
	return s
}

func isNull(n *source.Node) bool { return n == nil || (n.Kind == source.Scalar && n.Value == nil) }

func hasExpression(n *source.Node) bool {
	return strings.Contains(strings.ReplaceAll(n.Text(), "$${", ""), "${")
}

// Check reports every way in which n departs from s. Messages call it name.
func (s Shape) Check(n *source.Node, name string, ps *source.Problems) { s.check(n, name, ps) }

// check reports every way in which n, the value of the key called name, departs from s.
func (s Shape) check(n *source.Node, name string, ps *source.Problems) {
	if s.Computed && hasExpression(n) || ps.IsFull() {
		return
	}
	if s.Word != "" && n.Text() == s.Word {
		return
	}
	if want := s.mismatch(n); want != "" {
		if s.Word != "" {
			want += ", or the word `" + s.Word + "`"
		}
		ps.Addf(n.Pos, "%s must be %s", quoted(name), want)
		return
	}
	switch s.Type {
	case Record:
		s.checkKeys(n, name, ps)
	case List:
		for _, item := range n.Elements() {
			s.Elem.check(item, name+"[]", ps)
		}
	case Dict:
		for _, f := range n.Entries() {
			s.Elem.check(f.Value, f.Key, ps)
		}
	default:
	}
}

// mismatch describes what s wants, if n itself is something else.
func (s Shape) mismatch(n *source.Node) string {
	switch s.Type {
	case Word:
		if _, isBool := n.Value.(bool); isBool {
			return "a string: quote it, for YAML reads it as a boolean"
		}
		if hasExpression(n) {
			return "written out: no expression is allowed here"
		}
		if n.Text() == "" {
			return "a string that is not empty"
		}
	case Text:
		if n.Kind != source.Scalar || n.Value == nil {
			return "a string"
		}
	case Bool:
		if _, ok := n.Value.(bool); !ok {
			return "true or false"
		}
	case Count:
		if count, ok := n.Value.(int64); !ok || count < 0 {
			return "a whole number, zero or more"
		}
	case Duration:
		if d, err := time.ParseDuration(n.Text()); err != nil || d <= 0 {
			return "a duration above zero, such as 30s or 5m" + unknownUnit(n.Text())
		}
	case Record, Dict:
		if n.Kind != source.Map && !isNull(n) {
			return "a map"
		}
	case List:
		if n.Kind != source.List && !isNull(n) {
			return "a list"
		}
	case Any, Test:
	}
	return ""
}

var durationUnit = regexp.MustCompile(`[0-9.] *(\pL+)`)

// unknownUnit names the first unit in text that no duration has, for the end of a message.
func unknownUnit(text string) string {
	for _, match := range durationUnit.FindAllStringSubmatch(text, -1) {
		if _, err := time.ParseDuration("1" + match[1]); err != nil {
			return fmt.Sprintf("; there is no unit `%s`: use ms, s, m or h, as in 24h for a day", match[1])
		}
	}
	return ""
}

func (s Shape) checkKeys(n *source.Node, name string, ps *source.Problems) {
	names := make([]string, len(s.Keys))
	for i, key := range s.Keys {
		names[i] = key.Name
	}
	var suggested string
	for _, f := range n.Entries() {
		if i := slices.Index(names, f.Key); i >= 0 {
			s.Keys[i].Shape.check(f.Value, f.Key, ps)
			continue
		}
		if ps.IsFull() {
			return
		}
		if hint := s.hints[f.Key]; hint != "" {
			ps.Addf(f.Pos, "unknown key `%s` in %s; %s", f.Key, quoted(name), hint)
			continue
		}
		hint := source.Suggest(f.Key, names)
		suggested += hint
		if hint == "" {
			hint = "; the keys here are " + strings.Join(names, ", ")
		}
		ps.Addf(f.Pos, "unknown key `%s` in %s%s", f.Key, quoted(name), hint)
	}
	for _, key := range s.Keys {
		// A misspelt key is one mistake, not two.
		if key.Required && n.Get(key.Name) == nil && !strings.Contains(suggested, "`"+key.Name+"`") {
			ps.Addf(n.Pos, "%s needs `%s`", quoted(name), key.Name)
		}
	}
}

// DurationOf returns the value of a Duration key, or fallback if it is absent.
func DurationOf(n *source.Node, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(n.Text()); err == nil {
		return d
	}
	return fallback
}

// quoted names a place in a message: a key, an item of a key's list, or the document.
func quoted(name string) string {
	if list, ok := strings.CutSuffix(name, "[]"); ok {
		return "an item of " + quoted(list)
	}
	if name == "" {
		return "the rule"
	}
	return "`" + name + "`"
}
