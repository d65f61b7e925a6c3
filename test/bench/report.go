package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/discovery"

	"yamtam.io/kindred/test/plane"
)

const (
	pageFile  = "docs/performance.md"
	chartFile = "docs/performance.svg"

	beginMark = "<!-- make bench writes from here -->\n"
	endMark   = "<!-- to here -->\n"
)

func describeMachine(p *plane.Plane) (string, error) {
	client, err := discovery.NewDiscoveryClientForConfig(p.Config(p.Admin))
	if err != nil {
		return "", err
	}
	server, err := client.ServerVersion()
	if err != nil {
		return "", err
	}
	memory, err := procMiB("/proc/meminfo", "MemTotal")
	processor := strings.TrimSpace(procValue("/proc/cpuinfo", "model name") + " (" + runtime.GOARCH + ")")
	return fmt.Sprintf("%d cores of %s with %.0f GiB, Linux, %s and Kubernetes %s",
		runtime.NumCPU(), processor, memory/1024, runtime.Version(), server.GitVersion), err
}

func seconds(c cost) float64   { return c.Seconds }
func cpu(c cost) float64       { return c.CPU }
func serverCPU(c cost) float64 { return c.ServerCPU }
func rss(c cost) float64       { return c.RSS }
func fileRSS(c cost) float64   { return c.FileRSS }
func watches(c cost) float64   { return float64(c.Watches) }
func requests(c cost) float64  { return float64(c.Requests) }
func writes(c cost) float64    { return float64(c.Writes) }

func converging(of func(cost) float64) samples {
	return func(r run) []float64 { return []float64{of(r.Converge)} }
}

func restarting(of func(cost) float64) samples {
	return func(r run) []float64 { return each(r.Restarts, of) }
}

func repairing(r run) []float64 { return each(r.Repairs, func(s float64) float64 { return 1000 * s }) }

func each[T any](items []T, of func(T) float64) (values []float64) {
	for _, item := range items {
		values = append(values, of(item))
	}
	return values
}

// number groups thousands, and is empty for what was not measured.
func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return ""
	}
	text := strconv.FormatFloat(value, 'f', decimals, 64)
	for i := len(strings.Split(text, ".")[0]) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func count(n int) string { return number(float64(n), 0) }

// figure is a row of a table.
type figure struct {
	name     string
	pick     samples
	decimals int
	// compared adds kindred's value over the typed operator's, and worst takes the largest value for the median.
	compared, worst bool
}

func (r *results) figures(scenario string) []figure {
	figures := []figure{
		{name: "Time to converge, s", pick: converging(seconds), decimals: 1, compared: true},
		{name: "Requests", pick: converging(requests), compared: true},
		{name: "Controller CPU, s", pick: converging(cpu), decimals: 2, compared: true},
		{name: "API server CPU, s", pick: converging(serverCPU), decimals: 1, compared: true},
		{name: "Peak RSS, MiB", pick: converging(rss), decimals: 1, compared: true},
		{name: "Pages of the binary in RSS at the end, MiB", pick: converging(fileRSS), decimals: 1},
		{name: "Restart: time until ready, s", pick: restarting(seconds), decimals: 2, compared: true},
		{name: "Restart: requests, at most", pick: restarting(requests), worst: true},
		{name: "Restart: writes, at most", pick: restarting(writes), worst: true},
		{name: "Restart: peak RSS, MiB", pick: restarting(rss), decimals: 1, compared: true},
	}
	if scenario == large {
		perParent := func(large run) []float64 {
			return []float64{large.Converge.CPU / float64(r.Sizes.Large) / (r.median(small, large.Contender, converging(cpu)) / float64(r.Sizes.Small))}
		}
		return append(figures,
			figure{name: fmt.Sprintf("An edit during the backlog, slowest of %d in each run, s", edits), pick: func(r run) []float64 { return r.Edits }, decimals: 2, worst: true},
			figure{name: "CPU per parent, against " + count(r.Sizes.Small) + " parents", pick: perParent, decimals: 2})
	}
	extra := func(r run) []float64 {
		if len(r.Crowded) == 0 {
			return nil
		}
		return []float64{100 * (median(each(r.Crowded, rss))/median(each(r.Restarts, rss)) - 1)}
	}
	return append(figures,
		figure{name: "Restart: extra RSS from " + count(r.Sizes.Unrelated) + " unrelated Deployments, %", pick: extra, decimals: 1},
		figure{name: "Repair of a deleted child, ms", pick: repairing, decimals: 1, compared: true})
}

func label(contender string) string {
	return map[string]string{bare: "bare client", typed: "typed operator", kindred: "kindred"}[contender]
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// spread returns the lowest and the highest of some values in brackets, if they differ.
func spread(values []float64, decimals int) string {
	if len(values) == 0 {
		return ""
	}
	lowest, highest := number(slices.Min(values), decimals), number(slices.Max(values), decimals)
	if lowest == highest {
		return ""
	}
	return " (" + lowest + "–" + highest + ")"
}

// ratio returns kindred's median over another contender's, and the same for each round that both have run.
func (r *results) ratio(scenario, other string, pick samples) (overall float64, rounds []float64) {
	for _, ours := range r.runsOf(scenario, kindred) {
		for _, theirs := range r.runsOf(scenario, other) {
			if theirs.Round == ours.Round {
				rounds = append(rounds, median(pick(ours))/median(pick(theirs)))
			}
		}
	}
	return r.median(scenario, kindred, pick) / r.median(scenario, other, pick), rounds
}

// times words a ratio, and is empty for one that was not measured.
func times(overall float64, rounds []float64) string {
	if math.IsNaN(overall) {
		return ""
	}
	return number(overall, 2) + "×" + spread(rounds, 2)
}

func (r *results) cell(scenario, contender string, f figure) string {
	all := r.all(scenario, contender, f.pick)
	switch {
	case len(all) == 0:
		return ""
	case f.worst:
		return number(slices.Max(all), f.decimals)
	}
	runs := r.perRun(scenario, contender, f.pick)
	return number(median(runs), f.decimals) + spread(runs, f.decimals)
}

// table has a column for each contender that has run a scenario.
func (r *results) table(scenario, title string) string {
	header := []string{title}
	var contenders []string
	for _, contender := range []string{bare, typed, kindred} {
		if runs := len(r.runsOf(scenario, contender)); runs > 0 {
			contenders = append(contenders, contender)
			header = append(header, label(contender)+", "+plural(runs, "run"))
		}
	}
	if len(contenders) == 0 {
		return ""
	}
	text := "\n" + row(append(header, "kindred ÷ typed")...) + "|---|" + strings.Repeat("--:|", len(header)) + "\n"
	for _, f := range r.figures(scenario) {
		cells := []string{f.name}
		for _, contender := range contenders {
			cells = append(cells, r.cell(scenario, contender, f))
		}
		ratio := ""
		if f.compared {
			ratio = times(r.ratio(scenario, typed, f.pick))
		}
		if strings.Join(cells[1:], "") != "" {
			text += row(append(cells, ratio)...)
		}
	}
	return text
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

func (r *results) markdown() string {
	text := "Measured on " + r.Machine + ".\n"
	text += "Each figure is the median of its runs, with the lowest and the highest run in brackets.\n"
	text += r.targetTable()
	text += r.table(small, count(r.Sizes.Small)+" parents")
	text += r.table(large, count(r.Sizes.Large)+" parents")
	text += r.table(manyChildren, "One parent with "+count(r.Sizes.Children)+" children")
	for _, run := range r.runsOf(lookups, kindred) {
		c := run.Converge
		text += fmt.Sprintf("\nWhen each of %s parents also reads its own Secret, kindred takes %.1f s, %.2f s of CPU, %.1f MiB and %s requests.\n",
			count(r.Sizes.Small), c.Seconds, c.CPU, c.RSS, count(c.Requests))
	}
	for _, run := range r.runsOf(secretSync, kindred) {
		text += fmt.Sprintf("\nSyncing one Secret to %s namespaces takes kindred %.1f s and %s writes. Writes for one more namespace: %d.\n",
			count(r.Sizes.Namespaces), run.Converge.Seconds, count(run.Converge.Writes), run.OneMore)
	}
	return text
}

func (r *results) publish(page, chart string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s needs the lines %q and %q around its figures", page, beginMark, endMark)
	}
	if err := os.WriteFile(chart, []byte(r.chart()), 0o644); err != nil {
		return err
	}
	const picture = "![Time, CPU and memory of each contender, as in the tables below](performance.svg)\n\n"
	return os.WriteFile(page, []byte(before+beginMark+picture+r.markdown()+endMark+after), 0o644)
}
