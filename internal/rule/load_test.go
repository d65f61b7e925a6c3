package rule_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

const (
	head    = "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: site}\n"
	watches = "watch: {apiVersion: web.example.com/v1, kind: Site}\n"
)

// document wraps a spec, which watches Sites unless it starts with a watch of its own.
func document(spec string) string {
	if !strings.HasPrefix(spec, "watch:") {
		spec = watches + spec
	}
	return head + "spec:\n  " + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

func load(text string, settings ...rule.Setting) (*rule.Set, error) {
	file := source.File{Name: "dir/rule.yaml", Data: []byte(text)}
	return rule.Load([]source.File{file}, rule.Options{Actions: builtin.Actions().Syntax(), Settings: settings})
}

func mustLoad(t *testing.T, spec string, settings ...rule.Setting) *rule.Rule {
	t.Helper()
	set, err := load(document(spec), settings...)
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules[0]
}

// refused checks that text has one problem at each § in it, in order, with these words.
func refused(t *testing.T, text string, words ...string) {
	t.Helper()
	var places []source.Pos
	for i, line := range strings.Split(text, "\n") {
		column := 1
		parts := strings.Split(line, "§")
		for _, before := range parts[:len(parts)-1] {
			column += len(before)
			places = append(places, source.Pos{File: "dir/rule.yaml", Line: i + 1, Column: column})
		}
	}
	_, err := load(strings.ReplaceAll(text, "§", ""))
	var problems source.Problems
	errors.As(err, &problems)
	if !slices.EqualFunc(problems, places, func(p source.Problem, pos source.Pos) bool { return p.Pos == pos }) ||
		!slices.EqualFunc(problems, words, func(p source.Problem, want string) bool { return strings.Contains(p.Message, want) }) {
		t.Errorf("%s\ngot  %v\nwant %q at %v", text, err, words, places)
	}
}

func TestMistakesInASpec(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ spec, want string }{
		{"§step: []", "unknown key `step` in `spec`; did you mean `steps`?"},
		{"§children: []", "the keys here are watch, schema, serviceAccountName, imports, params"},
		{"watch: {apiVersion: a.example.com/v1, kind: Site}\nschema: {§status: {url: string}}", "in `schema`; put `status` beside `schema`, with an expression"},
		{"retries: 1\n§retries: 2", "retries"},
		{"retries: §-1", "a whole number, zero or more"},
		{"steps: §{id: a}", "`steps` must be a list"},
		{"wakeAt: §5m", "such as ${now + duration('5m')}"},

		{"watch: §{apiVersion: v1}", "needs `resource` or `kind`"},
		{"watch: {§apiVerison: v1, kind: Pod}", "did you mean `apiVersion`?"},
		{"watch: {apiVersion: v1, resource: pods, §kind: Pod}", "not both"},
		{"watch: {apiVersion: apps/v1, resource: §Deployments}", "the plural in lower case"},
		{"watch: {apiVersion: §a/b/c, kind: Pod}", "is not an apiVersion"},
		{"watch: {apiVersion: v1, kind: §'${params.kind}'}", "no expression is allowed here"},
		{"watch: {apiVersion: v1, kind: Pod, selector: §{app: web}}", "matchLabels or matchExpressions"},
		{"watch: {apiVersion: v1, kind: Pod, selector: §'a in b'}", "the selector is not valid"},
		{"watch: {apiVersion: v1, kind: Pod, selector: '${§self.kind}'}", "may read only params"},
		{"watch: {apiVersion: v1, kind: Pod, namespaces: §[]}", "leave it out to watch them all"},
		{"watch: {apiVersion: v1, kind: Pod, namespaces: §[Web]}", `"Web" is not a namespace's name`},

		{"steps: [§{value: 1}]", "needs `id`"},
		{"steps: [§{id: a}]", "needs an action: one of value, apply"},
		{"steps: [{id: a, §aply: {}}]", "did you mean `apply`?"},
		{"steps: [{id: a, value: 1, §foreach: []}]", "did you mean `forEach`?"},
		{"steps: [{id: a, value: 1, §get: {apiVersion: v1, kind: Pod, name: a}}]", "split it in two"},
		{"steps: [{id: a, value: 1, §keep: true}]", "`keep` goes with `apply`, not with `value`"},
		{"steps: [{id: a, value: 1, anyNamespace: §'true'}]", "true or false"},
		{"steps: [{id: a, value: 1}, {id: §a, value: 2}]", "already used at line 6"},
		{"steps: [{id: §web-service, value: 1}]", "not a CEL identifier"},
		{"steps: [{id: §self, value: 1}]", "a built-in variable"},
		{"steps: [{id: §namespace, value: 1}]", "reserved in CEL"},
		{"steps: [{id: §y, value: 1}]", "quote it, for YAML reads it as a boolean"},
		{"steps: [{id: a, as: §b, value: 1}]", "this step has none"},
		{"steps: [{id: a, value: 1}, {id: b, forEach: [1], as: §a, value: 1}]", "give the item another name"},
		{"steps: [{id: a, forEach: §self.spec.list, value: 1}]", "`forEach` must be a list"},
		{"steps: [{id: a, when: §self.spec.on, value: 1}]", "${"},

		{"steps: [{id: a, value: '${§slef.spec}'}]", "did you mean `self`?"},
		{"steps: [{id: a, value: '${§item}'}]", "unknown variable `item`"},
		{"steps: [{id: a, value: '${§b}'}, {id: b, value: 1}]", "step `b` comes later: move it above this one"},
		{"steps: [{id: a, value: '${steps.§b.ready}'}, {id: b, value: 1}]", "comes later"},
		{"steps: [{id: a, value: '${§a}'}]", "only in readyWhen and failedWhen"},
		{"steps: [{id: a, value: 1, readyWhen: '${steps.§a.found}'}]", "cannot read its own state"},
		{"steps: [{id: a, value: '${§outcome.ready}'}]", "only in status, conditions and wakeAt"},
		{"steps: [{id: web, value: 1}]\nstatus: {a: '${steps.§wbe.ready}'}", "did you mean `web`?"},
		{"steps: [{id: web, value: 1}]\nstatus: {a: '${steps.web.§redy}'}", "did you mean `ready`?"},
		{"status: {a: '${outcome.§phase}'}", "it has ready, failed, message"},
		{"status:\n  a: §${self.on ? 1 : 2}", "quote this value"},

		{"conditions: [{type: Ready}, {type: §Ready}]", "listed twice"},
		{"finalizer: {name: §cleanup}", "a domain and a name"},
		{"finalizer: {timeout: §5}", "such as 30s or 5m"},
		{"steps: [{id: web, value: 1}]\nfinalizer: {removeFirst: [§wbe]}", "did you mean `web`?"},
		{"steps: [{id: web, value: 1}]\nfinalizer: {removeFirst: [§web]}", "makes no child"},
		{"steps: [{id: a, value: 1}]\nfinalizer: {steps: [{id: b, value: '${§a}'}]}", "no longer runs once the parent is being deleted"},
		{"status: {a: '${§b}'}\nfinalizer: {steps: [{id: b, value: 1}]}", "is a finalizer step"},

		{"endpoints: {api: {url: §gateway.test}}", "must look like https://host/path"},
		{"endpoints: {api: {url: 'https://${§self.spec.host}'}}", "an endpoint may read only params"},
		{"endpoints: {api: {url: 'https://a.test', rate: §0}}", "above zero"},
		{"finalizer: {timeout: §30d}", "there is no unit `d`"},
		{"endpoints: {api: {url: 'https://a.test', timeout: §1h2w}}", "there is no unit `w`"},
		{"endpoints: {api: {url: 'https://a.test', timeout: §soon}}", "must be a duration"},

		{"steps: [{id: a, value: true}]\nadmission: {checks: [{check: '${§a}'}]}", "step `a` cannot be read here"},
		{"conversions: [§{from: v1, to: v1}]", "two different versions"},
		{"conversions: [§{from: v2, to: v3}]", "`from` or `to` must be v1"},
		{"conversions: [{from: v2, to: v1}, §{from: v2, to: v1}]", "listed twice"},
		{"conversions: [{from: v2, to: v1, remove: [§'spec..a']}]", "spec..a"},
	} {
		refused(t, document(c.spec), c.want)
	}
}

func TestMistakesInADocument(t *testing.T) {
	t.Parallel()
	good := document("")
	edited := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	refused(t, "§- a", "expected a rule")
	refused(t, "§"+head, "the rule needs `spec`")
	refused(t, "apiVersion: v1\nkind: §Pod", "parents go after -f")
	refused(t, "{apiVersion: kindred.yamtam.io/v1, kind: §RuleTest, tests: []}", "give it to `kindred test`")
	refused(t, edited("kind: Rule", "kind: §Rules"), "the kind of a rule is Rule")
	refused(t, edited("kindred.yamtam.io/v1", "§kindred.yamtam.io/v2"), "the apiVersion of a rule is kindred.yamtam.io/v1")
	refused(t, edited("site", "§My_Site"), "a DNS label")
	refused(t, good+"---\n"+edited("site", "§site"), "already used at dir/rule.yaml:1:1")
	shared := document("finalizer: {name: a.test/b}")
	refused(t, shared+"---\n"+strings.Replace(shared, "site", "§other", 1), "each needs its own")
	for text, want := range map[string]string{"# soon\n": "the file is empty", "kind: CustomResourceDefinition": "no rule found"} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), "dir/rule.yaml: "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAllMistakesComeInOneGo(t *testing.T) {
	t.Parallel()
	refused(t, document("§retry: 1\nsteps:\n- {id: a, value: '${§b}'}\n- {id: b, §vaule: 1}\nstatus: {x: '${§c + a + b}'}"),
		"`retry`", "comes later", "did you mean `value`?", "unknown variable `c`")
}

// FuzzLoad holds that a file gives either rules or problems with places in it, and the same each time.
func FuzzLoad(f *testing.F) {
	for _, pattern := range []string{"../../rules/*.yaml", "../../examples/*/*.yaml", "../../examples/*/*/rule.yaml"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			f.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(string(data))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := load(text)
		again, errAgain := load(text)
		if err == nil {
			if errAgain != nil || len(set.Rules) == 0 || set.Rules[0].Digest != again.Rules[0].Digest {
				t.Fatalf("%d rules, then %v", len(set.Rules), errAgain)
			}
			for _, step := range set.Rules[0].AllSteps() {
				if step.ID == "" || step.Action == nil {
					t.Errorf("the step at %s lacks its id or action", step.Node.Pos)
				}
			}
			return
		}
		var problems source.Problems
		if !errors.As(err, &problems) || errAgain == nil || errAgain.Error() != err.Error() {
			t.Fatalf("got %v, then %v", err, errAgain)
		}
		for _, p := range problems {
			if p.Pos.File != "dir/rule.yaml" || p.Message == "" {
				t.Errorf("a problem lacks its place or message: %v", p)
			}
		}
	})
}

func TestFormerlyNamesOnlyRulesThatNobodyElseIs(t *testing.T) {
	t.Parallel()
	second := func(spec string) string {
		return "---\n" + strings.Replace(document(spec), "name: site", "name: shop", 1)
	}
	refused(t, document("formerly: [§site]"), "own name")
	refused(t, document("formerly: [old, §old]"), "listed twice")
	refused(t, document("formerly: [§'a,b']"), "DNS labels")
	refused(t, document("formerly: [§shop]")+second("retries: 1"), "still loaded")
	refused(t, document("formerly: [old]")+second("formerly: [§old]"), "only one rule")
	if r := mustLoad(t, "formerly: [a, b]"); !r.HasName("b") || !r.HasName("site") || r.HasName("c") {
		t.Errorf("got %q", r.Formerly)
	}
}
