package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// A sample is a rule from a file in testdata. There each starts with "=== name"
// and holds only a spec, which watches Sites unless it says otherwise. A line
//
//	#! error at TEXT: WORDS
//
// expects a finding at TEXT in the line above, with WORDS in "message; suggestion".
type sample struct {
	name string
	file source.File
	want []expectation
}

type expectation struct {
	severity  Severity
	line      int
	at, words string
}

var marker = regexp.MustCompile(`^\s*#! (\w+) at (\S+): (.+)`)

func samples(t testing.TB, name string) []sample {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for _, text := range strings.Split("\n"+string(data), "\n=== ")[1:] {
		all = append(all, parseSample(text))
	}
	return all
}

func parseSample(text string) sample {
	name, spec, _ := strings.Cut(text, "\n")
	s := sample{name: name}
	lines := []string{"apiVersion: " + rule.APIVersion, "kind: Rule", "metadata: {name: site}", "spec:"}
	if !strings.HasPrefix(spec, "watch:") {
		lines = append(lines, "  watch: {apiVersion: web.example.com/v1, resource: sites}")
	}
	for line := range strings.SplitSeq(spec, "\n") {
		if m := marker.FindStringSubmatch(line); m != nil {
			s.want = append(s.want, expectation{Severity(m[1]), len(lines), m[2], m[3]})
		} else {
			lines = append(lines, "  "+line)
		}
	}
	s.file = source.File{Name: "rule.yaml", Data: []byte(strings.Join(lines, "\n"))}
	return s
}

func read(t testing.TB, paths ...string) []source.File {
	t.Helper()
	files, err := source.Read(paths, nil, source.RulesLimit)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func catalogOf(t testing.TB, paths ...string) *schema.Catalog {
	t.Helper()
	crds, err := source.Objects(read(t, paths...))
	if err != nil {
		t.Fatal(err)
	}
	catalog, err := schema.NewCatalog(crds)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func load(files ...source.File) (*rule.Set, error) {
	return rule.Load(files, rule.Options{Actions: builtin.Actions().Syntax(), AllowExec: true})
}

func check(t testing.TB, catalog *schema.Catalog, files ...source.File) Findings {
	t.Helper()
	set, err := load(files...)
	if err != nil {
		t.Fatal(err)
	}
	return CheckAll(set.Rules, catalog)
}

func printed(findings Findings, files ...source.File) string {
	var b strings.Builder
	_ = Printer{Files: files}.Print(&b, findings)
	return b.String()
}

func (s sample) run(t *testing.T, catalog *schema.Catalog) {
	t.Run(s.name, func(t *testing.T) {
		got := check(t, catalog, s.file)
		matches := func(f Finding, want expectation) bool {
			rest := string([]rune(s.file.Line(f.Pos.Line))[f.Pos.Column-1:])
			return f.Severity == want.severity && f.Pos.Line == want.line && strings.HasPrefix(rest, want.at) &&
				f.Rule == "site" && f.Suggestion != "" && strings.Contains(f.Message+"; "+f.Suggestion, want.words)
		}
		if !slices.EqualFunc(got, s.want, matches) {
			t.Errorf("want %v, got:\n%s", s.want, printed(got, s.file))
		}
	})
}

func TestMistakesAreFoundWhereTheyAre(t *testing.T) {
	t.Parallel()
	catalog := catalogOf(t, "testdata/crds.yaml")
	for _, s := range samples(t, "mistakes.txt") {
		if len(s.want) == 0 {
			t.Errorf("%q expects no finding", s.name)
		}
		s.run(t, catalog)
	}
}

func TestUnusualRulesGetNoError(t *testing.T) {
	t.Parallel()
	catalog := catalogOf(t, "testdata/crds.yaml")
	for _, s := range samples(t, "correct.txt") {
		if slices.ContainsFunc(s.want, func(e expectation) bool { return e.severity == Error }) {
			t.Errorf("%q expects an error", s.name)
		}
		s.run(t, catalog)
	}
}

func shippedCRDs(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("../../examples/*/crd.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no CRDs: %v", err)
	}
	return paths
}

func TestShippedRulesHaveNoFindings(t *testing.T) {
	t.Parallel()
	const webhooks = "../../examples/application/webhooks/"
	for rules, crds := range map[string][]string{"../../rules": shippedCRDs(t), webhooks + "rule.yaml": {webhooks + "crd.yaml"}} {
		files := read(t, rules)
		if got := check(t, catalogOf(t, crds...), files...); len(got) > 0 {
			t.Errorf("%s:\n%s", rules, printed(got, files...))
		}
		if got := check(t, &schema.Catalog{}, files...); got.Count(Note) == 0 || got.Count(Note) != len(got) {
			t.Errorf("%s without CRDs should have only notes:\n%s", rules, printed(got, files...))
		}
	}
}

func TestValuesThatDoubleWithEachStepAreGivenUp(t *testing.T) {
	t.Parallel()
	spec := "doubling\nsteps:\n- {id: s0, value: {x: 1}}\n"
	for i := range 60 {
		spec += fmt.Sprintf("- {id: s%d, value: {a: '${s%d}', b: '${s%[2]d}'}}\n", i+1, i)
	}
	s := parseSample(spec + "status: {url: '${toJson(merge(s60, s60))}'}")
	got := check(t, catalogOf(t, "testdata/crds.yaml"), s.file)
	if len(got) != 1 || got[0].Severity != Note {
		t.Errorf("want one note, got:\n%s", printed(got, s.file))
	}
}

// FuzzCheck holds that any rule which compiles can be checked, and that each finding has a place.
func FuzzCheck(f *testing.F) {
	for _, s := range slices.Concat(samples(f, "mistakes.txt"), samples(f, "correct.txt")) {
		f.Add(s.file.Data)
	}
	catalog := catalogOf(f, "testdata/crds.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		file := source.File{Name: "rule.yaml", Data: data}
		set, _ := load(file)
		findings := CheckAll(set.Rules, catalog)
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Pos.Line == 0 || f.Message == "" }) {
			t.Errorf("a finding lacks its place or message:\n%s", printed(findings, file))
		}
	})
}
