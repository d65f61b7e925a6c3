package main

import (
	"math"
	"slices"
)

// target is a figure that kindred should keep under a limit.
type target struct {
	name string
	// value is NaN if it was not measured, and rounds holds it for each round.
	value, limit float64
	rounds       []float64
	// isCount is set for a figure that is no ratio.
	isCount bool
	// server is the ratio of the API server's CPU in the same runs.
	server string
}

func (r *results) targets() []target {
	compare := func(name, scenario string, pick samples, limit float64) target {
		value, rounds := r.ratio(scenario, typed, pick)
		return target{name: name, value: value, rounds: rounds, limit: limit, server: times(r.ratio(scenario, typed, converging(serverCPU)))}
	}
	atMost := func(name string, values []float64, limit float64) target {
		t := target{name: name, value: math.NaN(), limit: limit, isCount: true}
		if len(values) > 0 {
			t.value = slices.Max(values)
		}
		return t
	}
	both := func(pick samples) []float64 {
		return append(r.all(small, kindred, pick), r.all(large, kindred, pick)...)
	}
	few, many := count(r.Sizes.Small)+" parents", count(r.Sizes.Large)+" parents"
	repair := compare("Repair of a deleted child", small, repairing, 1.3)
	// The API server's CPU is taken before the repairs.
	repair.server = ""
	return []target{
		compare("Time to converge, "+few, small, converging(seconds), 1.15),
		compare("Time to converge, "+many, large, converging(seconds), 1.15),
		compare("Controller CPU, "+few, small, converging(cpu), 1.2),
		compare("Controller CPU, "+many, large, converging(cpu), 1.2),
		compare("Peak RSS, "+few, small, converging(rss), 1.05),
		compare("Peak RSS, "+many, large, converging(rss), 0.75),
		repair,
		compare("Time for one parent with "+count(r.Sizes.Children)+" children", manyChildren, converging(seconds), 0.7),
		atMost("Writes for "+few+": 3 each, and 1 for the rule's inventory", r.all(small, kindred, converging(writes)), float64(3*r.Sizes.Small+1)),
		atMost("Writes at a restart", both(restarting(writes)), 0),
		atMost("Watches started when "+few+" each read their own Secret", r.all(lookups, kindred, converging(watches)), 100),
		{
			name:  "Peak RSS with those Secrets, against kindred without them",
			value: r.median(lookups, kindred, converging(rss)) / r.median(small, kindred, converging(rss)), limit: 1.3,
		},
	}
}

func (r *results) targetTable() string {
	body := ""
	for _, t := range r.targets() {
		measured, limit, met := times(t.value, t.rounds), times(t.limit, nil), "yes"
		if t.isCount {
			measured, limit = number(t.value, 0), number(t.limit, 0)
		}
		if t.value > t.limit {
			met = "**no**"
		}
		if !math.IsNaN(t.value) {
			body += row(t.name, measured, t.server, limit, met)
		}
	}
	if body == "" {
		return ""
	}
	return "\n" + row("kindred against the typed operator", "measured", "API server CPU", "target, at most", "met") + "|---|--:|--:|--:|---|\n" + body
}
