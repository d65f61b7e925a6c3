package cases

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// lateCRD defines the kind Late in a group.
func lateCRD(group string) string {
	return `
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: lates.` + group + `}
		spec:
		  group: ` + group + `
		  scope: Namespaced
		  names: {kind: Late, plural: lates}
		  versions:
		    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`
}

func TestARuleWaitsCalmlyForItsCRDWhileOthersWork(t *testing.T) {
	c := prepare(t)
	group := c.Namespace + ".test"
	c.k = c.Start(harness.Operator{Text: rule("steps: [{id: account, apply: {apiVersion: v1, kind: ServiceAccount}}]") + namedRule("late", `
		watch: {apiVersion: `+group+`/v1, resource: lates}
		steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]`)})
	for round := 1; round <= 2; round++ {
		c.put("a", fmt.Sprintf("{round: %d}", round), ready())
		c.Eventually("a log line", func() error {
			if n := c.linesWith("waiting for its CRD"); n != round {
				return fmt.Errorf("there are %d", n)
			}
			return nil
		})
		c.k.Settle()
		name := fmt.Sprint("late", round)
		c.Apply(lateCRD(group))
		c.Apply("{apiVersion: " + group + "/v1, kind: Late, metadata: {name: " + name + "}}")
		c.Wait("ConfigMap", name)
		if n := c.linesWith("WARN") + c.linesWith("ERROR"); n != round {
			t.Errorf("%d complaints in round %d", n, round)
		}
		c.Delete("CustomResourceDefinition", "lates."+group)
		c.WaitGone("CustomResourceDefinition", "lates."+group)
	}
}

func TestAKindThatIsNotInstalledHoldsUpOnlyAStepThatRuns(t *testing.T) {
	c := prepare(t)
	group := c.Namespace + ".test"
	c.run(`
		steps:
		  - {id: late, when: "${has(self.spec.late)}", apply: {apiVersion: ` + group + `/v1, kind: Late}}
		  - {id: lates, when: "${has(self.spec.late)}", list: {apiVersion: ` + group + `/v1, kind: Late}}
		  - {id: config, when: "${has(self.spec.map)}", apply: {apiVersion: v1, kind: ConfigMap}}
		status: {count: "${size(lates)}"}`)
	c.put("a", "{map: true}", ready())
	c.put("a", "{late: true}", waiting("Late", "CRD"))
	c.WaitGone("ConfigMap", "a")
	c.Apply(lateCRD(group))
	c.Wait("Thing", "a", ready(), has("status: {count: 1}"))
	c.Delete("CustomResourceDefinition", "lates."+group)
}

func TestAMissingPermissionIsNamedAndRecoveredFrom(t *testing.T) {
	c := prepare(t)
	const base = `
		- {apiGroups: [cases.test], resources: [things, things/status, things/finalizers], verbs: ["*"]}
		- {apiGroups: [""], resources: [events, configmaps], verbs: ["*"]}
		- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch]}`
	user := c.User(base)
	c.k = c.Start(harness.Operator{User: user, Text: rule("steps: [{id: account, apply: {apiVersion: v1, kind: ServiceAccount}}]") +
		namedRule("blind", "watch: {apiVersion: cases.test/v1, kind: Strict}\nsteps: [{id: one, value: 1}]") +
		namedRule("fine", "steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]\nconditions: [{type: Fine}]")})
	c.k.WaitLog("rule=blind", "cannot list", "stricts")
	c.Apply("{apiVersion: cases.test/v1, kind: Strict, metadata: {name: a}}")
	c.put("a", "{}", harness.Condition("Fine", "True"), harness.Condition("Ready", "False", "cannot patch", "serviceaccounts"))
	c.Grant(user, rights("configmaps, serviceaccounts"))
	c.Wait("Thing", "a", harness.Condition("Fine", "True"), ready())
	c.Wait("Strict", "a", ready())
	c.k.Quiet()
}

func TestNoSecretValueShowsAnywhere(t *testing.T) {
	const value = "hunter2-swordfish"
	c := prepare(t)
	c.admit("secrets", "apiVersion: v1\nkind: Secret", func(o object.Object) object.Object {
		return object.Object{"allowed": o.Name() == "source", "status": map[string]any{"code": 400, "message": fmt.Sprint("refused: ", o["data"])}}
	})
	s := c.newService()
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {word: " + value + "}}")
	c.run(s.endpoint("")+`
		steps:
		  - {id: source, get: {apiVersion: v1, kind: Secret, name: source}}
		  - {id: word, value: "${string(base64.decode(source.data.word))}"}
		  - {id: copy, apply: {apiVersion: v1, kind: Secret, stringData: {word: "${word}", loud: "${word.upperAscii()}"}}}
		  - {id: number, value: "${int(word.upperAscii())}"}
		  - {id: key, value: "${{'a': 1}[word.upperAscii()]}"}
		  - {id: deep, value: "${self.spec[word.upperAscii()]}"}
		  - {id: label, apply: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {a: "${word.upperAscii()}!"}}}}
		  - {id: each, forEach: "${[word.upperAscii()]}", value: "${int(item)}"}
		  - {id: space, get: {apiVersion: v1, kind: ConfigMap, name: a, namespace: "${word.upperAscii()}"}}
		  - {id: send, http: {endpoint: api, path: "/${word.upperAscii()}"}}
		status: {said: "${steps.map(id, steps[id].message)}", broken: "${timestamp(word.upperAscii())}"}`, "--log-level=debug")
	s.on("GET /"+strings.ToUpper(value), code(http.StatusBadRequest))
	parent := c.put("a", "{}", failed("copy"))
	c.k.WaitLog("send", "400")
	c.WaitEvent(parent, "send", "400")
	shown := c.k.Logs() + fmt.Sprintln(c.Get("Thing", "a")) + strings.Join(c.Events(parent), "\n")
	for line := range strings.Lines(shown) {
		for _, form := range []string{value, strings.ToUpper(value)} {
			if strings.Contains(line, form) || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(form))) {
				t.Fatalf("a value shows in: %s", line)
			}
		}
	}
}

func TestACostlyExpressionFailsOnlyItsParent(t *testing.T) {
	c := begin(t, `steps: [{id: sum, value: "${cel.bind(l, lists.range(self.spec.size), l.all(a, l.all(b, l.all(c, true))))}"}]`, "--workers=1")
	c.put("greedy", "{size: 100000}", failed("cost limit"))
	c.put("modest", "{size: 3}", ready())
}

func TestNestingWorksAndSelfNestingStopsAtTen(t *testing.T) {
	c := prepare(t)
	c.k = c.Start(harness.Operator{Text: rule(`
		steps:
		  - {id: inner, when: "${!has(self.spec.endless)}", apply: {apiVersion: cases.test/v1, kind: Strict, spec: {}}}
		  - id: again
		    when: ${has(self.spec.endless)}
		    apply: {apiVersion: cases.test/v1, kind: Thing, metadata: {name: "${self.metadata.name}x"}, spec: {endless: true}}`) +
		namedRule("inner", "watch: {apiVersion: cases.test/v1, kind: Strict}\nsteps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]")})
	c.put("a", "{}", ready())
	c.Expect("ConfigMap", "a", ownedBy(c.Expect("Strict", "a", ready())))
	c.k.Quiet()

	c.put("b", "{endless: true}")
	c.Wait("Thing", "b"+strings.Repeat("x", 10), failed("10", "limit of nesting"))
	c.Delete("Thing", "b")
	c.Delete("Thing", "a")
	c.WaitNames("Thing", "")
	c.WaitGone("ConfigMap", "a")
}

func TestAPlugInRunsAgainOnlyWhenItsInputChanges(t *testing.T) {
	c := prepare(t)
	c.k = c.Start(harness.Operator{Flags: []string{"--allow-exec"}, Text: rule(`
		steps:
		  - {id: made, exec: {command: [tee, -a, inputs], input: {apiVersion: v1, kind: ConfigMap, data: {v: "${self.spec.v}"}}}}
		  - {id: all, forEach: "${made}", kinds: [{apiVersion: v1, kind: ConfigMap}], apply: "${item}"}`)})
	c.put("a", "{v: one}", ready())
	c.put("a", "{v: one, other: 1}", ready())
	c.put("a", "{v: two}", ready())
	c.Expect("ConfigMap", "a", has("data: {v: two}"))
	if inputs, err := os.ReadFile(filepath.Join(filepath.Dir(c.k.RulesFile), "inputs")); strings.Count(string(inputs), "ConfigMap") != 2 {
		t.Errorf("its inputs were %s (%v)", inputs, err)
	}
	c.k.QuietAfterRestart()
	c.put("a", "{other: 1}", failed("self.spec.v"))
	if deletes := c.k.Requests().Where(func(r plane.Request) bool { return r.Verb == "delete" }); len(deletes) > 0 {
		t.Errorf("kindred sent:%s", deletes)
	}
}

func TestCostlyPassesHoldUpNeitherOthersNorTheExit(t *testing.T) {
	c := begin(t, `
		steps:
		  - {id: begun, apply: {apiVersion: v1, kind: ConfigMap}}
		  - {id: spin, forEach: "${lists.range(self.spec.size)}", value: "${self.spec.text.matches('[a-z]+[a-c]+=')}"}`)
	for _, name := range []string{"a", "b"} {
		c.put(name, "{size: 10000, text: "+strings.Repeat("a", 200_000)+"}")
		c.Wait("ConfigMap", name)
	}
	c.put("modest", "{size: 1, text: a}", ready())
	c.k.Stop()
	if logs := c.k.Logs(); strings.Contains(logs, "cost limit") || strings.Contains(logs, "context canceled") {
		t.Errorf("the passes were not dropped quietly:\n%s", logs)
	}
	if status := c.Get("Thing", "a").Map("status"); len(status) > 0 {
		t.Errorf("the pass that was cut short wrote %v", status)
	}
}
