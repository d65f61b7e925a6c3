package expr

import "strings"

// span is a piece of a string: literal text, or what stands between ${ and }.
type span struct {
	text         string
	isExpression bool
	offset       int // of an expression's text in the string
}

// scan splits s into spans, with $${ unescaped. unclosed is the offset of a ${
// that has no }, or -1.
func scan(s string) (spans []span, unclosed int) {
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			spans = append(spans, span{text: literal.String()})
			literal.Reset()
		}
	}
	for at := 0; ; {
		i := strings.Index(s[at:], "${")
		if i < 0 {
			literal.WriteString(s[at:])
			flush()
			return spans, -1
		}
		open := at + i
		start := open + len("${")
		if i > 0 && s[open-1] == '$' {
			literal.WriteString(s[at:open])
			literal.WriteByte('{')
			at = start
			continue
		}
		literal.WriteString(s[at:open])
		flush()
		end := closingBrace(s, start)
		if end < 0 {
			return spans, open
		}
		spans = append(spans, span{text: s[start:end], isExpression: true, offset: start})
		at = end + 1
	}
}

// closingBrace returns the offset of the } that ends the expression at start, or -1.
func closingBrace(s string, start int) int {
	depth := 0
	for i := start; i < len(s); i++ {
		switch c := s[i]; {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		case c == '"' || c == '\'':
			i = closingQuote(s, i)
		case strings.HasPrefix(s[i:], "//"):
			for i < len(s) && s[i] != '\n' {
				i++
			}
		}
	}
	return -1
}

// closingQuote returns the offset of the last byte of the CEL string whose
// first quote is at open, or len(s) if it never ends.
func closingQuote(s string, open int) int {
	quote := s[open : open+1]
	if open+2 < len(s) && s[open+1] == s[open] && s[open+2] == s[open] {
		quote = s[open : open+3]
	}
	raw := s[open-1] == 'r' || s[open-1] == 'R'
	for i := open + len(quote); i < len(s); i++ {
		if s[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(s[i:], quote) {
			return i + len(quote) - 1
		}
	}
	return len(s)
}

// EndOfExpression returns the offset of the } that ends the expression which starts at start, after a ${, or -1.
func EndOfExpression(s string, start int) int { return closingBrace(s, start) }
