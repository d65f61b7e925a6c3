package cli_test

import (
	"encoding/xml"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheShippedRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	got := callKindred(t, "", "test", "../../examples").wants(0, " passed, 0 failed\n", "")
	for _, name := range shippedNames(t) {
		got.wants(0, "ok    ../../examples/"+name+"/test.yaml (", "")
	}
}

func TestTheManualsTestsPass(t *testing.T) {
	t.Parallel()
	page := contentOf(t, "../../docs/testing.md")
	for _, block := range regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		text := strings.NewReplacer(" rules/", " ../../rules/", "examples/", "../../examples/").Replace(block[1])
		callKindred(t, text, "test", "-").wants(0, "1 passed, 0 failed", "")
	}
}

const (
	greeterRule = "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: greeter}\nspec:\n  watch: {apiVersion: example.com/v1, kind: Thing}\n" +
		"  params: {word: hello}\n  status: {said: '${params.word}'}\n"
	greeterTest = "apiVersion: kindred.yamtam.io/v1\nkind: RuleTest\nrules: ../rule.yaml\ntests:\n" +
		"  - name: greets <all>\n    parent: {apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}\n    expect:\n      status: {said: hello} # why\n"
)

func TestTestFindsReportsAndUpdates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	putFile(t, dir, "rule.yaml", greeterRule)
	putFile(t, dir, "chart/template.yaml", "{{ not YAML")
	putFile(t, dir, ".hidden/test.yaml", "kind: RuleTest")
	callKindred(t, "", "test", dir).wants(1, "", "no file under")
	good := putFile(t, dir, "a/any-name.yml", greeterTest)
	callKindred(t, "", "test", dir, good).wants(0, "(1)\n1 passed, 0 failed\n", "")
	callKindred(t, "", "test", dir, "-v").wants(0, ": greets <all>\n", "")
	callKindred(t, "", "test", dir, "--set", "greeter.word=hi").wants(1, "      -   said: hello\n      +   said: hi\n", "")
	callKindred(t, "", "test", dir, "--set", "greeter.ward=hi").wants(2, "", "did you mean `word`")
	callKindred(t, "", "test", dir, "--set", "greter.word=hi", "--update").wants(2, "", "did you mean `greeter`")
	callKindred(t, greeterTest, "test", "-", "--update").wants(2, "", "standard input")

	stale := putFile(t, dir, "b/test.yaml", strings.Replace(greeterTest, "hello", "howdy", 1))
	putFile(t, dir, "c/test.yaml", strings.Replace(greeterTest, "RuleTest", "Ruletest", 1))
	report := filepath.Join(t.TempDir(), "junit.xml")
	callKindred(t, "", "test", dir, "--junit", report).wants(1, "1 passed, 2 failed\n", "")
	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
			Error   string `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(contentOf(t, report)), &junit); err != nil || junit.Tests != 3 || junit.Failures != 1 || junit.Errors != 1 ||
		junit.Cases[0].Name != "greets <all>" || !strings.Contains(junit.Cases[1].Failure, "howdy") || !strings.Contains(junit.Cases[2].Error, "Ruletest") {
		t.Errorf("%v\n%s", err, contentOf(t, report))
	}

	callKindred(t, "", "test", stale, "--update").wants(0, "wrote "+stale, "")
	if got := contentOf(t, stale); got != greeterTest {
		t.Errorf("the file is now:\n%s", got)
	}
}

func TestTestRunsPluginsOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	putFile(t, dir, "rule.yaml", strings.Replace(greeterRule, "params.word", "echo[0].word", 1)+"  steps: [{id: echo, exec: {command: [cat], input: '${params}'}}]\n")
	putFile(t, dir, "a/test.yaml", greeterTest)
	callKindred(t, "", "test", dir).wants(1, "--allow-exec", "")
	callKindred(t, "", "test", dir, "--allow-exec").wants(0, "1 passed", "")
}
