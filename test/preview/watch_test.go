package preview

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

type event struct{ Type, Kind, Namespace, Name, ResourceVersion string }

func eventsOf(t *testing.T, k *harness.Kindred) (events []event) {
	t.Helper()
	for line := range strings.Lines(k.Output()) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil && strings.HasSuffix(line, "\n") {
			t.Fatalf("%q is not JSON: %v", line, err)
		} else if err == nil {
			events = append(events, e)
		}
	}
	return events
}

func TestWatchFollowsParentsChildrenAndLookups(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - id: shared
		      get: {apiVersion: v1, kind: ConfigMap, name: shared}
		    - id: settings
		      apply: {apiVersion: v1, kind: ConfigMap, data: {foo: "${self.spec.foo}", shared: "${shared.data.value}"}}
		  conditions: [{type: Ready}]`))
	b.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {value: a}}")
	b.Apply(parent("one", "hello"))
	b.runOnce()
	k := b.Launch(b.command("run", "--dry-run"))
	k.WaitOutput("nothing to do")
	// More repairs than a controller makes before it calls it a fight.
	for i := range 7 {
		b.Patch("ConfigMap", "one", fmt.Sprintf("data: {foo: drift%d}", i))
		k.WaitOutput(fmt.Sprintf(`~ data.foo: "drift%d" -> "hello"`, i))
	}
	b.Patch("ConfigMap", "one", "metadata: {annotations: {beside: the-point}}")
	b.Patch("ConfigMap", "shared", "data: {value: b}")
	k.WaitOutput(`~ data.shared: "a" -> "b"`)
	b.Patch("CRDResource", "one", "metadata: {labels: {does: not-matter}}")
	k.WaitOutput("MODIFIED")
	b.Delete("ConfigMap", "one")
	k.WaitOutput("create ConfigMap")
	b.Delete("CRDResource", "one")
	k.WaitOutput("DELETED")
	k.Stop()

	var got []string
	for line := range strings.Lines(k.Output()) {
		if word, rest, _ := strings.Cut(line, " "); word != "" {
			b.has(rest, "CRDResource NS/one (rule trial)")
			got = append(got, word)
		}
	}
	want := slices.Concat([]string{"ADDED"}, slices.Repeat([]string{"REPLANNED"}, 8), []string{"MODIFIED", "REPLANNED", "DELETED"})
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("events (-want +got):\n%s\n%s", d, k.Output())
	}
	b.lacks(k.Output(), "slowing down")
	wroteNothing(t, k.Requests())
}

func TestWatchSurvivesDroppedConnections(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/crd-resource.yaml")
	proxy := &fault.Proxy{}
	command := b.command("watch", "-o", "json")
	command.Proxy = proxy.Wrap
	want := map[string][]string{}
	expect := func(eventType, name, version string) { want[name] = append(want[name], eventType+" "+version) }
	apply := func(eventType, name, foo string) string {
		version := b.Apply(parent(name, foo)).ResourceVersion()
		expect(eventType, name, version)
		return version
	}
	apply("ADDED", "steady", "0")
	reborn := apply("ADDED", "reborn", "0")
	k := b.Launch(command)
	caughtUp := func() {
		t.Helper()
		b.Eventually("each event, once", func() error {
			got := map[string][]string{}
			for _, e := range eventsOf(t, k) {
				got[e.Name] = append(got[e.Name], e.Type+" "+e.ResourceVersion)
			}
			if d := cmp.Diff(want, got); d != "" {
				return fmt.Errorf("(-want +got):\n%s\n%s", d, k.Output())
			}
			return nil
		})
	}
	caughtUp()
	apply("ADDED", "busy", "0")
	caughtUp()

	// The watch resumes where it was, so even a parent that came and went is told of.
	proxy.Freeze()
	apply("MODIFIED", "busy", "1")
	apply("MODIFIED", "busy", "2")
	expect("DELETED", "brief", apply("ADDED", "brief", "0"))
	b.Delete("CRDResource", "brief")
	if proxy.Cut() == 0 {
		t.Fatal("no watch was cut")
	}
	proxy.Thaw()
	caughtUp()

	// After 410 Gone it lists anew, and tells only of the difference.
	proxy.Freeze()
	apply("MODIFIED", "busy", "3")
	b.Delete("CRDResource", "reborn")
	expect("DELETED", "reborn", reborn)
	apply("ADDED", "reborn", "1")
	proxy.Inject(fault.Expired, fault.Expired, fault.Expired)
	proxy.Cut()
	proxy.Thaw()
	caughtUp()
	apply("ADDED", "last", "0")
	caughtUp()
	if proxy.Count(fault.Expired) == 0 {
		t.Error("no watch has expired")
	}
	wroteNothing(t, k.Requests())
}

func TestWatchPassesOverStrangers(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/service-per-pod.yaml")
	b = b.as(b.User(readOnly))
	b.ApplyFile("examples/service-per-pod/sample.yaml")
	b.runOnce()
	stranger := b.Get("StatefulSet", "web")
	stranger["metadata"] = map[string]any{"name": "stranger"}
	b.ApplyObjects(stranger)
	k := b.Launch(b.command("watch"))
	k.WaitOutput("nothing to do")
	b.Patch("StatefulSet", "web", "metadata: {annotations: null}")
	k.WaitOutput("delete Service", "web-2", "compared locally")
	b.has(k.Output(), "MODIFIED StatefulSet NS/web")
	b.lacks(k.Output(), "/stranger")
	b.has(b.preview(0, "tree", "sts/stranger").Stdout, "unmatched  the rule's `watch` does not match it")
}

func TestWatchWaitsForItsCRDAndRunsAPluginOnce(t *testing.T) {
	t.Parallel()
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.late.test}, spec: {
		group: late.test, scope: Namespaced, names: {kind: Late, plural: lates},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	runs := filepath.Join(t.TempDir(), "runs")
	b := newFixture(t, strings.Replace(ruleFor(`
		  steps:
		    - id: plugin
		      exec: {command: [tee, -a, "`+runs+`"], input: {name: "${self.metadata.name}"}}
		  status: {name: "${plugin[0].name}"}`), "crd.example.com/v1, resource: crdresources", "late.test/v1, kind: Late", 1), "--allow-exec")
	k := b.Launch(b.command("watch", "--crd", b.File("crd.yaml", crd)))
	k.WaitLog("run would create a CRD", "lates.late.test")
	k.WaitLog("waiting for its CRD")
	b.Apply(crd)
	b.Apply("{apiVersion: late.test/v1, kind: Late, metadata: {name: one}}")
	k.WaitOutput(`+ status.name: "one"`)
	b.Patch("Late", "one", "spec: {any: thing}")
	k.WaitOutput("MODIFIED Late")
	b.lacks(k.Output(), "locally", "REPLANNED")
	if input, err := os.ReadFile(runs); err != nil || strings.Count(string(input), "one") != 1 {
		t.Errorf("the plug-in was given %q: %v", input, err)
	}
	wroteNothing(t, k.Requests())
}
