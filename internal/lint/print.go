package lint

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"yamtam.io/kindred/internal/source"
)

// Printer writes findings for people.
type Printer struct {
	// Files are what the findings' positions refer to.
	Files  []source.File
	Colour bool
	// Width is the terminal's, or 0. A longer source line is cut around the caret.
	Width int
}

// Print writes each finding with its source line, a caret and its suggestion.
func (p Printer) Print(w io.Writer, findings Findings) error {
	var b strings.Builder
	lines := map[string][]string{}
	for _, file := range slices.Backward(p.Files) {
		lines[file.Name] = file.Lines()
	}
	for i, f := range findings {
		if i > 0 {
			b.WriteByte('\n')
		}
		colour := map[Severity]string{Error: "1;31", Warning: "1;33", Note: "1;36"}[f.Severity]
		fmt.Fprintf(&b, "%s %s %s\n", p.paint("1", source.Printable(f.Pos.String())+":"), p.paint(colour, string(f.Severity)+":"), source.Printable(f.Message))
		number := fmt.Sprintf("%4d", f.Pos.Line)
		margin := strings.Repeat(" ", len(number))
		if line, indent := p.excerpt(lines[f.Pos.File], f.Pos, len(margin)+len(" | ")); line != "" {
			fmt.Fprintf(&b, "%s %s\n", p.paint("2", number+" |"), line)
			fmt.Fprintf(&b, "%s %s%s\n", p.paint("2", margin+" |"), strings.Repeat(" ", indent), p.paint(colour, "^"))
		}
		if f.Suggestion != "" {
			fmt.Fprintf(&b, "%s %s\n", p.paint("2", margin+" ="), source.Printable(f.Suggestion))
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (p Printer) paint(code, text string) string {
	if !p.Colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// excerpt returns the line at pos, and the number of cells before its column.
func (p Printer) excerpt(lines []string, pos source.Pos, margin int) (line string, indent int) {
	if pos.Line < 1 || pos.Line > len(lines) {
		return "", 0
	}
	room := 200
	if p.Width > 0 {
		room = max(p.Width-margin, 20)
	}
	runes := []rune(printable(lines[pos.Line-1]))
	at := min(max(pos.Column-1, 0), len(runes))
	if len(runes) > room {
		from := min(max(at-room/2, 0), len(runes)-room)
		if from+room < len(runes) {
			runes[from+room-1] = '…'
		}
		if from > 0 {
			runes[from] = '…'
		}
		runes, at = runes[from:from+room], at-from
	}
	for _, r := range runes[:at] {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			indent += 2
		case !unicode.Is(unicode.Mn, r):
			indent++
		}
	}
	return string(runes), indent
}

// printable keeps a file's tabs and escapes from moving the caret or the cursor.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if source.IsUnprintable(r) {
			return ' '
		}
		return r
	}, text)
}

// Summary counts the findings in words: "2 errors, 1 warning".
func (fs Findings) Summary() string {
	var parts []string
	for _, severity := range []Severity{Error, Warning, Note} {
		switch n := fs.Count(severity); {
		case n == 1:
			parts = append(parts, "1 "+string(severity))
		case n > 1:
			parts = append(parts, strconv.Itoa(n)+" "+string(severity)+"s")
		}
	}
	if len(parts) == 0 {
		return "no findings"
	}
	return strings.Join(parts, ", ")
}

// PrintJSON writes the findings and their counts as one JSON object.
func PrintJSON(w io.Writer, findings Findings) error {
	type entry struct {
		Severity   Severity `json:"severity"`
		File       string   `json:"file"`
		Line       int      `json:"line"`
		Column     int      `json:"column"`
		Rule       string   `json:"rule,omitempty"`
		Message    string   `json:"message"`
		Suggestion string   `json:"suggestion,omitempty"`
	}
	entries := make([]entry, len(findings))
	for i, f := range findings {
		entries[i] = entry{f.Severity, f.Pos.File, f.Pos.Line, f.Pos.Column, f.Rule, f.Message, f.Suggestion}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Findings []entry `json:"findings"`
		Errors   int     `json:"errors"`
		Warnings int     `json:"warnings"`
		Notes    int     `json:"notes"`
	}{entries, findings.Count(Error), findings.Count(Warning), findings.Count(Note)})
}
