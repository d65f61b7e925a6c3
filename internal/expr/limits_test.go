package expr_test

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// doubled applies step, an expression over x, to first n times.
func doubled(first, step string, n int) string {
	return "[dyn(" + first + ")]" + strings.Repeat(".map(x, dyn("+step+"))", n) + "[0]"
}

func nested(depth int, leaf any) any {
	for range depth {
		leaf = map[string]any{"a": leaf}
	}
	return leaf
}

// The bytes allocated, freed or not, bound both the memory and the time that a refusal takes.
func TestLimitsRefuseCheaply(t *testing.T) {
	const costly, large = "CEL cost limit of 1000000", "limit of 3 MiB"
	allowance := uint64(256 << 20)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		// The race detector makes sync.Pool drop items at random, and regexp then allocates anew.
		allowance *= 10
	}
	bomb := "a: &a [" + strings.Repeat("x,", 99) + "x]\n"
	for _, name := range "bcdefgh" {
		bomb += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 100) + "]\n"
	}
	vars := expr.Bindings{"self": expr.Data(map[string]any{
		"text":  strings.Repeat("a", 1<<20),
		"bomb":  bomb,
		"loop":  "&a [*a]",
		"deep":  strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
		"lines": nested(900, strings.Repeat("a\n", 300_000)),
		"words": nested(900, strings.Repeat("a ", 300_000)+"a"),
	}, "self")}
	shared := doubled("1", "[x, x]", 60)
	for _, c := range [][2]string{
		{`lists.range(9223372036854775807)`, costly},
		{`randomString(9223372036854775807)`, costly},
		{`cel.bind(l, lists.range(1000), l.all(a, l.all(b, l.all(c, true))))`, costly},
		{`lists.range(2000000).size() > 0 || true`, costly},
		{`lists.range(100000).distinct()`, costly},
		{`cel.bind(l, lists.range(100000), sets.equivalent(l, l))`, costly},
		{`cel.bind(l, lists.range(100000), l.all(x, x in l))`, costly},
		{`lists.range(50000).map(i, timestamp(0).getHours('Asia/Tokyo'))`, costly},
		{doubled("'ab'", "x + x", 60), costly},
		{doubled("[1]", "x + x", 60), costly},
		{`self.text.replace('a', self.text)`, costly},
		{`self.text.replace('', self.text)`, costly},
		{`lists.range(10000).map(i, '').join(self.text)`, costly},
		{`lists.range(10000).map(i, self.text.split(''))`, costly},
		{`lists.range(10000).map(i, self.text.findAll(''))`, costly},
		{`self.text.matches(self.text)`, costly},
		{`lists.range(50000).map(i, ''.matches('a' + string(i)))`, costly},
		{`self.text.matches('[a-z]{1000}b')`, costly},
		{`self.text.indexOf(self.text.substring(500000) + 'b')`, costly},
		{`lists.range(100).map(i, ''.matches(r'(?i)[B-\x{1e942}]' + string(i)))`, costly},
		{`lists.range(100).map(i, ''.matches('(?i)[B-\U0001e942]' + string(i)))`, costly},
		{`lists.range(1000).map(i, ''.matches(r'(?i)[\pL\pL\pL]' + string(i)))`, costly},
		{`cel.bind(u, url('/' + self.text), lists.range(100).all(i, u.getEscapedPath() != ''))`, costly},
		{`cel.bind(v, semver('1.0.0-' + self.text.substring(0, 9000).replace('a', 'a.') + 'a'), lists.range(1000).all(i, v.compareTo(v) == 0))`, costly},
		{`''.matches(lists.range(1000).map(i, 'a{1000}').join())`, costly},
		{`quantity('1e999999999').add(1)`, costly},
		{`quantity('` + strings.Repeat("9", 2000) + `').add(1)`, costly},
		{`hash(` + shared + `)`, costly},
		{`dyn(` + shared + `).flatten(100)`, costly},
		{`'%s'.format([` + shared + `])`, costly},
		{`cel.bind(v, ` + shared + `, v == v)`, costly},
		{shared, large},
		{`lists.range(10000).map(i, self.text)`, large},
		{`fromYaml(self.bomb)`, large},
		{`toYaml(self.lines)`, large},
		{`toYaml(self.words)`, large},
		{`fromYaml(self.loop)`, "nesting limit"},
		{`fromJson(self.deep)`, "nesting limit"},
	} {
		template := compile(t, testEnv().WithRandom(), "${"+c[0]+"}")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := template.JSON(vars)
		runtime.ReadMemStats(&after)
		name := c[0][:min(len(c[0]), 70)]
		wantError(t, name, err, c[1])
		if used := after.TotalAlloc - before.TotalAlloc; used > allowance {
			t.Errorf("%s: allocated %d MiB", name, used>>20)
		}
	}
}

func TestSizeLimitCoversTheWholeResult(t *testing.T) {
	vars := expr.Bindings{"self": expr.Data(strings.Repeat("a", 1<<20-100), "self")}
	for _, three := range []any{
		"${self}${self}${self}",
		[]any{"${self}", "${[self]}", "a${self}"},
		map[string]any{"${self}": "${self}", "b": strings.Repeat("b", 1<<20-100)},
	} {
		if _, err := compile(t, testEnv(), three).JSON(vars); err != nil {
			t.Errorf("just under the limit: %v", err)
		}
		_, err := compile(t, testEnv(), []any{three, strings.Repeat("c", 400)}).JSON(vars)
		wantError(t, "just over the limit", err, "limit of 3 MiB")
	}
}

func TestForEachLimit(t *testing.T) {
	if items, err := compile(t, testEnv(), "${lists.range(10000)}").Items(nil); err != nil || len(items) != 10000 {
		t.Errorf("got %d items, %v", len(items), err)
	}
	_, err := compile(t, testEnv(), "${lists.range(10001)}").Items(nil)
	wantError(t, "one item more", err, "limit of 10,000")
}

func TestEachExpressionHasItsOwnBudget(t *testing.T) {
	const half = "${size(lists.range(600000))}"
	if _, err := compile(t, testEnv(), []any{half, half}).JSON(nil); err != nil {
		t.Error(err)
	}
}

func TestAPartOfATextDoesNotKeepAllOfIt(t *testing.T) {
	text := "a" + strings.Repeat(" ", 1000)
	for _, part := range []string{`trim()`, `split(' ', 2)[0]`, `find('a')`, `findAll('a')[0]`} {
		got, _, err := compile(t, testEnv(), "${self."+part+"}").Text(selfIs(text))
		if err != nil || got != "a" || reflect.ValueOf(got).UnsafePointer() == reflect.ValueOf(text).UnsafePointer() {
			t.Errorf("%s gives %q, %v, and must give a copy", part, got, err)
		}
	}
}

func TestALiteralPatternIsPaidForBeforeItIsCompiled(t *testing.T) {
	for _, pattern := range []string{"(?i)[" + strings.Repeat(`B-\x{1e942}`, 40) + "]", strings.Repeat("a{1000}", 1000)} {
		var ps source.Problems
		testEnv().WithBudget().Template(node("${self.matches(r'"+pattern+"')}"), &ps)
		if len(ps) != 1 || !strings.Contains(ps[0].Error(), "the rule is too large") {
			t.Errorf("%.20s: %v", pattern, ps)
		}
	}
	compile(t, testEnv().WithBudget(), `${self.matches(r'(?i)^[\pLа-я0-9-]{1,63}(\.[a-z]{1,63}){0,10}$')}`)
}
