package language

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func isLeaving(want bool) harness.Check {
	return func(o object.Object) error {
		if at := o.Get("metadata", "deletionTimestamp"); (at != nil) != want {
			return fmt.Errorf("its deletionTimestamp is %v", at)
		}
		return nil
	}
}

// slowToLeave makes objects stay after their deletion, until leaveInOrder lets them go.
func slowToLeave(e *harness.Env, kind string, names ...string) {
	e.T.Helper()
	for _, name := range names {
		e.Patch(kind, name, "metadata: {finalizers: [cases.test/slow]}")
	}
}

// leaveInOrder checks that each object is deleted only when the one before it has gone. It calls meanwhile while each is leaving.
func leaveInOrder(e *harness.Env, kind string, names []string, meanwhile func(i int)) {
	e.T.Helper()
	for i, name := range names {
		e.Wait(kind, name, isLeaving(true))
		meanwhile(i)
		for _, later := range names[i+1:] {
			e.Expect(kind, later, isLeaving(false))
		}
		e.Patch(kind, name, "metadata: {finalizers: null}")
	}
}

func orderedPodsOfTheManual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	text := string(regexp.MustCompile("(?s)### Paced loops.*?```yaml\n(.*?)```").FindSubmatch(page)[1])
	if lines := strings.Count(text, "\n"); lines >= 30 {
		t.Errorf("the rule takes %d lines", lines)
	}
	return text
}

func TestAnOrderedSetOfPodsIsMadeRolledAndTornDownInOrder(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.SetPodState(kubelet.Hold)
	k := e.Start(harness.Operator{Text: orderedPodsOfTheManual(t)})
	awaits := func(texts ...string) { e.Wait("Site", "web", harness.Condition("Ready", "False", texts...)) }
	allow := func(name string) {
		e.SetPodStateFunc(func(pod object.Object) kubelet.PodState {
			if pod.Name() == name {
				return kubelet.Ready
			}
			return kubelet.Hold
		})
	}
	expectImages := func(want ...string) {
		t.Helper()
		var got []string
		for _, pod := range e.List("Pod", "") {
			got = append(got, pod.Maps("spec", "containers")[0].Text("image"))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the Pods have the images %q, want %q", got, want)
		}
	}

	e.Apply(`{apiVersion: web.example.com/v1, kind: Site, metadata: {name: web}, spec: {replicas: 3, image: "web:1"}}`)
	for i := range 3 {
		name := fmt.Sprint("web-", i)
		awaits("Pod " + name)
		expectImages(slices.Repeat([]string{"web:1"}, i+1)...)
		allow(name)
	}
	e.Wait("Site", "web", harness.Condition("Ready", "True"), harness.Has("status: {replicas: 3}"))

	// The first Pod goes on saying that it is ready, under the old image.
	allow("")
	e.Patch("Site", "web", `spec: {image: "web:bad"}`)
	awaits("Pod web-0: container web still runs web:1")
	e.Patch("Site", "web", `spec: {image: "web:2"}`)
	awaits("Pod web-0: container web still runs web:1")
	expectImages("web:2", "web:1", "web:1")
	k.Kill()
	allow("web-0")
	k.Start()
	awaits("Pod web-1: container web still runs web:1")
	expectImages("web:2", "web:2", "web:1")

	// A plan shows the change that waits its turn, and tree says what it waits for.
	if diff := e.Kindred("diff", "--rules", k.RulesFile, "-n", e.Namespace, "--state-namespace", k.StateNamespace); !strings.Contains(diff.Stdout, "web-2") {
		t.Errorf("diff gives: %s", diff)
	}
	if tree := e.Kindred("tree", "site", "web", "--rules", k.RulesFile, "-n", e.Namespace, "--state-namespace", k.StateNamespace); !strings.Contains(tree.Stdout, "waiting for its turn") {
		t.Errorf("tree gives: %s", tree)
	}
	e.SetPodState(kubelet.Ready)
	e.Wait("Site", "web", harness.Condition("Ready", "True"))
	expectImages("web:2", "web:2", "web:2")

	// A Pod cannot take new arguments in place.
	old := e.List("Pod", "")
	allow("")
	k.Stop()
	withArgs := strings.Replace(orderedPodsOfTheManual(t), "- name: web\n", "- name: web\n              args: [new]\n", 1)
	k.SetRules(withArgs)
	k.Start()
	awaits("Pod web-0: it is not ready")
	e.Expect("Pod", "web-0", harness.Replaces(old[0]))
	e.Expect("Pod", "web-1", harness.Unchanged(old[1]))
	e.SetPodState(kubelet.Ready)
	e.Wait("Pod", "web-2", harness.Replaces(old[2]))

	e.Patch("Site", "web", "spec: {replicas: 5}")
	e.Wait("Site", "web", harness.Condition("Ready", "True"))
	slowToLeave(e, "Pod", e.Names("Pod", "")...)
	e.Patch("Site", "web", "spec: {replicas: 3}")
	leaveInOrder(e, "Pod", []string{"web-4", "web-3"}, func(i int) {
		if i == 0 {
			e.WaitEvent(e.Get("Site", "web"), "RemovalWaiting", "web-4 to go")
		}
	})
	e.WaitGone("Pod", "web-3")

	e.Delete("Site", "web")
	leaveInOrder(e, "Pod", []string{"web-2", "web-1", "web-0"}, func(i int) {
		e.Wait("Site", "web", harness.Condition("Ready", "False", "Deleting", fmt.Sprintf("web-%d to go", 2-i)), harness.Has(fmt.Sprintf("status: {replicas: %d}", 3-i)))
	})
	e.WaitGone("Site", "web")
	expectImages()
}

const orderedHead = `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: ordered}
spec:
  watch: {apiVersion: cases.test/v1, kind: Thing, selector: "!ignored"}
  params: {url: ""}
  endpoints: {cloud: {url: "${params.url}"}}
  conditions: [{type: Ready}]
`

const networkAndDatabase = orderedHead + `  status:
    left: ${[steps.account.found, steps.database.found].filter(found, found).size()}
  steps:
    - id: account
      when: ${!has(self.spec.skip)}
      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-account"}}
    - id: network
      needs: [account]
      http:
        endpoint: cloud
        method: PUT
        path: /${self.metadata.name}
        undo: {method: DELETE, path: "/${self.metadata.name}"}
    - id: database
      needs: [network]
      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-database"}}
`

func TestANetworkOutlastsItsDatabase(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	cloud := fault.NewRoutes(t, nil)
	k := e.Start(harness.Operator{Text: networkAndDatabase, Flags: []string{"--set=ordered.url=" + cloud.URL}})
	for _, name := range []string{"deleted", "skipped", "unmatched", "dropped"} {
		e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: " + name + "}, spec: {size: 1}}")
		e.Wait("Thing", name, harness.Condition("Ready", "True"), harness.Has("metadata: {finalizers: [kindred.yamtam.io/ordered]}"))
		slowToLeave(e, "ConfigMap", name+"-account", name+"-database")
	}
	leaves := func(name string, meanwhile func(i int)) {
		t.Helper()
		leaveInOrder(e, "ConfigMap", []string{name + "-database", name + "-account"}, func(i int) {
			meanwhile(i)
			if _, exists := cloud.Stored()["/"+name]; exists != (i == 0) {
				t.Errorf("%s: at removal %d, the network exists: %t", name, i+1, exists)
			}
		})
	}
	settle := func(i int) {
		if i == 0 {
			k.Settle()
		}
	}

	e.Delete("Thing", "deleted")
	e.Patch("Thing", "skipped", "spec: {skip: true}")
	e.Patch("Thing", "unmatched", "metadata: {labels: {ignored: x}}")
	leaves("skipped", settle)
	leaves("unmatched", func(int) {})
	leaves("deleted", func(i int) {
		e.Wait("Thing", "deleted", harness.Condition("Ready", "False", "Deleting"), harness.Has(fmt.Sprintf("status: {left: %d}", 2-i)))
	})
	e.WaitGone("Thing", "deleted")
	e.Wait("Thing", "unmatched", harness.Has("metadata: {finalizers: null}"))

	// All the steps leave the rule while kindred is down, so only what is stored tells the order.
	k.Stop()
	k.SetRules(orderedHead)
	k.Start()
	leaves("dropped", settle)
	e.Wait("Thing", "dropped", harness.Has("metadata: {finalizers: null}"))
}

func TestANamespacedRulesUndoWaitsForTheGarbageCollector(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	cloud := fault.NewRoutes(t, nil)
	e.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: team}}`)
	e.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: team}]}`)
	text := strings.NewReplacer(
		"kind: Rule", "kind: NamespacedRule",
		"{name: ordered}\nspec:", "{name: ordered, namespace: "+e.Namespace+"}\nspec:\n  serviceAccountName: team",
		`{url: ""}`, `{url: "`+cloud.URL+`"}`,
	).Replace(networkAndDatabase)
	k := e.Start(harness.Operator{Text: text, Flags: []string{"--allow-endpoint=127.0.0.1"}})
	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {size: 1}}")
	e.Wait("Thing", "a", harness.Condition("Ready", "True"), harness.Has("metadata: {finalizers: null}"))
	slowToLeave(e, "ConfigMap", "a-database")
	e.Delete("Thing", "a")
	leaveInOrder(e, "ConfigMap", []string{"a-database"}, func(int) {
		k.Settle()
		if len(cloud.Stored()) == 0 {
			t.Error("the network has gone before its database")
		}
	})
	e.In(k.StateNamespace).WaitNames("Secret", object.Domain+"/record-of")
	if left := cloud.Stored(); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}

func TestRemovalsThatWaitTheirTurnCountAgainstMaxDeletions(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	text := func(names string) string {
		return orderedHead + `  rollout: {maxDeletions: 2}
  steps:
    - {id: members, forEach: ` + names + `, maxUnavailable: 1, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}"}}}`
	}
	k := e.Start(harness.Operator{Text: text("[a, b, c, d]")})
	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {size: 1}}")
	e.Wait("Thing", "a", harness.Condition("Ready", "True"))
	slowToLeave(e, "ConfigMap", "b", "c", "d")
	k.Stop()
	k.SetRules(text("[a]"))
	k.Start()
	k.WaitLog("the change is held", "3 ConfigMap")
	e.Expect("ConfigMap", "d", isLeaving(false))
}

func TestAChildWithNoOrderDoesNotHoldUpTheLastThatHasOne(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: orderedHead + `  steps:
    - {id: claim, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: claim}}}
    - {id: loader, needs: [claim], apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: loader}}}
    - {id: server, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: server}}}
    - {id: kept, keep: true, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}`})
	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {size: 1}}")
	e.Wait("Thing", "a", harness.Condition("Ready", "True"))
	slowToLeave(e, "ConfigMap", "loader", "claim")
	e.Delete("Thing", "a")
	// A PersistentVolumeClaim stays like this for as long as a Pod uses it.
	leaveInOrder(e, "ConfigMap", []string{"loader", "claim"}, func(i int) {
		if i == 0 {
			k.Settle()
			e.Expect("ConfigMap", "server", isLeaving(false))
		} else {
			e.WaitGone("ConfigMap", "server")
		}
	})
	e.WaitGone("Thing", "a")
	e.Expect("ConfigMap", "kept", isLeaving(false))
}

func TestAPacedLoopThatGrowsAndChangesKeepsItsOrderAndFinishesInOneRun(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {names: [a, c], word: old}}")
	k := e.Start(harness.Operator{Flags: []string{"--once"}, Text: orderedHead + `  steps:
    - id: members
      forEach: ${self.spec.names}
      maxUnavailable: 1
      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${item}"}, data: {word: "${self.spec.word}"}}`})
	k.Wait()
	e.Patch("Thing", "a", "spec: {names: [a, b, c], word: new}")
	k.Start()
	log := k.Wait().Stderr
	e.Expect("Thing", "a", harness.Condition("Ready", "True"))
	if got := regexp.MustCompile(`members\[.\]`).FindAllString(log, -1); !slices.Equal(got, []string{"members[b]", "members[a]", "members[c]"}) {
		t.Errorf("the writes went to %q", got)
	}
}

func TestGivingAndTakingAnOrderReplacesNoChild(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.SetPodState(kubelet.Ready)
	const unordered = orderedHead + `  steps:
    - {id: password, createOnly: true, apply: {apiVersion: v1, kind: Secret, stringData: {word: "${randomString(8)}"}}}
    - id: pods
      #needs: [password]
      #maxUnavailable: 1
      forEach: [p, q]
      recreate: true
      apply: {apiVersion: v1, kind: Pod, metadata: {name: "${item}"}, spec: {containers: [{name: a, image: a}]}}`
	k := e.Start(harness.Operator{Text: unordered})
	e.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {size: 1}}")
	e.Wait("Thing", "a", harness.Condition("Ready", "True"))
	children := []object.Object{e.Get("Secret", "a"), e.Get("Pod", "p"), e.Get("Pod", "q")}
	runWith := func(text, position, finalizers string) {
		t.Helper()
		k.Stop()
		k.SetRules(text)
		k.Start()
		e.Wait("Pod", "q", harness.Has("metadata: {annotations: {"+object.AnnotationPosition+": "+position+"}}"))
		e.Wait("Thing", "a", harness.Has("metadata: {finalizers: "+finalizers+"}"))
		for _, old := range children {
			now := e.Get(old.Text("kind"), old.Name())
			if now.UID() != old.UID() || object.Digest([]any{now["spec"], now["data"]}) != object.Digest([]any{old["spec"], old["data"]}) {
				t.Errorf("%s has changed: %v", old.ID(), now)
			}
		}
	}
	runWith(strings.ReplaceAll(unordered, "#", ""), `"2"`, "[kindred.yamtam.io/ordered]")
	runWith(unordered, "null", "null")
}
