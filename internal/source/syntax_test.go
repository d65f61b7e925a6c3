package source_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/source"
)

// wantLines checks that err has a line for each of want, which starts with it.
func wantLines(t *testing.T, what string, err error, want ...string) {
	t.Helper()
	lines := strings.Split(fmt.Sprint(err), "\n")
	ok := err != nil && len(lines) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.HasPrefix(lines[i], want[i])
	}
	if !ok {
		t.Errorf("%.80q:\n got %v\nwant %s", what, err, strings.Join(want, "\n     "))
	}
}

func TestMistakesArePlacedAndExplained(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1\n\tc: 2":               "f:2:1: this line is indented with a tab (1 more below)",
		"a:\n  b: 1\n  \tc: 2":             "f:3:3: this line is indented with a tab",
		"a:\n\u00a0\u00a0b: 1":             "f:2:1: this line is indented with a no-break space",
		"```yaml\na: 1\n```":               "f:1:1: this is a Markdown code fence",
		"a: 1\nb:\u00a02\nc: 3":            "f:2:3: a no-break space (U+00A0) follows this colon",
		"a:\u00a01\nb: 2":                  "f:1:3: a no-break space (U+00A0) follows this colon",
		"a: ${x ? 1 : 2}":                  "f:1:4: quote this value: it contains `: `",
		"a:\n- ${x ? 1 : 2}":               "f:2:3: quote this value: it contains `: `",
		"a: ${x\n  ? 1 : 2}":               "f:2:7: quote this value: it contains `: ` (or start it with `>-`",
		"a: {b: ${x}}":                     "f:1:8: quote this value: inside `{...}` or `[...]`",
		"a: [${x}]":                        "f:1:5: quote this value: inside",
		"a: ${x + ' #y'}":                  "f:1:4: quote this value: it contains ` #`",
		"a: {{ .Values.x }}":               "f:1:5: a key cannot be a map or a list",
		"a: 1\nb: 2\na: 3":                 "f:3:1: repeated key `a`, first given on line 1",
		"1: a\n\"1\": b":                   "f:2:1: repeated key `1`",
		`{"a": 1, "a": 2}`:                 "f:1:10: repeated key `a`",
		"a: */5 * * * *":                   "f:1:5: quote this value: it starts with a character that YAML reserves",
		"a: @daily":                        "f:1:4: quote this value: it starts with",
		"a: &x 1\n---\nb: *x":              "f:3:4: this alias has no anchor earlier in its document",
		"a: &x [*x]":                       "f:1:8: this alias is inside the value that it stands for",
		"a: 1\nb: \"open\nc: 2":            "f:2:4: this quote is never closed",
		`a: "\d"`:                          "f:1:5: invalid escape",
		`a: "b" c`:                         "f:1:8: text follows the closing quote",
		"a: 1\nb\nc: 2":                    "f:2:1: expected `key: value` here",
		"a: 1\n  b: 2":                     "f:2:4: a key cannot start here",
		"a:\n    b: 1\n  c: 2":             "f:3:3: this does not fit the block that starts on line 1",
		"a: [1, 2\nb: 3":                   "f:1:4: this bracket is not closed",
		"a: 1\n<<<<<<< HEAD\nb: 1\n======": "f:2:1: this is a merge conflict marker",
		"a: b\x01":                         "f:1:5: a control character",
		"a: 1\nb: caf\xe9":                 "f:2:7: this is not UTF-8 or UTF-16 text",
		"a: .inf":                          "f:1:4: JSON has no infinity",
		"~: 1":                             "f:1:1: a key cannot be null",
		"{\"a\": 1\n \"b\": 2}":            "f:2:2: invalid JSON",
		`{"a": [1`:                         "f:1:9: the JSON ends too early",
		`{"a": 1e999}`:                     "f:1:7: this number is out of range",
	} {
		_, err := parse(text)
		wantLines(t, text, err, want)
	}
}

func TestAllMistakesComeInOneGo(t *testing.T) {
	const text = "a: ${x ? 1 : 2}\nb: {c: ${d}}\na: 1\n---\ne: \"\n---\nf: 1\nf: 2\n"
	nodes, err := parse(text)
	wantLines(t, text, err, "f:1:4: quote", "f:2:8: quote", "f:3:1: repeated", "f:5:4: this quote", "f:8:1: repeated")
	if len(nodes) != 2 || nodes[0].Get("a").Text() != "${x ? 1 : 2}" || nodes[0].Get("b").Get("c").Text() != "${d}" {
		t.Errorf("the documents whose meaning is plain are not returned: %v", nodes)
	}
}

func TestSyntaxErrorsQuoteNoValue(t *testing.T) {
	for _, text := range []string{"a: *hunter2", "a: !!int hunter2", `{"a": "b" hunter2}`, "a: hunter2: b", "a: \"\\hunter2\"", "a: !hunter2! b", "%hunter2\n---\na: b"} {
		if _, err := parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	brackets := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	for name, nest := range map[string]func(int) string{
		"JSON":    func(depth int) string { return brackets(depth, "1") },
		"flow":    func(depth int) string { return brackets(depth, "a") },
		"block":   func(depth int) string { return strings.Repeat("- ", depth) + "a" },
		"aliases": func(depth int) string { return "a: &a " + brackets(50, "") + "\nb: " + brackets(depth-51, "*a") },
	} {
		if _, err := parse(nest(source.MaxDepth)); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		for _, depth := range []int{source.MaxDepth + 1, 1_000_000} {
			if _, err := parse(nest(depth)); !strings.Contains(fmt.Sprint(err), "limit of 100 levels") {
				t.Errorf("%s, %d deep: got %v", name, depth, err)
			}
		}
	}
}

func TestAliasesAreRefusedBeforeTheyExpand(t *testing.T) {
	lists, merges := "a0: &a0 [x]\n", "a0: &a0 {x: 1}\n"
	for i := range 70 {
		lists += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	text := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a, *a]\n"
	for _, bomb := range []string{lists, merges, text + "---\n" + text} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(bomb)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(fmt.Sprint(err), "aliases expand past the limit of 8 MiB") || used > 64 {
			t.Errorf("%.20q: got %v after allocating %d MiB", bomb, err, used)
		}
	}
}

func TestSuggest(t *testing.T) {
	keys := []string{"id", "when", "waitFor", "forEach", "as"}
	for word, want := range map[string]string{"foreach": "forEach", "for_each": "forEach", "whem": "when", "ID": "id", "x": "", "template": "", "": ""} {
		if want != "" {
			want = "; did you mean `" + want + "`?"
		}
		if got := source.Suggest(word, keys); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
