package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
)

const resultsFile = "bin/bench/results.json"

// The scenarios.
const (
	small        = "small"
	large        = "large"
	manyChildren = "children"
	lookups      = "lookups"
	secretSync   = "secret-sync"
)

// trial names a run.
type trial struct {
	Scenario, Contender string
	Round               int
}

func (t trial) String() string { return fmt.Sprintf("%s, %s run %d", t.Contender, t.Scenario, t.Round) }

// cost is what one process took, from its start until it was idle.
type cost struct {
	// Seconds ends earlier: when the work was done, or for a restart when the process was ready.
	Seconds, CPU, ServerCPU float64
	// RSS is the peak, in MiB. FileRSS is how much of its binary the process had mapped at the end.
	RSS, FileRSS float64
	// Watches counts all that were started, which bounds how many were open at once.
	Requests, Writes, Watches int
}

// run is what a trial has measured. Times are in seconds.
type run struct {
	trial
	Converge cost
	// Children is a digest of what was made for the first parent.
	Children       string    `json:",omitempty"`
	Edits, Repairs []float64 `json:",omitempty"`
	// Crowded holds the restarts beside unrelated Deployments.
	Restarts, Crowded []cost `json:",omitempty"`
	// OneMore counts the writes for one more namespace.
	OneMore int `json:",omitempty"`
}

type results struct {
	Sizes   sizes
	Machine string
	Runs    []run
}

func (r *results) add(fresh run) error {
	for _, earlier := range r.Runs {
		if earlier.Children != "" && fresh.Children != "" && earlier.Children != fresh.Children {
			return fmt.Errorf("its children or status differ from those of %s, so the two cannot be compared", earlier.trial)
		}
	}
	r.Runs = append(r.Runs, fresh)
	return nil
}

func (r *results) load(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	asked := r.Sizes
	if err := json.Unmarshal(data, r); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if r.Sizes != asked {
		return fmt.Errorf("%s was measured with other sizes, %+v; give those, or drop -resume", path, r.Sizes)
	}
	return nil
}

func (r *results) save(path string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// samples picks the values of one figure from a run.
type samples func(run) []float64

func (r *results) runsOf(scenario, contender string) []run {
	return slices.DeleteFunc(slices.Clone(r.Runs), func(one run) bool { return one.Scenario != scenario || one.Contender != contender })
}

// all returns a figure's values over a contender's runs, in rising order.
func (r *results) all(scenario, contender string, pick samples) (values []float64) {
	for _, run := range r.runsOf(scenario, contender) {
		values = append(values, pick(run)...)
	}
	slices.Sort(values)
	return values
}

// perRun returns a figure's median within each of a contender's runs that has measured it.
func (r *results) perRun(scenario, contender string, pick samples) []float64 {
	medians := each(r.runsOf(scenario, contender), func(one run) float64 { return median(pick(one)) })
	return slices.DeleteFunc(medians, math.IsNaN)
}

// median is NaN for a figure that was not measured.
func (r *results) median(scenario, contender string, pick samples) float64 {
	return median(r.perRun(scenario, contender, pick))
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	values = slices.Sorted(slices.Values(values))
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
