package cases

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// loop is a rule that never settles, for the parents with the label loop=<its name>.
type loop struct{ name, spec, reason, says string }

func loops(endpoint string) []loop {
	const one = "steps: [{id: one, value: 1}]\n"
	grows := func(from, to string) string {
		return fmt.Sprintf(`steps: [{id: old, get: {apiVersion: v1, kind: ConfigMap, name: "${self.metadata.name}%s"}},
  {id: config, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}%s"}, data: {a: "${old.?data.?a.orValue('')}x"}}}]`, from, to)
	}
	return []loop{
		{"timer", one + `wakeAt: "${now + duration('1ms')}"`, "PassLoop", "`wakeAt` keeps asking"},
		{"counter", one + `status: {count: "${self.?status.?count.orValue(0) + 1}"}`, "StatusFight", "the status keeps changing"},
		{"every", endpoint + "steps: [{id: send, http: {endpoint: api, path: /every, every: 1ms}}]", "PassLoop", "step send keeps making its call"},
		{"request", endpoint + `steps: [{id: send, http: {endpoint: api, method: PUT, path: /now, body: {at: "${string(now)}"}}}]`, "PassLoop", "it reads `now`"},
		{"child", `steps: [{id: app, apply: {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, paused: true, minReadySeconds: "${now.getMilliseconds()}",
  progressDeadlineSeconds: 1000, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}}]`, "PassLoop", "step app keeps writing a Deployment"},
		{"itself", grows("", ""), "PassLoop", "it reads step old"},
		// This rule is two, which take turns.
		{"ping", grows("-b", "-a") + "\n" + strings.TrimSuffix(namedRule("pong", watchLoop("ping")+grows("-a", "-b")), "\n"), "PassLoop", "rule pong"},
	}
}

func watchLoop(name string) string {
	return "watch: {apiVersion: cases.test/v1, kind: Thing, selector: loop=" + name + "}\n"
}

func (l loop) rule() string {
	spec, second, _ := strings.Cut(l.spec, "---\n")
	return namedRule(l.name, watchLoop(l.name)+spec) + "---\n" + second + "\n"
}

func (c *fixture) putLoop(name, loop string) object.Object {
	return c.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: %s, labels: {loop: %s}}, spec: {}}", name, loop))
}

// total adds up the series of a metric that start with prefix.
func (c *fixture) total(prefix string) (sum float64) {
	for line := range strings.Lines(c.k.Metrics()) {
		var n float64
		if _, err := fmt.Sscan(line[strings.LastIndex(line, " ")+1:], &n); err == nil && strings.HasPrefix(line, prefix) {
			sum += n
		}
	}
	return sum
}

func TestLoopsOfKindredsOwnMakingAreSlowedAndNamed(t *testing.T) {
	c := prepare(t)
	all, text := loops(c.newService().endpoint("")), ""
	for _, l := range all {
		text += l.rule()
	}
	c.k = c.Start(harness.Operator{Text: text, Metrics: true})
	began := time.Now()
	for _, l := range all {
		c.putLoop(l.name, l.name)
	}
	for _, l := range all {
		c.WaitEvent(c.Get("Thing", l.name), "Warning "+l.reason, l.says, "slowing down")
		c.k.WaitLog("rule="+l.name, "reason="+l.reason, "at=", l.says)
	}
	c.Consistently("about a hundred passes, then one a second", func() error {
		for _, l := range all {
			if n, most := c.total(`kindred_passes_total{rule="`+l.name+`"`), 200+2*time.Since(began).Seconds(); n > most {
				return fmt.Errorf("rule %s made %.0f, want at most %.0f", l.name, n, most)
			}
		}
		return nil
	})
	for _, l := range all {
		lines := c.linesWith(fmt.Sprintf(`rule=%s parent="Thing %s/%[1]s" reason=%[3]s`, l.name, c.Namespace, l.reason))
		if counted := c.total(fmt.Sprintf("kindred_errors_total{reason=%q,rule=%q}", l.reason, l.name)); lines != 1 || counted == 0 {
			t.Errorf("the loop %s was logged %d times, and counted %.0f times", l.name, lines, counted)
		}
		c.Delete("Thing", l.name)
	}
	c.WaitNames("Thing", "")
}

func TestARefusalWithARequestIDBacksOff(t *testing.T) {
	c := prepare(t)
	var tries atomic.Int64
	c.admit("configmaps", "apiVersion: v1\nkind: ConfigMap", func(object.Object) object.Object {
		return object.Object{"allowed": false, "status": map[string]any{"code": 403, "message": fmt.Sprint("refused, request ", tries.Add(1))}}
	})
	c.run("steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]\nstatus: {first: \"${self.?status.?first.orValue('a')}\"}")
	c.put("a", "{}", harness.Condition("Ready", "False", "refused, request"))
	began := time.Now()
	c.Consistently("a few tries", func() error {
		if n := tries.Load(); n > 10+int64(time.Since(began).Seconds()) {
			return fmt.Errorf("there were %d", n)
		}
		return nil
	})
}

// BenchmarkLoops reports what ten parents of each loop cost in 15 seconds, and how far one recursion gets.
func BenchmarkLoops(b *testing.B) {
	const tree = `steps: [{id: more, forEach: [a, b, c], apply: {apiVersion: cases.test/v1, kind: Thing, metadata: {name: "${self.metadata.name}${item}", labels: {loop: tree}}}}]`
	for i, l := range append(loops(""), loop{name: "tree", spec: tree}) {
		b.Run(l.name, func(b *testing.B) {
			c, parents := &fixture{Env: suite.Env(b)}, 1
			if l.name != "tree" {
				l, parents = loops(c.newService().endpoint(""))[i], 10
			}
			c.k = c.Start(harness.Operator{Text: l.rule(), Metrics: true})
			for n := range parents {
				c.putLoop(fmt.Sprint("p", n), l.name)
			}
			time.Sleep(15 * time.Second)
			b.ReportMetric(c.total("kindred_passes_total"), "passes")
			b.ReportMetric(c.total("kindred_writes_total"), "writes")
			b.ReportMetric(c.total("kindred_parents"), "parents")
			b.ReportMetric(float64(c.linesWith("slowing down")), "warnings")
		})
	}
}
