package expr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const stdYAML = `name: {args: [o], value: "${o.metadata.name}"}
labels:
  args: [o]
  value: {app: "${std.name(o)}", tier: "${o.spec.?tier}", "${name(o)}-key": x}
spec: {args: [o], value: "${o.spec}"}
either: {args: [c, a, b], value: "${c ? a : b}"}
nothing: {value: null}
ports: {args: [list_], value: "${list_.map(p, p.port)}"}
missing: {args: [o], value: {a: "${o.spec.image}"}}
outer: {args: [o], value: ["${std.missing(o)}"]}
password: {value: "${randomString(8)}"}
count: {args: [limit], value: "${lists.range(limit).map(i, i + 1).size()}"}
`

func withLibrary(text string, isOrdered bool) (*expr.Env, error) {
	var ps source.Problems
	docs := source.Parse(source.File{Name: "std.yaml", Data: []byte(text)}, &ps)
	if len(docs) == 0 {
		return testEnv(), ps.Err()
	}
	library := testEnv().WithBudget().Library("std", docs[0], isOrdered, &ps)
	return testEnv().WithLibraries([]*expr.Library{library}, nil), ps.Err()
}

func withStd(t testing.TB) *expr.Env {
	t.Helper()
	env, err := withLibrary(stdYAML, true)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestAUseGivesWhatItsTemplateDoesAndReadsNoMore(t *testing.T) {
	t.Parallel()
	env := withStd(t)
	for _, c := range []struct{ text, want, reads string }{
		{"${std.labels(self)}", `{"app":"web","web-key":"x"}`, `{"metadata":{"name":"web"},"spec":{}}`},
		{"a-${std.name(self)}", `"a-web"`, `{"metadata":{"name":"web"}}`},
		{"${std.spec(self).port + 1}", `81`, `{"spec":{"port":80}}`},
		{"${std.either(true, self.spec, self.nowhere.x).port}", `80`, `{"spec":{"port":80}}`},
		{"${std.either(true, self.spec.?tier, 1).orValue('none')}", `"none"`, `{"spec":{}}`},
		{"${std.nothing()}", `null`, `{}`},
		{"${std.name(std.either(true, self, self))}", `"web"`, `{"metadata":{"name":"web"}}`},
		// The caller's variables have the names of the template's own.
		{"${[1, 2].map(p, std.ports([{'port': p}, {'port': p * 10}]))}", `[[1,10],[2,20]]`, `{}`},
		{"${cel.bind(a, 1, cel.bind(b, 2, std.either(true, b, a)))}", `2`, `{}`},
		{"${['ab'].map(std, std.size())}", `[2]`, `{}`},
	} {
		template := compile(t, env, c.text)
		kept := (&object.Projection{}).Merge(template.Reads()["self"]).Apply(decode(t, parentYAML))
		if got := encode(t, kept); got != c.reads && c.reads != "{}" || c.reads == "{}" && template.Reads()["self"] != nil {
			t.Errorf("%s keeps %s, want %s", c.text, got, c.reads)
		}
		for _, vars := range []expr.Bindings{testVars(t), {"self": expr.Data(kept, "self")}} {
			if got, err := template.JSON(vars); err != nil || encode(t, got) != c.want {
				t.Errorf("%s gives %s, %v; want %s", c.text, encode(t, got), err, c.want)
			}
		}
	}
}

func TestAFailureInATemplateNamesEachPlace(t *testing.T) {
	t.Parallel()
	env := withStd(t)
	_, err := compile(t, env, "${std.outer(self)}").JSON(testVars(t))
	const where = "rule.yaml:1:1: in std.outer at std.yaml:10:29: in std.missing at std.yaml:9:34"
	if failure, ok := errors.AsType[*expr.Error](err); !ok || failure.Where() != where || err.Error() != where+": self.spec.image is not set" {
		t.Errorf("got %v", err)
	}
	if missing, ok := errors.AsType[*expr.MissingError](err); !ok || missing.Origin != "self" {
		t.Errorf("%v does not say whose field is missing", err)
	}
	if _, err = compile(t, env, "${std.outer(self.nowhere)}").JSON(testVars(t)); fmt.Sprint(err) != "rule.yaml:1:1: self.nowhere is not set" {
		t.Errorf("the failure of an argument reads %v", err)
	}
}

func TestUsesShareTheCostLimitOfTheirExpression(t *testing.T) {
	t.Parallel()
	env := withStd(t)
	if _, err := compile(t, env, "${std.count(5000)}").JSON(nil); err != nil {
		t.Fatal(err)
	}
	if _, err := compile(t, env, "${lists.range(5000).map(i, std.count(5000))}").JSON(nil); !expr.IsOverLimit(err) {
		t.Errorf("got %v", err)
	}
}

func TestARandomTemplateIsAllowedWhereItsFunctionIs(t *testing.T) {
	t.Parallel()
	env := withStd(t)
	if template := compile(t, env.WithRandom(), "${std.password()}"); !template.IsRandom() || !template.Calls("randomString") {
		t.Error("the use does not count as random")
	}
	var ps source.Problems
	env.Template(node("${std.password()}"), &ps)
	if !strings.Contains(ps.Error(), "`std.password` at std.yaml:11:1 calls randomString, which is allowed only") {
		t.Errorf("got %v", ps)
	}
}

// chain returns templates t0 to tn, each of which has body with USE standing for the one before.
func chain(n int, body string) string {
	text := "t0: {args: [x], value: '${x}'}\n"
	for i := 1; i <= n; i++ {
		text += fmt.Sprintf("t%d: {args: [x], value: %q}\n", i, strings.ReplaceAll(body, "USE", fmt.Sprintf("std.t%d", i-1)))
	}
	return text
}

func TestNestedTemplatesAreBounded(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"${[USE(x.a), USE(x.b)]}": "std.yaml:10:1: `std.t9` comes to more than 1000 uses",
		"${USE(x)}":               "std.yaml:21:1: `std.t20` is part of a chain of more than 20",
	} {
		if _, err := withLibrary(chain(60, body), true); !strings.HasPrefix(fmt.Sprint(err), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
	// Each level doubles the paths that may be read, or the size of the result.
	for body, isOverLimit := range map[string]bool{"${USE(has(x.a) ? x.a : x.?b)}": false, "${USE([x, x, x, x])}": true} {
		env, err := withLibrary(chain(19, body), true)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := compile(t, env, "${std.t19(self)}").JSON(testVars(t)); expr.IsOverLimit(err) != isOverLimit || !isOverLimit && err != nil {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestUsedTemplatesCompileAgainWithoutTheirLibrary(t *testing.T) {
	t.Parallel()
	used := expr.Used(compile(t, withStd(t), "${std.labels(self)}"), nil)
	if stored := encode(t, used); strings.Contains(stored, "either") {
		t.Errorf("%s holds a template that is not used", stored)
	}
	var ps source.Problems
	env := testEnv().WithUsed(node(used), &ps)
	got, err := compile(t, env, "${std.labels(self).app}").JSON(testVars(t))
	if got != "web" || err != nil || len(ps) > 0 {
		t.Errorf("got %v, %v, %v", got, err, ps)
	}
}

func FuzzLibrary(f *testing.F) {
	f.Add(stdYAML, "${std.labels(self)}")
	f.Add("a: {value: '${b()}'}\nb: {value: '${std.a()}'}", "${std.a()}")
	f.Add("a: {args: [x, x, 1], value: '${x'}\nb: []", "${std.a(1, 2, 3)}${std.b()}")
	f.Fuzz(func(t *testing.T, library, text string) {
		env, libraryErr := withLibrary(library, false)
		var ps source.Problems
		_, err := env.Template(node(text), &ps).JSON(testVars(t))
		if libraryErr == nil && len(ps) == 0 && strings.Contains(fmt.Sprint(err), "internal error") {
			t.Fatal(err)
		}
	})
}
