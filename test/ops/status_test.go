package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/internal/status"
	"yamtam.io/kindred/test/harness"
)

// statusOf returns what `kindred status` prints, which must hold each of the texts.
func statusOf(e *harness.Env, k *harness.Kindred, args []string, texts ...string) string {
	e.T.Helper()
	result := e.Kindred(append([]string{"status", "--state-namespace", k.StateNamespace, "-n", e.Namespace}, args...)...)
	if result.Code != 0 || len(result.Requests.Writes()) > 0 {
		e.T.Fatal(result, result.Requests.Writes())
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout, text) {
			e.T.Errorf("want %q in:\n%s", text, result.Stdout)
		}
	}
	return result.Stdout
}

// judged is a rule whose parents are ready, waiting or failed as their text says.
func judged(name string, more ...string) string {
	return ruleOver("Widget", name, append(more,
		`{id: verdict, value: "${self.spec.text == 'fail' ? 1 / (size(self.spec.text) - 4) : 1}"}`,
		`{id: gate, readyWhen: "${self.spec.text != 'wait'}", apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-`+name+`"}}}`,
	)...)
}

func TestStatusOfAHeldChangeAndAnError(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	const hidden = "swordfish"
	tail := "  rollout: {maxDeletions: 0}\n  params: {word: plain}\n"
	k := e.Start(harness.Operator{Text: judged("held", configMap("extra", "${params.word}")) + tail, Flags: []string{quickReload, "--set=held.word=" + hidden}})
	for name, text := range map[string]string{"a": "", "b": "", "c": "wait", "d": "fail"} {
		widget(e, name, text)
		e.Wait("ConfigMap", name+"-extra")
	}
	k.Settle()
	first := waitStored(e, k, "held", isLoaded).Target
	const parents = "  parents     2 ready, 1 waiting, 1 failed\n"
	if got := statusOf(e, k, nil); got != "rule held\n  revision    "+first+"\n"+parents {
		t.Errorf("a rule at rest shows as:\n%s", got)
	}

	k.SetRules(judged("held") + tail)
	second := waitStored(e, k, "held", func(r *state.Rollout) bool { return r.Held() != nil }).Target
	k.SetRules(judged("held") + tail + "  " + hidden + ": true\n")
	waitStored(e, k, "held", hasLoadError)
	text := statusOf(e, k, []string{"held"}, parents, fmt.Sprintf("from %s to %s: 4 on the old revision, 0 on the new", first, second),
		"ConfigMap, and maxDeletions is 0", "rollout.approve: "+second, "load error  "+k.RulesFile, "***")
	encoded := statusOf(e, k, []string{"-o", "json"})
	var report status.Report
	harness.Must(t, json.Unmarshal([]byte(encoded), &report))
	if r := report.Rules[0]; r.Revision != second || r.Parents[engine.Ready] != 2 || r.Held.Approve != second || r.Held.Removals["ConfigMap"] < 2 || r.LoadError == "" {
		t.Errorf("the JSON is %s", encoded)
	}
	if strings.Contains(text+encoded, hidden) {
		t.Errorf("a value of --set shows:\n%s%s", text, encoded)
	}
	if result := e.Kindred("status", "hled", "--state-namespace", k.StateNamespace); result.Code != 1 || !strings.Contains(result.Stderr, "the rules there are held") {
		t.Error(result)
	}

	k.Stop()
	if result := e.Kindred("release", "held", "--state-namespace", k.StateNamespace); result.Code != 0 || !strings.Contains(result.Stdout, "revisions deleted") {
		t.Error(result)
	}
	e.In(k.StateNamespace).WaitNames("Secret", "")
}

func TestStatusWithoutARevisionToPlan(t *testing.T) {
	t.Parallel()
	e, trace := suite.Env(t), filepath.Join(t.TempDir(), "trace")
	plugIn := fmt.Sprintf(`{id: program, exec: {command: [/bin/sh, -c, "echo > %s; echo {}"]}}`, trace)
	k := e.Start(harness.Operator{
		Text:  judged("plain") + "  conditions: [{type: Ready}]\n---\n" + ruleOver("Widget", "plugged", plugIn) + "  rollout: {maxDeletions: 0}\n",
		Flags: []string{"--allow-exec"},
	})
	for name, text := range map[string]string{"a": "", "b": "wait", "c": "fail"} {
		widget(e, name, text)
		e.Wait("Widget", name, harness.Has(`status: {conditions: [{type: Ready}]}`))
	}
	e.Eventually("the plug-in to run", func() error {
		_, err := os.Stat(trace)
		return err
	})
	k.Settle()
	k.Stop()
	harness.Must(t, os.Remove(trace))
	statusOf(e, k, nil, "rule plain\n  revision    unknown\n  parents     1 ready, 1 waiting, 1 failed\n", "no revision is stored", "3 unknown", "it runs a plug-in")
	if _, err := os.Stat(trace); err == nil {
		t.Error("status has run a stored rule's program")
	}
}
