package source

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// text returns the file as UTF-8 with \n line ends and no byte-order marks.
func (f File) text() string {
	data := f.Data
	if order, ok := utf16Order(data); ok {
		if decoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	// Files that were joined with cat keep their marks.
	return strings.ReplaceAll(text, "\n"+byteOrderMark, "\n")
}

// utf16Order recognises UTF-16 by its mark, or by an ASCII first character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}

// Lines returns all the lines, for a caller that needs many: each call of Line reads the whole file.
func (f File) Lines() []string { return strings.Split(f.text(), "\n") }

// Line returns the text of line n, counting from 1, or "" if there is none.
func (f File) Line(n int) string {
	for line := range strings.SplitSeq(f.text(), "\n") {
		n--
		if n == 0 {
			return line
		}
	}
	return ""
}

// advance returns the place just after text, which starts at p.
func (p Pos) advance(text string) Pos {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p.Line += strings.Count(text, "\n")
		p.Column, text = 1, text[last+1:]
	}
	p.Column += utf8.RuneCountInString(text)
	return p
}

// section is the text of one YAML document.
type section struct {
	text  string
	start Pos
	// rows and strides are filled in by index.
	rows []row
	// strides holds the offset of every stride-th character, so that finding a
	// column does not take longer on a very long line.
	strides []int
}

// row is the start of what the YAML scanner counts as a line.
type row struct {
	characters, line, column int // characters counts those before it
}

const stride = 64

// sections cuts text at its document markers, so that a syntax error spoils
// only one document. Markers and directives belong to no section.
func sections(name, text string) []section {
	var all []section
	start := Pos{File: name, Line: 1, Column: 1}
	from := 0
	offset := 0
	number := 0
	empty := true
	for line := range strings.Lines(text) {
		number++
		switch {
		case isMarker(line):
			if !empty {
				all = append(all, section{text: text[from:offset], start: start})
			}
			empty = isBlank(line[3:])
			if empty {
				start = Pos{File: name, Line: number + 1, Column: 1}
				from = offset + len(line)
			} else {
				start = Pos{File: name, Line: number, Column: 4}
				from = offset + 3
			}
		case empty && (isBlank(line) || strings.HasPrefix(line, "%YAML ")):
			start = Pos{File: name, Line: number + 1, Column: 1}
			from = offset + len(line)
		default:
			empty = false
		}
		offset += len(line)
	}
	if !empty {
		all = append(all, section{text: text[from:], start: start})
	}
	return all
}

func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) && (len(line) == 3 || isSpace(rune(line[3])))
}

func isBlank(line string) bool {
	line = strings.TrimLeft(line, " \t\n")
	return line == "" || line[0] == '#'
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || isBreak(r) }

// isBreak reports whether r ends a line in YAML 1.1. Editors count only \n.
func isBreak(r rune) bool { return r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' }

func (s *section) index() {
	line, column := s.start.Line, s.start.Column
	s.rows = append(make([]row, 0, strings.Count(s.text, "\n")+1), row{0, line, column})
	s.strides = make([]int, 0, len(s.text)/stride+1)
	characters := 0
	for i, r := range s.text {
		if characters%stride == 0 {
			s.strides = append(s.strides, i)
		}
		characters++
		column++
		if r == '\n' {
			line, column = line+1, 1
		}
		if isBreak(r) {
			s.rows = append(s.rows, row{characters, line, column})
		}
	}
}

// pos converts the scanner's line and column, which count from 1.
func (s *section) pos(line, column int) Pos {
	r := s.rows[min(line, len(s.rows))-1]
	return Pos{File: s.start.File, Line: r.line, Column: r.column + column - 1}
}

// offset returns the index in text of the scanner's line and column.
func (s *section) offset(line, column int) int {
	if line > len(s.rows) {
		return len(s.text)
	}
	character := s.rows[line-1].characters + max(column-1, 0)
	if character/stride >= len(s.strides) {
		return len(s.text)
	}
	from, rest := s.strides[character/stride], character%stride
	for i := range s.text[from:] {
		rest--
		if rest < 0 {
			return from + i
		}
	}
	return len(s.text)
}

// at returns the place of an index in text.
func (s *section) at(offset int) Pos { return s.start.advance(s.text[:offset]) }
