package ruletest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATestGivesTheRuleItsLibraries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const library = `{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {word: {args: [o], value: "${o.spec.%s}"}}}}`
	for name, text := range map[string]string{
		"rule.yaml": `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: thing}, spec: {watch: {apiVersion: example.com/v1, kind: Thing},
  imports: [std], steps: [{id: word, value: "${std.word(self)}"}], status: {word: "${word}"}}}`,
		"std.yaml":  fmt.Sprintf(library, "word"),
		"next.yaml": fmt.Sprintf(library, "other"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text := strings.Replace(withHead(`expect: {status: {word: hi}}
then:
  - rules: [DIR/rule.yaml, DIR/next.yaml]
    expect: {errors: ["word: rule.yaml:2:46: in std.word at next.yaml:1:119: self.spec.other is not set; if it is optional, read it with .?"]}`),
		"rules: rule.yaml", "rules: [DIR/rule.yaml, DIR/std.yaml]", 1)
	if _, complaints := run(t, strings.ReplaceAll(text, "DIR", dir), false); complaints != "" {
		t.Error(complaints)
	}
	for _, paths := range []string{"[]", "[1]", "{a: b}"} {
		if _, got := run(t, strings.Replace(withHead("expect: {state: ready}"), "rule.yaml", paths, 1), false); !strings.Contains(got, "a path, or a list of paths") {
			t.Errorf("`rules: %s` gives %s", paths, got)
		}
	}
}
