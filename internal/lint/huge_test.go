package lint

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// times repeats a text, with its number in place of each #.
func times(count int, text string) string {
	var out strings.Builder
	for i := range count {
		out.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return out.String()
}

// allowance is in MiB. The race detector makes sync.Pool drop its buffers at random, so more is allocated under it.
func allowance() uint64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 1500
	}
	return 600
}

// TestAHugeObjectCostsLittle goes by the bytes allocated, which follow the work done and not the machine's load.
func TestAHugeObjectCostsLittle(t *testing.T) {
	const tooCostly = "too many, too long or too deeply nested"
	status := func(expression string) string { return `status: {a: "${` + expression + `}"}` }
	catalog, _ := schema.NewCatalog(nil)
	for _, c := range []struct{ name, spec, want string }{
		{"1.5 MiB", "steps: [" + times(40000, `{id: step#, value: "${nothing#}"},`) + "]", "an object's may have 256 KiB"},
		{"3,000 steps", "steps: [" + times(3000, `{id: s#, value: 1},`) + "]", "3000 steps, and an object may have 250"},
		{"60,000 expressions", `status: {a: "` + times(60000, "${1}") + `"}`, tooCostly},
		{"one long expression", status("[" + times(9000, "self+self,") + "]"), tooCostly},
		{"deep values", "params: {a: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "deeper than the limit"},
		{"a deep expression", status(strings.Repeat("[", 1000) + strings.Repeat("]", 1000)), "recursion limit"},
		{"3,000 unknown names", "steps: [" + times(250, `{id: step#, value: 1},`) + "], status: {" + times(3000, `a#: "${stpe#}",`) + "}", "too many mistakes"},
		{"unknown keys", times(15000, "key#: 1,"), "too many mistakes"},
		{"long names", "steps: [{id: " + strings.Repeat("a", 90000) + ", value: 1}], finalizer: {removeFirst: [" + strings.Repeat("b", 90000) + "]}", "there is no step"},
		{"types that double", status("[1]" + strings.Repeat(".map(x, {x: x})", 36)), ""},
		{"types that nest", "status: {" + times(100, `a#: "${[1]`+strings.Repeat(".map(x,[x])", 200)+`}",`) + "}", tooCostly},
		{"nested lists", "status: {" + times(500, `a#: "${`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`}",`) + "}", tooCostly},
		{"many calls", "status: {" + times(60, `a#: "${[`+times(400, "self+self,")+`1]}",`) + "}", tooCostly},
		{"unknown parameters", "params: {" + times(8000, "name#: 1,") + "}, status: {" + times(4000, `a#: "${params.nmae#}",`) + "}", ""},
		{"a large manifest", "steps: [{id: a, apply: {apiVersion: v1, kind: Pod, spec: {" + times(15000, "key#: 1,") + "}}}]", ""},
		{"many kinds", `steps: [{id: a, apply: "${self}", kinds: [` + times(6000, "{apiVersion: a.b/v1, kind: K#},") + "]}]", ""},
	} {
		text := "{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: huge}, spec: {watch: {apiVersion: v1, kind: Pod}, " + c.spec + "}}"
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		set, err := rule.Load([]source.File{{Name: "spec", Data: []byte(text)}}, rule.Options{Actions: builtin.Actions().Syntax(), IsObject: true})
		var findings Findings
		if err == nil {
			findings = Check(set.Rules[0], catalog)
		}
		runtime.ReadMemStats(&after)
		problems, _ := errors.AsType[source.Problems](err)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %.300v, want %q", c.name, err, c.want)
		}
		if count := len(problems) + len(findings); count > source.MaxProblems+1 {
			t.Errorf("%s: %d problems are reported", c.name, count)
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > allowance() {
			t.Errorf("%s: %d MiB were allocated", c.name, allocated)
		}
	}
}

// largeFiles are the specs of rules files, which may be far larger than objects, by the number of their parts.
func largeFiles(parts int) map[string]string {
	params := "  params:\n" + times(parts, "    name#: [a, b, {c: d}]\n")
	return map[string]string{
		"steps": "  steps:\n" + times(parts, "  - id: step#\n    apply:\n      apiVersion: v1\n      kind: ConfigMap\n"+
			"      metadata:\n        name: ${self.metadata.name}-#\n      data:\n        a: ${self.spec.nodeName + 'x'}\n        b: some constant text, about this long, number #\n"),
		"params":             params + "  steps: [{id: a, value: 1}]\n",
		"loops":              "  steps:\n" + times(parts, "  - {id: step#, forEach: [1], value: '${item}'}\n"),
		"unknown variables":  "  steps:\n" + times(parts, "  - {id: step#, value: '${stpe#}'}\n"),
		"unknown parameters": params + "  steps:\n" + times(parts, "  - {id: step#, value: '${params.nmae#}'}\n"),
	}
}

func loadAndCheck(spec string, catalog *schema.Catalog) {
	text := "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: large}\nspec:\n  watch: {apiVersion: v1, kind: Pod}\n" + spec
	files := []source.File{{Name: "large.yaml", Data: []byte(text)}}
	if set, err := rule.Load(files, rule.Options{Actions: builtin.Actions().Syntax()}); err == nil {
		_ = Printer{Files: files}.Print(io.Discard, Check(set.Rules[0], catalog))
	}
}

func TestTenTimesTheFileCostsTenTimesAsMuch(t *testing.T) {
	catalog, _ := schema.NewCatalog(nil)
	allocated := func(spec string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		loadAndCheck(spec, catalog)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	large := largeFiles(1500)
	for name, spec := range largeFiles(150) {
		loadAndCheck(spec, catalog) // Some things are built on first use.
		if usual, tenfold := allocated(spec), allocated(large[name]); tenfold > 14*usual {
			t.Errorf("%s: %d KiB, and %d KiB for ten times the size", name, usual>>10, tenfold>>10)
		}
	}
}

func BenchmarkLargeFile(b *testing.B) {
	catalog, _ := schema.NewCatalog(nil)
	for _, parts := range []int{3000, 30000} {
		for name, spec := range largeFiles(parts) {
			b.Run(fmt.Sprint(name, "/", parts), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					loadAndCheck(spec, catalog)
				}
			})
		}
	}
}
