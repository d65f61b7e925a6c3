package lint

import (
	"strings"
	"testing"

	"yamtam.io/kindred/internal/source"
)

func TestPrint(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 40) + "X" + strings.Repeat("b", 40)
	files := []source.File{{Name: "r.yaml", Data: []byte("a: X\n\t名前: X\n" + long + "\n")}}
	at := func(line, column int) Finding {
		return Finding{Severity: Error, Pos: source.Pos{File: "r.yaml", Line: line, Column: column}, Message: "wrong", Suggestion: "mend it"}
	}
	for name, c := range map[string]struct {
		printer Printer
		finding Finding
		want    string
	}{
		"plain":           {Printer{}, at(1, 4), "r.yaml:1:4: error: wrong\n   1 | a: X\n     |    ^\n     = mend it\n"},
		"wide characters": {Printer{}, at(2, 6), "r.yaml:2:6: error: wrong\n   2 |  名前: X\n     |        ^\n     = mend it\n"},
		"narrow terminal": {Printer{Width: 27}, at(3, 41), "r.yaml:3:41: error: wrong\n   3 | …aaaaaaaaaXbbbbbbbb…\n     |           ^\n     = mend it\n"},
		"a whole file":    {Printer{}, at(0, 0), "r.yaml: error: wrong\n     = mend it\n"},
		"colour": {Printer{Colour: true}, Finding{Severity: Warning, Pos: source.Pos{File: "r.yaml"}, Message: "odd"},
			"\x1b[1mr.yaml:\x1b[0m \x1b[1;33mwarning:\x1b[0m odd\n"},
	} {
		var b strings.Builder
		c.printer.Files = files
		if err := c.printer.Print(&b, Findings{c.finding}); err != nil || b.String() != c.want {
			t.Errorf("%s: %v, got\n%s\nwant\n%s", name, err, b.String(), c.want)
		}
	}
}

func TestPrintJSON(t *testing.T) {
	t.Parallel()
	problems := source.Problems{{Pos: source.Pos{File: "r.yaml", Line: 2, Column: 3}, Message: "unknown key `a`; did you mean `as`?"}}
	for want, findings := range map[string]Findings{
		`{ "findings": [], "errors": 0, "warnings": 0, "notes": 0 }`: nil,
		`{ "findings": [ { "severity": "error", "file": "r.yaml", "line": 2, "column": 3, "message": "unknown key ` + "`a`" +
			`", "suggestion": "did you mean ` + "`as`" + `?" } ], "errors": 1, "warnings": 0, "notes": 0 }`: FromProblems(problems),
	} {
		var b strings.Builder
		if err := PrintJSON(&b, findings); err != nil || strings.Join(strings.Fields(b.String()), " ") != want {
			t.Errorf("%v, got %s, want %s", err, b.String(), want)
		}
	}
}

func TestSummary(t *testing.T) {
	t.Parallel()
	for want, findings := range map[string]Findings{
		"no findings":      nil,
		"2 errors, 1 note": {{Severity: Note}, {Severity: Error}, {Severity: Error}},
	} {
		if got := findings.Summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
