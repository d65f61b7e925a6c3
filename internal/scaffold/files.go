package scaffold

import (
	"bytes"
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// The names of the files that every new operator starts with.
const (
	RuleFile   = "rule.yaml"
	SampleFile = "sample.yaml"
	TestFile   = "test.yaml"
)

// TestComment is the first line of a new test.
const TestComment = "# Run with `kindred test .`; add --update to rewrite what is under `expect`."

// Result is a new operator: a rule, a sample parent and a test.
type Result struct {
	Rule, Sample, Test []byte
	// Others are further files, named by their path from the rule's folder.
	Others []source.File
	// Notes say what an import did not carry over or what works differently, each with its place in the input.
	Notes source.Problems
}

// Files returns all that is to be written, with the rule first.
func (r *Result) Files() []source.File {
	files := []source.File{{Name: RuleFile, Data: r.Rule}, {Name: SampleFile, Data: r.Sample}, {Name: TestFile, Data: r.Test}}
	return append(files, r.Others...)
}

// KindName returns the kind that a name such as web-site stands for: WebSite.
func KindName(name string) string {
	var kind strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return c == '-' }) {
		kind.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return kind.String()
}

// Scalar returns a string as YAML on one line.
func Scalar(text string) string {
	out, err := source.Marshal(text)
	if err != nil || bytes.Count(out, []byte("\n")) > 1 {
		return fmt.Sprintf("%q", text)
	}
	return strings.TrimSpace(string(out))
}
