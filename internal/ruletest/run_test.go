package ruletest_test

import (
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/source"
)

// head is the start of a file whose one test goes on at line 7.
const head = `apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: rule.yaml
tests:
  - name: one
    parent: {apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: {word: hi}}
`

func withHead(body string) string {
	return head + "    " + strings.ReplaceAll(body, "\n", "\n    ") + "\n"
}

// run returns the report, and all that it complains of.
func run(t *testing.T, text string, update bool) (report ruletest.Report, complaints string) {
	report = ruletest.Run(t.Context(), source.File{Name: "testdata/t.yaml", Data: []byte(text)}, ruletest.Options{Actions: builtin.Actions(), Update: update})
	for _, result := range report.Results() {
		complaints += result.Diff
		if result.Err != nil {
			complaints += result.Err.Error()
		}
	}
	return report, complaints
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	const (
		register = "params: {register: true}\n"
		ready    = "expect: {state: ready}\n"
		broken   = "edit: {spec: {word: null}}\n"
	)
	// An empty verdict is a pass.
	for _, c := range [][2]string{
		{ready, ""},
		{"expect: {state: failed}", "t.yaml:7:5: pass 1 of 1 (- expected, + actual)\n- state: failed\n+ state: ready\n"},
		{"expect: {children: {ConfigMap/a: {data: {word: <any>, other: null}}, Secret/a: null}}", ""},
		{"expect: {children: {ConfigMap/a: {data: {word: ho}}}}", "  children:\n    ConfigMap/a:\n      data:\n-       word: ho\n+       word: hi\n"},
		{"expect: {children: {ConfigMap/a: {data: {other: <any>}}}}", "+       other: null"},
		{"expect: {children: {ConfigMap/a: {data: null}}}", "word: hi"},
		{"expect: {children: {ConfigMap/a: null}}", "-   ConfigMap/a: null"},
		{"expect: {children: {}}", "+   ConfigMap/a:"},
		{"expect: {children: {ConfigMap/a: {}, Secret/a: {}}}", "-   Secret/a: {}"},
		{"expect: {status: {letters: [h, i]}, requests: [], events: null, wakeAt: null, errors: [], message: ''}", ""},
		{"expect: {status: {letters: [h]}}", "+   - i"},
		{"expect: {status: {letters: [i, h]}}", "letters:"},
		{"expect: {steps: {confg: ready}}", "+   confg: null"},
		{"expect: {requests: [{method: POST}]}", "+ requests: []"},

		// A failure passes only where it is expected.
		{broken + "expect: {children: {}}", "+ errors:"},
		{broken + "then: [{edit: {spec: {word: b}}, expect: {state: ready}}]", "pass 1 of 2"},
		{broken + "expect: {steps: {config: failed}}", ""},
		{broken + "expect: {message: spec.word, errors: [' rule.yaml:16:']}", ""},
		{broken + "expect: {errors: [another thing]}", "- - another thing"},

		{register + "expect: {steps: {entry: waiting}, requests: [{method: POST, path: /things}]}", ""},
		{register + "responses: [{status: 403}]\nexpect: {state: failed, message: 403 Forbidden}", ""},
		{register + "responses: [{method: post, path: /things, headers: {etag: 2}, body: {id: x7}}]\nexpect: {status: {entry: x7, version: '2'}}\n" +
			"then: [{expect: {requests: []}}, {delete: true, expect: {state: gone, requests: [{method: DELETE, path: /things/x7}]}}]", ""},
		{register + "responses: [{path: /other}]\nexpect: {state: waiting}", "t.yaml:8:17: this response is unused"},

		// From one revision to the next.
		{register + "responses: [{body: {id: x7}, headers: {etag: 2}}]\nexpect: {removed: []}\n" +
			"then: [{rules: next.yaml, expect: {removed: [ConfigMap/a, undo of entry], children: {ConfigMap/a-config: {}}}}, {expect: {removed: []}}]", ""},
		{"then: [{rules: next.yaml, expect: {removed: []}}]", "- removed: []\n+ removed:\n+ - ConfigMap/a\n"},
		{"rules: next.yaml\nthen: [{rules: rule.yaml, expect: {removed: [ConfigMap/a-config]}}]", ""},
		{"params: {secret: true}\nthen: [{rules: rule.yaml, expect: {removed: []}}, {params: {}, expect: {removed: [Secret/a]}}]", ""},
		{"rules: next.yaml\nthen: [{params: {selector: a=b}, expect: {state: unmatched, removed: [ConfigMap/a-config]}}]", ""},
		{ready + "then: [{rules: absent.yaml}]", "t.yaml:8:20: cannot read testdata/absent.yaml"},
		{ready + "then: [{rules: ../../../rules/cat.yaml}]", "holds no rule thing"},
		{ready + "params: {secret: true}\nthen: [{rules: next.yaml}]", "params.secret: rule thing has no such parameter"},

		{"", "t.yaml:5:5: this test expects nothing"},
		{"expect: {status: {}}\nthen: [{expect: {}}]", "this test expects nothing"},
		{"expects: {state: ready}", "t.yaml:7:5: unknown key `expects` in an item of `tests`; did you mean `expect`?"},
		{"expect: {childs: {}}", "t.yaml:7:14: unknown key `childs`"},
		{ready + "then: [{after: 5}]", "t.yaml:8:20: `after` must be a duration"},
		{ready + "now: noon", "t.yaml:8:10: `now` must be a time"},
		{ready + "responses: [{status: 20}]", "an HTTP status code"},
		{ready + "params: {regster: true}", "t.yaml:8:13: params.regster: rule thing has no such parameter; did you mean `register`?"},
		{ready + "observed: [absent.yaml]", "t.yaml:8:16: cannot read testdata/absent.yaml"},
		{ready + "observed: [{kind: Pod}]", "t.yaml:8:16: expected a path, or an object"},
		{ready + "then: [{remove: [ConfigMap/b]}]", "t.yaml:8:22: there is no ConfigMap/b; there is ConfigMap/a"},
		{ready + "then: [{ready: [ConfigMap/a]}]", "write one under `patch`"},
		{ready + "then: [{edit: {metadata: {name: b}}}]", "keeps its kind, name and namespace"},
		{ready + "then: [{delete: true}, {after: 1s}]", "the parent has been deleted"},
	} {
		if report, got := run(t, withHead(c[0]), false); !strings.Contains(got, c[1]) || (got == "") != (c[1] == "") || len(report.Results()) != 1 {
			t.Errorf("%s\nwant: %s\ngot: %s", c[0], c[1], got)
		}
	}
}

func TestMistakesAroundTheTests(t *testing.T) {
	t.Parallel()
	good := withHead("expect: {state: ready}")
	for _, c := range [][3]string{
		{"yamtam.io/v1", "yamtam.io/v2", "t.yaml:1:13: the apiVersion of a test is"},
		{"kind: RuleTest\n", "", "needs `kind`"},
		{"rule.yaml", "absent.yaml", "t.yaml:3:8: cannot read"},
		{"rule.yaml", "../../../rules", "choose one with `rule`"},
		{"tests:", "rule: thang\ntests:", "did you mean `thing`"},
		{"tests:", "crds: [rule.yaml]\ntests:", "holds no CustomResourceDefinition"},
		{"tests:", "tests:\n  - {name: one, parent: x, expect: {state: ready}}", `the name "one" is already used`},
		{"kind: Thing", "kind: Thong", "`parent` must be one object of"},
		{good[strings.Index(good, "tests:"):], "tests: []", "`tests` is empty"},
		{good, "", "the file is empty"},
	} {
		if _, got := run(t, strings.Replace(good, c[0], c[1], 1), false); !strings.Contains(got, c[2]) {
			t.Errorf("with %q\nwant: %s\ngot: %s", c[1], c[2], got)
		}
	}
}
