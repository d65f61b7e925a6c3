package harness

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// MetricsAddress returns the host:port of /metrics. It needs Operator.Metrics.
func (k *Kindred) MetricsAddress() string {
	k.env.T.Helper()
	if k.metrics == "" {
		k.env.T.Fatal("start kindred with Operator.Metrics")
	}
	return k.metrics
}

// Metrics returns the text of /metrics. It needs Operator.Metrics.
func (k *Kindred) Metrics() string {
	k.env.T.Helper()
	var code int
	var body string
	k.env.Eventually("/metrics", func() error {
		code, body = fetch("http://" + k.MetricsAddress() + "/metrics")
		if code != http.StatusOK {
			return fmt.Errorf("it answers %d: %s", code, body)
		}
		return nil
	})
	return body
}

// Sample returns the value of one series, named as in /metrics, or -1 if there is none.
func (k *Kindred) Sample(series string) float64 {
	k.env.T.Helper()
	return sampleIn(k.Metrics(), series)
}

// WaitSample waits until a series is there and has a value.
func (k *Kindred) WaitSample(series string, want float64) {
	k.env.T.Helper()
	k.waitSamples(map[string]float64{series: want})
}

// WaitParentless waits for a rule's gauges of records and children without a parent.
func (k *Kindred) WaitParentless(rule string, records, children int) {
	k.env.T.Helper()
	const series = "kindred_parentless_objects{rule=%q,type=%q}"
	k.waitSamples(map[string]float64{
		fmt.Sprintf(series, rule, "record"): float64(records),
		fmt.Sprintf(series, rule, "child"):  float64(children),
	})
}

// waitSamples waits until one scrape has all the values.
func (k *Kindred) waitSamples(wanted map[string]float64) {
	k.env.T.Helper()
	k.env.Eventually("the metrics", func() error {
		metrics := k.Metrics()
		for series, want := range wanted {
			if got := sampleIn(metrics, series); got != want {
				return fmt.Errorf("%s is %v, want %v", series, got, want)
			}
		}
		return nil
	})
}

func sampleIn(metrics, series string) float64 {
	for line := range strings.Lines(metrics) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			if value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
				return value
			}
		}
	}
	return -1
}
