package expr_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

func selfIs(json any) expr.Vars { return expr.Bindings{"self": expr.Data(json, "self")} }

func TestABudgetCoversAllEvaluationsAtOnce(t *testing.T) {
	// Each costs 100,000, and takes little time.
	template := compile(t, testEnv(), "${self.startsWith(self)}")
	var costly, passed atomic.Int64
	budget := expr.NewBudget(t.Context(), expr.Limits{OnCostly: func() { costly.Add(1) }})
	vars := expr.Bind(budget.Over(selfIs(strings.Repeat("a", 1_000_000))), "now", nil)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range 100 {
				if _, err := template.Bool(vars); err == nil {
					passed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	if passed.Load() < 492 || passed.Load() > 499 || costly.Load() != 1 {
		t.Errorf("%d evaluations passed, and the pass was called costly %d times", passed.Load(), costly.Load())
	}
	_, err := compile(t, testEnv(), "${1}").JSON(vars)
	wantError(t, "a cheap expression afterwards", err, "cost limit of 50000000")
	if _, err := template.Bool(budget.ForStatus().Over(selfIs("a"))); err != nil {
		t.Errorf("the status: %v", err)
	}
}

func TestEvaluationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reads := 0
	self := expr.Lazy("self", []string{"a"}, func(string) (expr.Value, error) {
		reads++
		cancel()
		return nil, nil
	})
	vars := expr.NewBudget(ctx, expr.Limits{}).Over(expr.Bindings{"self": self})
	_, err := compile(t, testEnv(), []any{"${self.a}", "${self.a}"}).JSON(vars)
	if !errors.Is(err, context.Canceled) || reads != 1 {
		t.Errorf("after %d reads: %v", reads, err)
	}
}

func TestWhatIsSharedIsHeldOnce(t *testing.T) {
	large := 0
	budget := expr.NewBudget(t.Context(), expr.Limits{OnLarge: func() { large++ }})
	text := strings.Repeat("a", 1<<20)
	for range 1000 {
		budget.Hold(source.Pos{}, map[string]any{"a": text}, expr.Data(text, ""))
	}
	if err := budget.Exceeded(); err != nil || large > 0 {
		t.Fatalf("called large %d times: %v", large, err)
	}
	// Each of these counts as another string.
	for i := range 300 {
		budget.Hold(source.Pos{File: "rule.yaml", Line: 7}, text[i+1:])
	}
	wantError(t, "300 MiB", budget.Exceeded(), "rule.yaml:7: the values of the steps and their items are together over the limit of 256 MiB")
	if large != 1 {
		t.Errorf("called large %d times", large)
	}
}

func TestFindAllPaysForWhatItReadsAgain(t *testing.T) {
	vars := selfIs(strings.Repeat("a", 20_000))
	_, err := compile(t, testEnv(), `${self.findAll('[a-z]+=|[a-z]')}`).JSON(vars)
	wantError(t, "a quadratic search", err, "CEL cost limit")
	if count, err := compile(t, testEnv(), `${size(self.findAll('[a-z]=|[a-z]'))}`).JSON(vars); count != int64(20_000) {
		t.Errorf("a linear search: %v, %v", count, err)
	}
}

func TestFindAllAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 7))
	join := func(count int, pieces ...string) (text string) {
		for range count {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	template := compile(t, testEnv(), "${self.text.findAll(self.pattern, self.most)}")
	for range 2000 {
		pattern := join(random.IntN(6), "a", "b", "é", ".", "*", "+", "?", "|", "^", "$", `\b`, `\B`, "(?m)", "(?i)", "(?U)", "(a|)", `\Q`, `\s`, "[^a]")
		re, err := regexp.Compile(pattern)
		if err != nil {
			continue
		}
		text := join(60+random.IntN(20), "a", "a", "B", "b", "é", "€", " ", "\n")
		most := []int{-1, -1, 0, 3}[random.IntN(4)]
		got, err := template.JSON(selfIs(map[string]any{"text": text, "pattern": pattern, "most": int64(most)}))
		if want := append([]string{}, re.FindAllString(text, most)...); err != nil || encode(t, got) != encode(t, want) {
			t.Fatalf("%q in %q: got %q, %v, want %q", pattern, text, got, err, want)
		}
	}
}

// BenchmarkWholeBudget shows how long each kind of work takes to use up a pass's budget.
func BenchmarkWholeBudget(b *testing.B) {
	text := strings.Repeat("a", 20_000)
	fields := map[string]any{}
	for i := range 500 {
		fields[expr.Hash(int64(i))] = []any{int64(i), map[string]any{"a": "b"}}
	}
	self := selfIs(map[string]any{"text": text, "fields": fields, "json": encode(b, fields), "pattern": `^[\pL\d]+@(a|b)+$`})
	for name, expression := range map[string]string{
		"loop":     `lists.range(10000).all(i, i >= 0)`,
		"sort":     `self.fields.map(k, k).sort()`,
		"distinct": `self.fields.map(k, k).distinct()`,
		"replace":  `self.text.replace('a', 'bb')`,
		"format":   `'%s'.format([self.fields])`,
		"matches":  `self.text.matches('[a-z]+[a-c]+=')`,
		"pattern":  `'a'.matches(self.pattern)`,
		"findAll":  `self.text.substring(19000).findAll('[a-z]+=|[a-z]')`,
		"toJson":   `toJson(self.fields)`,
		"fromJson": `fromJson(self.json)`,
		"toYaml":   `toYaml(self.fields)`,
		"fromYaml": `fromYaml(self.json)`,
		"hash":     `hash(self.fields)`,
		"merge":    `merge(self.fields, self.fields)`,
		"equal":    `self.fields == self.fields`,
		"cron":     `cronNext('0 0 29 2 *', timestamp(0))`,
		"bcrypt":   `bcrypt('a')`,
	} {
		template := compile(b, testEnv().WithRandom(), "${"+expression+"}")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				budget := expr.NewBudget(b.Context(), expr.Limits{})
				for budget.Exceeded() == nil {
					if _, err := template.Value(budget.Over(self)); err != nil && !expr.IsOverBudget(err) {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

func TestALongTextIsCheapToPassOnExceptInANamespace(t *testing.T) {
	template := compile(t, testEnv(), map[string]any{"data": "${self}"})
	self := selfIs(map[string]any{"text": strings.Repeat("a", 1_000_000)})
	for isNamespaced, want := range map[bool]int{false: 10_000, true: 1000} {
		vars := expr.NewBudget(t.Context(), expr.Limits{IsNamespaced: isNamespaced}).Over(self)
		copies := 0
		for ; copies <= want; copies++ {
			if _, err := template.JSON(vars); err != nil {
				break
			}
		}
		if copies > want || copies < want*99/100 {
			t.Errorf("namespaced %t: the budget covers %d copies, want about %d", isNamespaced, copies, want)
		}
	}
}
