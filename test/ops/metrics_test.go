package ops

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// busy starts a rule and gives it one of everything to count.
func busy(t *testing.T, e *harness.Env) *harness.Kindred {
	t.Helper()
	var calls atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(service.Close)
	rule := ruleOver("Widget", "busy", configMap("copy", "${self.spec.text}"), strings.Replace(routeStep, "http:", "when: '${has(self.spec.text)}', http:", 1)) +
		gateway(service.URL) + "  status: {text: '${outcome.ready ? \"ready\" : \"\"}'}\n"
	k := e.Start(harness.Operator{Text: rule, Metrics: true})
	widget(e, "sound", "one")
	e.Apply(`{apiVersion: ops.example.com/v1, kind: Widget, metadata: {name: faulty}, spec: {}}`)
	e.Wait("Widget", "sound", harness.Has(`status: {text: ready}`))
	e.Patch("ConfigMap", "sound-copy", `data: {text: edited}`)
	e.Wait("ConfigMap", "sound-copy", hasText("one"))
	return k
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := busy(t, e)
	k.Settle()
	accepted := k.Requests().Where(func(r plane.Request) bool { return r.Code < http.StatusMultipleChoices })
	for series, want := range map[string]int{
		`kindred_parents{rule="busy",state="ready"}`:              1,
		`kindred_parents{rule="busy",state="failed"}`:             1,
		`kindred_repairs_total{rule="busy"}`:                      1,
		`kindred_calls_total{rule="busy"}`:                        2,
		`kindred_call_failures_total{rule="busy"}`:                1,
		`kindred_writes_total{operation="create",rule="busy"}`:    1,
		`kindred_writes_total{operation="update",rule="busy"}`:    1,
		`kindred_writes_total{operation="finalizer",rule="busy"}`: 1,
		`kindred_writes_total{operation="status",rule="busy"}`:    len(accepted.Writes().To("widgets/status")),
		`kindred_writes_total{operation="record",rule="busy"}`:    len(accepted.Writes().To("secrets")),
		`kindred_api_requests_total{code="201",method="POST"}`:    len(accepted.Where(func(r plane.Request) bool { return r.Verb == "create" })),
	} {
		k.WaitSample(series, float64(want))
	}
	if k.Sample(`kindred_errors_total{reason="TemplateError",rule="busy"}`) < 1 {
		t.Error("the template error is not counted")
	}

	// A held change brings out the metrics of rollouts.
	k.SetRules(strings.ReplaceAll(harness.ReadFile(t, k.RulesFile), "-copy", "-renamed") + "  rollout: {maxDeletions: 0}\n")
	k.WaitSample(`kindred_rollout_held{rule="busy"}`, 1)
	k.WaitSample(`kindred_rollout_halted{rule="busy"}`, 0)
	k.WaitSample(`kindred_rollout_parents{rule="busy",side="old"}`, 2)
	k.WaitSample(`kindred_rollout_parents{rule="busy",side="new"}`, 0)

	text := k.Metrics()
	if !regexp.MustCompile(`(?m)^kindred_rollout_held_removals\{kind="ConfigMap",revision="\w{10}",rule="busy"\} 1$`).MatchString(text) {
		t.Errorf("the held deletion is not counted:\n%s", text)
	}
	if regexp.MustCompile(`sound|faulty|` + e.Namespace).MatchString(text) {
		t.Errorf("a label names an object:\n%s", text)
	}
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	// The one metric that only rule objects have is read in test/objects.
	served := names(`# TYPE (kindred_\w+)`, text+"\n# TYPE kindred_rule_object_loaded")
	if documented := names("\\| `(kindred_\\w+)`", harness.ReadFile(t, e.Path("docs/metrics.md"))); !slices.Equal(served, documented) {
		t.Errorf("served %v, documented %v", served, documented)
	}
	for _, name := range names(`(kindred_\w+)`, harness.ReadFile(t, e.Path("deploy/monitoring/alerts.yaml"))) {
		if !slices.Contains(served, name) {
			t.Errorf("an alert reads %s, which is not served", name)
		}
	}
	promtool(t, "", text, "check", "metrics")
}

func promtool(t *testing.T, dir, input string, args ...string) {
	t.Helper()
	path := harness.Tool(t, "promtool")
	command := exec.CommandContext(t.Context(), path, args...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	e, dir := suite.Env(t), t.TempDir()
	// What kubectl apply -k would send.
	sent := map[string]object.Object{}
	for _, o := range e.Objects(e.Kubectl("kustomize", e.Path("deploy/monitoring"))) {
		sent[o.Text("kind")] = o
	}
	if !json.Valid([]byte(sent["ConfigMap"].Text("data", "kindred.json"))) {
		t.Error("the dashboard is not JSON")
	}
	rules, err := json.Marshal(sent["PrometheusRule"]["spec"])
	harness.Must(t, err)
	cases := harness.ReadFile(t, "testdata/alerts_test.yaml")
	for _, alert := range sent["PrometheusRule"].Maps("spec", "groups")[0].Maps("rules") {
		if !strings.Contains(cases, "alertname: "+alert.Text("alert")+"\n") {
			t.Errorf("%s has no test", alert.Text("alert"))
		}
	}
	harness.WriteFile(t, dir+"/rules.json", string(rules))
	harness.WriteFile(t, dir+"/test.yaml", cases)
	promtool(t, dir, "", "test", "rules", "test.yaml")
}

func TestEveryDashboardQueryHasData(t *testing.T) {
	t.Parallel()
	path := harness.Tool(t, "prometheus")
	e := suite.Env(t)
	k, address := busy(t, e), e.FreeAddress()
	config := e.File("prometheus.yaml", fmt.Sprintf(
		`scrape_configs: [{job_name: kindred, scrape_interval: 1s, static_configs: [{targets: [%q], labels: {namespace: kindred-system}}]}]`, k.MetricsAddress()))
	prometheus, err := e.Plane.Group.Start(exec.Command(path, "--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", t.TempDir()))
	harness.Must(t, err)
	t.Cleanup(prometheus.Kill)
	e.Eventually("Prometheus", func() error {
		if log := prometheus.Stderr(); !strings.Contains(log, "Server is ready") {
			return errors.New(log)
		}
		return nil
	})

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(harness.ReadFile(t, e.Path("deploy/monitoring/dashboard.json"))), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	variables := strings.NewReplacer("$namespace", "kindred-system", "$rule", "busy", "$__rate_interval", "1m")
	hasData := func(query string) error {
		var answer struct {
			Data struct {
				Result []struct{ Value [2]json.RawMessage }
			}
		}
		harness.Must(t, json.Unmarshal([]byte(fetch(t, "http://"+address+"/api/v1/query?query="+url.QueryEscape(variables.Replace(query)))), &answer))
		for _, series := range answer.Data.Result {
			if string(series.Value[1]) != `"NaN"` {
				return nil
			}
		}
		return fmt.Errorf("no data for %s", query)
	}
	// A quantile needs something to happen between two scrapes.
	e.Eventually("the first scrape", func() error { return hasData("kindred_build_info") })
	widget(e, "another", "one")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			e.Eventually(panel.Title, func() error { return hasData(target.Expr) })
		}
	}
}
