package ops

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
)

const quickReload = "--reload-delay=200ms"

func waitLogs(e *harness.Env, k *harness.Kindred, text string, count int) {
	e.T.Helper()
	e.Eventually(text, func() error {
		if got := strings.Count(k.Logs(), text); got < count {
			return fmt.Errorf("it is logged %d times, want %d", got, count)
		}
		return nil
	})
}

func TestReloadRunsOnlyChangedRules(t *testing.T) {
	t.Parallel()
	e, dir := suite.Env(t), t.TempDir()
	secret := `{id: token, apply: {apiVersion: v1, kind: Secret}}`
	lookup := `{id: accounts, list: {apiVersion: v1, kind: ServiceAccount}}`
	harness.WriteFile(t, dir+"/a.yaml", ruleOver("Widget", "changing", configMap("first", "one"), secret, lookup)+"---\n"+echo())
	k := e.Start(harness.Operator{Rules: []string{dir}, Flags: []string{quickReload}, Metrics: true})
	widget(e, "w", "one")
	waitEcho(e, "w", "one")
	e.Wait("Secret", "w")
	k.Settle()
	const echoPasses = `kindred_pass_duration_seconds_count{rule="echo"}`
	passes, watches := k.Sample(echoPasses), k.Sample("kindred_watches")

	// The rule that stays moves up in the file.
	harness.WriteFile(t, dir+"/a.yaml", ruleOver("Widget", "changing", configMap("first", "two"))+"---\n"+echo())
	k.WaitLog("reloaded", "changed=changing")
	e.Wait("ConfigMap", "w-first", hasText("two"))
	e.WaitGone("Secret", "w")
	// The lookup's watch ends. That of the Secrets stays, as other namespaces may hold more.
	k.WaitSample("kindred_watches", watches-1)
	k.Settle()
	if now := k.Sample(echoPasses); now != passes {
		t.Errorf("the unchanged rule has had %v passes, and had %v before", now, passes)
	}

	harness.WriteFile(t, dir+"/b.yaml", ruleOver("Widget", "added", configMap("second", "one")))
	child := e.Wait("ConfigMap", "w-second")
	harness.Must(t, os.Remove(dir+"/b.yaml"))
	waitLogs(e, k, "changed=added", 2)
	k.WaitSample("kindred_watches", watches-1)
	if strings.Contains(k.Metrics(), `"added"`) {
		t.Error("a rule that has gone still has metrics")
	}
	k.Quiet()
	e.Expect("ConfigMap", "w-second", harness.Unchanged(child))
}

func TestBadFilesLeaveTheOldRulesRunning(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: echo(), Flags: []string{quickReload}, Metrics: true, Probes: true})
	k.WaitReady()
	for i, bad := range []string{"", "spec: [", echo()[:len(echo())-12], strings.Replace(echo(), "steps", "stpes", 1), "absent"} {
		k.SetRules(bad)
		if bad == "absent" {
			harness.Must(t, os.Remove(k.RulesFile))
		}
		waitLogs(e, k, "the old rules go on", i+1)
		widget(e, "w", fmt.Sprint(i))
		waitEcho(e, "w", fmt.Sprint(i))
		k.WaitReady()
	}
	k.WaitLog("rules.yaml:6:3", "stpes")
	k.WaitSample("kindred_last_reload_successful", 0)
	k.SetRules(echo())
	k.WaitLog("reloaded", `changed=""`)
	k.WaitSample("kindred_last_reload_successful", 1)
}

func TestFileCutShortPrunesNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	start := ruleOver("Widget", "two", configMap("first", "one"))
	rest := "    - " + configMap("second", "one") + "\n"
	k := e.Start(harness.Operator{Text: start + rest})
	widget(e, "w", "")
	child := e.Wait("ConfigMap", "w-second")

	// The writer stalls, for longer than a whole file would have to rest, where the file still parses.
	k.SetRules(start)
	for range 3 {
		e.Consistently("the child", func() error { return harness.Unchanged(child)(e.Get("ConfigMap", "w-second")) })
	}
	k.SetRules(start + rest + "    - " + configMap("third", "one") + "\n")
	e.Wait("ConfigMap", "w-third")
	e.Expect("ConfigMap", "w-second", harness.Unchanged(child))

	// The same content is believed in the end.
	k.SetRules(start)
	e.WaitGone("ConfigMap", "w-second")
}

func TestReloadOfAMountedConfigMapAndItsCRD(t *testing.T) {
	t.Parallel()
	e, rules, crds := suite.Env(t), t.TempDir(), t.TempDir()
	crd := strings.NewReplacer("Widget", "Gadget", "widget", "gadget", "ops.example", "reload.example").Replace(harness.ReadFile(t, "testdata/widget.yaml"))
	rule := func(text string) string {
		return strings.Replace(ruleOver("Gadget", "gadget", configMap("copy", text)), "ops.example", "reload.example", 1) + "  status: {text: one, colour: red}\n"
	}
	harness.MountConfigMap(t, rules, map[string]string{"rule.yaml": rule("one")})
	harness.MountConfigMap(t, crds, map[string]string{"crd.yaml": crd})
	k := e.Start(harness.Operator{Rules: []string{rules}, Flags: []string{quickReload, "--crd", crds + "/crd.yaml"}, Probes: true})
	k.WaitReady()
	e.Apply(`{apiVersion: reload.example.com/v1, kind: Gadget, metadata: {name: g}}`)
	e.Wait("Gadget", "g", harness.Has(`status: {text: one, colour: null}`))

	harness.MountConfigMap(t, rules, map[string]string{"rule.yaml": rule("two")})
	e.Wait("ConfigMap", "g-copy", hasText("two"))
	harness.MountConfigMap(t, crds, map[string]string{"crd.yaml": crd + "                colour: {type: string}\n"})
	e.Wait("Gadget", "g", harness.Has(`status: {colour: red}`))

	// A CRD that the server refuses holds back the rules that came with it.
	harness.MountConfigMap(t, crds, map[string]string{"crd.yaml": strings.Replace(crd, "Namespaced", "Cluster", 1)})
	harness.MountConfigMap(t, rules, map[string]string{"rule.yaml": rule("three")})
	k.WaitLog("the old rules go on", "scope")
	e.Expect("ConfigMap", "g-copy", hasText("two"))
}

// liveHeap returns the bytes in use after two collections, which empty the pools too.
func liveHeap(t testing.TB, profiles string) float64 {
	t.Helper()
	fetch(t, "http://"+profiles+"/debug/pprof/heap?gc=1&debug=1")
	_, text, _ := strings.Cut(fetch(t, "http://"+profiles+"/debug/pprof/heap?gc=1&debug=1"), "# HeapAlloc = ")
	var bytes float64
	_, err := fmt.Sscan(text, &bytes)
	harness.Must(t, err)
	return bytes
}

func TestManyReloadsLeakNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	version := func(i int) string {
		// Each version has a watch and a rule's name that no other has.
		lookup := fmt.Sprintf(`{id: found, list: {apiVersion: v1, kind: Secret, selector: "version=v%d"}}`, i)
		return ruleOver("Widget", "churn", lookup, configMap("copy", fmt.Sprintf("%d ${size(found)}", i))) +
			"---\n" + ruleOver("Widget", fmt.Sprintf("brief-%03d", i), `{id: nothing, value: 1}`)
	}
	var open atomic.Int32
	profiles := e.FreeAddress()
	k := e.Start(harness.Operator{
		Text: version(0), Flags: []string{"--reload-delay=8ms", "--pprof-bind-address", profiles}, Metrics: true,
		Proxy: func(server http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Has("watch") {
					open.Add(1)
					defer open.Add(-1)
				}
				server.ServeHTTP(w, r)
			})
		},
	})
	widget(e, "w", "")
	type usage struct{ goroutines, watches, heap, series float64 }
	measure := func() usage {
		heap := liveHeap(t, profiles)
		return usage{k.Sample("go_goroutines"), float64(open.Load()), heap, float64(strings.Count(k.Metrics(), "\n"))}
	}
	reloads := func(from, to int) {
		for i := from; i <= to; i++ {
			k.SetRules(version(i))
			e.Wait("ConfigMap", "w-copy", hasText(fmt.Sprintf("%d 0", i)))
		}
		k.Settle()
	}
	reloads(0, 10)
	before := measure()
	reloads(11, 210)
	e.Eventually("what the reloads took to be given back", func() error {
		after := measure()
		if after.goroutines > before.goroutines+2 || after.watches != before.watches || after.heap > before.heap+256<<10 || after.series > before.series+20 {
			return fmt.Errorf("from %+v to %+v", before, after)
		}
		t.Logf("from %+v to %+v", before, after)
		return nil
	})
}
