package webhook

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

const (
	watchThings = "watch: {apiVersion: a.io/v1, kind: Thing}"
	oneStep     = "steps: [{id: one, value: 1}]"
)

// load compiles a rule from the keys of its spec.
func load(t *testing.T, keys ...string) *rule.Rule {
	t.Helper()
	text := "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: r}\nspec:\n  " + strings.Join(keys, "\n  ")
	set, err := rule.Load([]source.File{{Name: "r.yaml", Data: []byte(text)}}, rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules[0]
}

// thing returns a Thing with more fields, given in YAML, or nil for "nil".
func thing(t *testing.T, fields string) object.Object {
	t.Helper()
	if fields == "nil" {
		return nil
	}
	var problems source.Problems
	nodes := source.Parse(source.File{Data: []byte("{" + fields + "}")}, &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	more, _ := nodes[0].JSON().(map[string]any)
	return object.Patched(object.Object{"apiVersion": "a.io/v1", "kind": "Thing", "metadata": map[string]any{"name": "t", "namespace": "n"}}, more)
}

func wantMatch(t *testing.T, name, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		t.Errorf("%s: got %q, want %q", name, got, pattern)
	}
}

func TestDefaults(t *testing.T) {
	for _, c := range []struct{ defaults, parent, want string }{
		{`{spec: {a: "${self.metadata.name}"}}`, ``, `/spec={"a":"t"}`},
		{`{spec: {a: 1, b: {c: 2, d: 3}}}`, `spec: {b: {c: 0}}`, `/spec/a=1 /spec/b/d=3`},
		{`{spec: {a: true, b: x, c: [1], d: {e: 1}}}`, `spec: {a: false, b: "", c: [], d: 4}`, ``},
		{`{metadata: {labels: {a.io/b~c: x}}}`, `metadata: {labels: {d: e}}`, `/metadata/labels/a.io~1b~0c="x"`},
		{`{spec: {a: {b: "${self.?c}"}}}`, ``, ``},
		{`{spec: {a: {}}}`, `spec: {}`, `/spec/a={}`},
		{`"${{'spec': {'a': 1, 'b': 2}}}"`, `spec: {a: 0}`, `/spec/b=2`},
		{`{spec: {a: "${1 / self.spec.a}"}}`, `spec: {a: 0}`, ``},
		{`{spec: {b: "${1 / self.spec.a}"}}`, `spec: {a: 0}`, `error`},
		{`{spec: {a: "${self.spec.b}", c: 1}}`, `spec: {}`, `/spec/c=1 a default is left out, as self.spec.b is not set`},
	} {
		patch, warnings, err := newWrite(t.Context(), load(t, watchThings, oneStep, "admission: {defaults: "+c.defaults+"}"), thing(t, c.parent), nil, time.Time{}).defaults()
		var got []string
		for _, a := range patch {
			value, _ := json.Marshal(a.Value)
			got = append(got, a.Path+"="+string(value))
		}
		if err != nil {
			got = append(got, "error")
		}
		wantMatch(t, c.defaults, strings.Join(append(got, warnings...), " "), regexp.QuoteMeta(c.want))
	}
}

func TestChecks(t *testing.T) {
	const grows = `{check: "${oldSelf.?spec.a.orValue(0) <= self.spec.a}", message: "was ${oldSelf.value().spec.a}"}`
	for _, c := range []struct{ checks, parent, old, want string }{
		{grows, `spec: {a: 1}`, `nil`, ``},
		{grows, `spec: {a: 1}`, `spec: {a: 2}`, `was 2`},
		{grows, `spec: {a: -1}`, `nil`, `the check at r.yaml:7:\d+ does not hold: oldSelf.*`},
		{grows, `spec: {}`, `nil`, `r.yaml:7:\d+: self.spec.a is not set; if it is optional.*`},
		{`{check: false, message: a}, {check: true}, {check: "${self.?b}", message: b}`, ``, `nil`, `a; b`},
		{`{check: "${now.getFullYear() == 1}"}`, ``, `nil`, ``},
		{`{check: false, message: "${self.a}"}`, `a: ` + strings.Repeat("x", 2000), `nil`, `x{1000} \.\.\.`},
		{`{check: false, message: "${self.metadata.annotations.a}"}`, `apiVersion: v1, kind: Secret, metadata: {annotations: {a: horse}}, data: {p: aG9yc2U=}`, `nil`, `\*\*\*`},
	} {
		w := newWrite(t.Context(), load(t, watchThings, oneStep, "admission: {checks: ["+c.checks+"]}"), thing(t, c.parent), thing(t, c.old), time.Time{})
		wantMatch(t, c.checks, strings.Join(w.failedChecks(), "; "), c.want)
	}
}

func TestWhatAdmissionJudges(t *testing.T) {
	r := load(t, `watch: {apiVersion: a.io/v1, kind: Thing, selector: '!skip', when: "${10 / self.?a.orValue(1) > 1}"}`, oneStep, "admission: {render: true}")
	const deleting = `metadata: {deletionTimestamp: now, finalizers: [a/b]}`
	for _, c := range []struct {
		old, parent string
		want        bool
	}{
		{`nil`, ``, true},
		{`nil`, `metadata: {labels: {skip: a}}`, false},
		{`nil`, `a: 10`, false},
		{`nil`, `a: 0`, true},
		{`spec: 1`, `spec: 2`, true},
		{`spec: 1`, ``, true},
		{`metadata: {labels: {skip: a}}`, ``, true},
		{``, `metadata: {annotations: {a: b}}`, true},
		{``, `metadata: {annotations: {kindred.yamtam.io/paused: "true"}}`, false},
		{``, `status: {a: 1}, metadata: {finalizers: [a/b], ownerReferences: [{}], labels: {}}`, false},
		{`metadata: {finalizers: [a/b]}`, `spec: 2`, true},
		{deleting, deleting + `, spec: 2`, true},
		{deleting, `metadata: {deletionTimestamp: now}, spec: 2`, false},
	} {
		if got := newWrite(t.Context(), r, thing(t, c.parent), thing(t, c.old), time.Time{}).concernsRule(); got != c.want {
			t.Errorf("from %s to %s: got %t", c.old, c.parent, got)
		}
	}
}

func TestRender(t *testing.T) {
	const lookup = `{id: c, get: {apiVersion: v1, kind: ConfigMap, name: c}}, `
	for _, c := range []struct{ steps, parent, want string }{
		{`{id: a, value: "${self.a}"}`, `a: 1`, ``},
		{`{id: a, value: "${self.a}"}`, ``, `step a: .*self.a is not set.*`},
		{`{id: a, value: "${self.a}"}`, `metadata: {deletionTimestamp: "2020-01-01T00:00:00Z", annotations: {kindred.yamtam.io/paused: "true"}}`, `step a: .*`},
		{`{id: a, forEach: "${self.a}", apply: {apiVersion: v1, kind: ConfigMap}}`, `a: [x, z]`, `step a\[z\]: .*`},
		{`{id: a, apply: {apiVersion: v1, kind: ConfigMap}, failedWhen: true}`, ``, ``},
		{`{id: a, http: {endpoint: e, method: PUT, path: "/${self.a}"}}`, `a: x`, ``},
		{`{id: a, http: {endpoint: e, method: PUT, path: "/${self.a}"}}`, `a: ".."`, `step a: .*`},
		{lookup + `{id: a, value: "${size(c)}"}, {id: b, value: "${1 / a}"}`, ``, ``},
		{lookup + `{id: a, when: "${!steps.c.found}", value: "${self.a}"}`, ``, ``},
		{lookup + `{id: a, value: "${self.a}"}`, ``, `step a: .*`},
	} {
		r := load(t, watchThings, "endpoints: {e: {url: 'http://127.0.0.1:1'}}", "steps: ["+c.steps+"]", `status: {a: "${1 / 0}"}`, "admission: {render: true}")
		messages, warning := newWrite(t.Context(), r, thing(t, c.parent), nil, time.Now()).failedSteps(t.Context(), builtin.Actions(), &schema.Catalog{})
		wantMatch(t, c.steps, strings.Join(messages, "; ")+warning, c.want)
	}
}
