package simpleschema

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

const whiteSpace = " \t\r\n"

// marker is one name=value after a type.
type marker struct {
	name string
	// value has no quotes around it, and its escapes are resolved.
	value        string
	pos, valueAt source.Pos
}

// scanMarkers reads the markers of n from an offset on. White space or `|` separates them.
func (p *parser) scanMarkers(n *source.Node, offset int) (markers []marker, ok bool) {
	text := n.Text()
	for {
		rest := strings.TrimLeft(text[offset:], whiteSpace+"|")
		if rest == "" {
			return markers, true
		}
		offset = len(text) - len(rest)
		name, _, hasValue := strings.Cut(firstWord(rest), "=")
		m := marker{name: name, pos: n.PosAt(offset)}
		switch {
		case !slices.Contains(markerNames, name):
			p.problemf(m.pos, "unknown marker `%s`%s", name, markerAdvice(name, hasValue))
			return nil, false
		case !hasValue:
			p.problemf(m.pos, "`%s` needs `=` and a value, with no space between them, as in `required=true`", name)
			return nil, false
		}
		offset += len(name) + 1
		m.valueAt = n.PosAt(offset)
		length, mistake := m.scanValue(text[offset:])
		if mistake != "" {
			p.problemf(m.valueAt, "%s", mistake)
			return nil, false
		}
		offset += length
		markers = append(markers, m)
	}
}

func firstWord(text string) string {
	if i := strings.IndexAny(text, whiteSpace); i >= 0 {
		return text[:i]
	}
	return text
}

func markerAdvice(name string, hasValue bool) string {
	if meant, ok := map[string]string{"min": "minimum", "max": "maximum", "regex": "pattern", "unique": "uniqueItems"}[name]; ok {
		return "; did you mean `" + meant + "`?"
	}
	if hint := source.Suggest(name, markerNames); hint != "" {
		return hint
	}
	if !hasValue {
		return "; put a value that has spaces in double quotes"
	}
	return "; the markers are " + strings.Join(markerNames, ", ")
}

// isProse reports whether the marker may hold text for people, as opposed to a pattern or an expression.
func (m *marker) isProse() bool { return m.name == "default" || m.name == "description" }

// scanValue reads the value at the start of text, and returns its length or what is wrong with it.
func (m *marker) scanValue(text string) (length int, mistake string) {
	switch word := firstWord(text); {
	case word == "":
		return 0, "`" + m.name + "=` needs a value; an empty string is \"\""
	case word[0] == '\'':
		return 0, "a marker's value takes double quotes, not single ones"
	case word[0] == '"':
		length = quotedLength(text)
		if length < 0 {
			return 0, "this quote is never closed"
		}
		m.value = m.unescape(text[1 : length-1])
	case m.name == "default" && (word[0] == '[' || word[0] == '{'):
		length = bracketedLength(text)
		if length < 0 {
			return 0, "this bracket is never closed"
		}
		m.value = text[:length]
	case m.isProse():
		m.value = leadingProse(text)
		length = len(m.value)
	default:
		m.value = word
		length = len(word)
	}
	if after := firstWord(text[length:]); after != "" && after[0] != '|' {
		return 0, "text follows the end of this value: separate markers with a space, and write a quote inside quotes as \\\""
	}
	return length, ""
}

// leadingProse returns the words of a value without quotes. They end before whatever may be meant as a marker.
func leadingProse(text string) string {
	end := len(firstWord(text))
	for {
		rest := strings.TrimLeft(text[end:], whiteSpace)
		word := firstWord(rest)
		if word == "" || strings.ContainsAny(word, "=|") || slices.Contains(markerNames, word) {
			return text[:end]
		}
		end = len(text) - len(rest) + len(word)
	}
}

// quotedLength returns the length of the quoted string that text starts with, or -1.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

// bracketedLength returns the length of the JSON list or object that text starts with, or -1.
func bracketedLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			length := quotedLength(text[i:])
			if length < 0 {
				return -1
			}
			i += length - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// Any other backslash stays, so that a pattern may be written with \d or with \\d.
var (
	codeEscapes  = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
	proseEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t")
)

func (m *marker) unescape(text string) string {
	if m.isProse() {
		return proseEscapes.Replace(text)
	}
	return codeEscapes.Replace(text)
}
