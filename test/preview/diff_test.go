package preview

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

func TestDiffShowsReplacementDriftAndAdoption(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - id: job
		      recreate: true
		      apply:
		        apiVersion: batch/v1
		        kind: Job
		        spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "${self.spec.foo}"}]}}}
		    - id: settings
		      adopt: true
		      apply: {apiVersion: v1, kind: ConfigMap, data: {a: b}}`))
	b.Apply(parent("one", "old"))
	b.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {a: b, theirs: kept}}")
	adoption := b.preview(1, "diff").Stdout
	b.has(adoption, "change ConfigMap NS/one", "+  ownerReferences:")
	b.lacks(adoption, "managedFields", "resourceVersion", "creationTimestamp", "kindred.yamtam.io/hash", "-  theirs")
	b.runOnce()

	b.Patch("CRDResource", "one", "spec: {foo: new}")
	b.Patch("ConfigMap", "one", "data: {a: drifted}")
	diff := b.predicts()
	b.has(diff, "replace Job NS/one", "-      - image: old\n+      - image: new\n", "-  a: drifted\n+  a: b\n", "1 to change, 1 to replace\n")
	b.lacks(diff, "locally", "dry-run-", "-  backoffLimit")
}

func TestPreviewsSendNoRequestButRunPlugins(t *testing.T) {
	t.Parallel()
	routes := fault.NewRoutes(t, nil)
	b := newFixture(t, ruleFor(`
		  endpoints: {out: {url: "`+routes.URL+`"}}
		  steps:
		    - id: plugin
		      exec: {command: [cat], input: {said: "${self.spec.foo}"}}
		    - id: route
		      http: {endpoint: out, method: PUT, path: /r, body: {said: "${plugin[0].said}"}, undo: {method: DELETE, path: /r}}
		    - id: ticket
		      http: {endpoint: out, method: PUT, path: /t, body: {}, result: {code: "${response.status}"}}
		    - id: later
		      apply: {apiVersion: v1, kind: ConfigMap, data: {code: "${string(ticket.code)}"}}`), "--allow-exec")
	b.Apply(parent("one", "hello"))
	diff := b.preview(1, "diff").Stdout
	b.has(diff, "send PUT /r to out\n    body:\n      said: hello\n", "send PUT /t to out (what follows from the response is unknown)", "2 requests")
	b.lacks(diff, "ConfigMap")
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "PUT /r to out  pending")
	watch := b.Launch(b.command("watch"))
	watch.WaitOutput("send PUT /t to out")
	watch.Stop()
	wroteNothing(t, watch.Requests())
	if n := routes.Requests(); n != 0 {
		t.Fatalf("%d requests were sent", n)
	}

	b.runOnce()
	b.noDiff()
	blind := b.as(b.User(`[{apiGroups: ["", crd.example.com], resources: [configmaps, crdresources], verbs: [get, list, watch]}]`))
	b.has(blind.preview(1, "diff").Stderr, "you may not read its records", "so requests and Events are shown even if they were already sent")

	b.Delete("CRDResource", "one")
	sent := routes.Requests()
	b.has(b.preview(1, "diff").Stdout, "send DELETE /r to out", "-  - kindred.yamtam.io/trial")
	if routes.Requests() != sent || len(routes.Stored()) != 2 {
		t.Errorf("the undo was sent: %v", routes.Stored())
	}
}

func TestSecretsNeverShow(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  endpoints: {out: {url: "`+fault.NewRoutes(t, nil).URL+`"}}
		  steps:
		    - id: source
		      get: {apiVersion: v1, kind: Secret, name: source}
		    - id: word
		      value: ${string(base64.decode(source.data.word))}
		    - id: copy
		      apply: {apiVersion: v1, kind: Secret, data: "${source.data}"}
		    - id: leak
		      apply: {apiVersion: v1, kind: ConfigMap, data: {loud: "${word.upperAscii()}", open: "${self.spec.foo}"}}
		    - id: relay
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: relay}, data: {echo: "${leak.data.loud}", plain: "${leak.data.open}"}}
		    - id: forward
		      http: {endpoint: out, method: PUT, path: /relay, body: {echo: "${relay.data.echo}"}}
		    - id: call
		      http: {endpoint: out, method: PUT, path: "/${word}", body: {word: "${word}"}}
		    - id: tell
		      event: {reason: Told, message: "it is ${word}"}
		  status: {bar: "${word}"}`))
	b.Apply(parent("one", "public"))
	b.Apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {word: firstsecret, same: steadfast, gone: departing}}")
	watch, asJSON := b.Launch(b.command("watch")), b.Launch(b.command("watch", "-o", "json"))
	output := b.preview(1, "diff").String()
	b.runOnce()
	b.Patch("Secret", "source", "{data: {gone: null}, stringData: {word: secondsecret, pin: '7q'}}")
	b.Patch("CRDResource", "one", "spec: {foo: visible}")

	diff := b.preview(1, "diff").Stdout
	b.has(strings.ReplaceAll(diff, `'`, `"`),
		"-  gone: \"***\"\n", "+  pin: \"***\"\n", "   same: \"***\"\n", "-  word: \"*** (before)\"\n", "+  word: \"*** (after)\"\n",
		"+  loud: \"*** (after)\"", "+  open: visible", "+  echo: \"*** (after)\"", "+  plain: visible", "+  bar: \"*** (after)\"", "withheld")
	watch.WaitOutput("data.open", "visible")
	asJSON.WaitOutput("visible")
	output += diff + b.preview(0, "tree", "crdresource/one").String() + b.as(b.User(readOnly)).preview(1, "diff").String() +
		watch.Output() + watch.Logs() + asJSON.Output() + asJSON.Logs()
	for _, value := range []string{"firstsecret", "secondsecret", "steadfast", "departing"} {
		b.lacks(output, value, strings.ToUpper(value), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	b.lacks(output, "N3E=")
}

func TestDiffOfFiles(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/application.yaml")
	const sample = "examples/application/sample.yaml"
	b.has(b.preview(1, "diff", "-f", sample).Stdout, "create Deployment NS/my-web-app\n", "+  revisionHistoryLimit: 10\n", "2 to create, 1 status change")

	public := "{apiVersion: example.com/v1, kind: Application, metadata: {name: my-web-app}, spec: {image: 'nginx:1.21.6', replicas: 2, port: 80, exposePublic: true}}"
	b.Apply(public)
	b.runOnce()
	b.preview(0, "diff", "-f", b.File("got.yaml", b.Kubectl("get", "applications", "-o", "yaml")))
	// A field that has left the file leaves the parent.
	for _, who := range []*fixture{b, b.as(b.User(readOnly))} {
		b.has(who.preview(1, "diff", "-f", sample).Stdout, "delete Ingress NS/my-web-app", "+  observedGeneration: 2\n", "1 to delete, 1 status change")
	}

	invalid := b.File("invalid.yaml", strings.Replace(public, "port: 80", "port: eighty", 1))
	b.has(b.preview(2, "diff", "-f", invalid).Stderr, "invalid.yaml:1", "spec.port")
	b.has(b.preview(2, "diff", "-f", "examples/cat/sample.yaml").Stderr, "-f holds no parent")
}

func TestDiffBeforeNamespaceAndCRD(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/backup-policy.yaml")
	b.flags = b.flags[:2]
	// The claim that the rule waits for comes from a file too.
	b.has(b.preview(1, "diff", "-f", "examples/backup-policy/sample.yaml", "-f", "examples/backup-policy/setup.yaml").Stdout,
		"create CronJob database-prod/postgres-nightly-backup (compared locally: Namespace database-prod does not exist yet)")

	moved := func(path string) string {
		text, err := os.ReadFile(b.Path(path))
		if err != nil {
			t.Fatal(err)
		}
		return b.File("moved.yaml", strings.NewReplacer("yamtam.io/v1alpha1", "unborn.test/v1alpha1", "group: yamtam.io", "group: unborn.test",
			"yamtamagents.yamtam.io", "yamtamagents.unborn.test", "  replicas: 2\n", "").Replace(string(text)))
	}
	crd, sample := moved("examples/yamtam-agent/crd.yaml"), moved("examples/yamtam-agent/sample.yaml")
	b.use(moved("rules/yamtam-agent.yaml"))
	for _, who := range []*fixture{b, b.as(b.User(readOnly))} {
		b.has(who.preview(1, "diff", "--crd", crd, "-f", sample).Stdout,
			"create CustomResourceDefinition yamtamagents.unborn.test", "create Deployment NS/my-agent", "+  replicas: 1\n", "its CRD does not exist yet")
	}
	b.has(b.preview(0, "diff").Stderr, "has no parents, as the cluster does not serve")
	b.has(b.preview(1, "tree", "yamtamagent/my-agent").Stderr, "install its CRD")

	// Now it is the child's CRD that is missing.
	b.use(ruleFor(`
		  steps:
		    - id: agent
		      apply: {apiVersion: unborn.test/v1alpha1, kind: YamtamAgent, spec: {tier: "${self.spec.foo}", skills: []}}`), "--crd", crd)
	b.Apply(parent("one", "fast"))
	b.has(b.preview(1, "diff").Stdout, "create YamtamAgent NS/one (compared locally: its CRD does not exist yet)", "+  replicas: 1\n")
	b.Apply(parent("one", "slow"))
	b.has(b.preview(2, "diff").Stderr, "spec.tier")
}

func TestDiffErrors(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - id: settings
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {foo: "${self.spec.foo}"}}}`))
	b.Apply(parent("good", "fine"))
	b.Apply(parent("bad", "not a label"))
	b.Apply(parent("taken", "fine"))
	b.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}")
	result := b.preview(2, "diff")
	b.has(result.Stdout, "create ConfigMap NS/good", "1 of 3 parents: 1 to create\n")
	b.has(result.Stderr, "error: CRDResource NS/bad (rule trial): settings:", "metadata.labels", "ConfigMap NS/taken already exists")
	b.has(b.as(b.User(readOnly)).preview(2, "diff").Stderr, "ConfigMap NS/taken already exists")
	b.has(b.as(b.User(`[{apiGroups: [""], resources: [pods], verbs: [get]}]`)).preview(2, "diff").Stderr, "cannot list crdresources")

	for _, args := range [][]string{
		{"diff"}, {"diff", "--rules", "missing.yaml"}, {"diff", "--rules", b.File("broken.yaml", "kind: [")},
		{"diff", "--rules", "rules/cat.yaml", "--kubeconfig", "missing"}, {"watch", "--rules", "rules/cat.yaml", "-o", "yaml"},
		{"tree", "--rules", "rules/cat.yaml"}, {"tree", "--rules", "rules/cat.yaml", "cat/a/b"},
	} {
		if result := b.Exec(harness.Command{Args: args}); result.Code != 2 || result.Stdout != "" || result.Stderr == "" {
			t.Errorf("%s: want exit code 2 and a message, got %s", args, result)
		}
	}
}

func TestDiffFollowsStatusAsMemory(t *testing.T) {
	t.Parallel()
	counter := func(limit int) string {
		return ruleFor(fmt.Sprintf(`
		  steps:
		    - id: count
		      value: ${int(self.?status.?bar.orValue('0'))}
		    - id: step
		      apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "step-${count}"}}
		    - id: latest
		      apply: {apiVersion: v1, kind: ConfigMap, data: {count: "${string(count)}"}}
		  status:
		    bar: ${string(math.least(count + 1, %d))}`, limit))
	}
	b := newFixture(t, counter(3))
	b.Apply(parent("one", "x"))
	diff := b.preview(1, "diff").Stdout
	b.has(diff, "create ConfigMap NS/step-3", `+  count: "3"`, `+  bar: "3"`, "2 to create, 1 status change")
	b.runOnce()
	b.Expect("ConfigMap", "one", harness.Has(`data: {count: "3"}`))
	b.noDiff()

	b.use(ruleFor(`
		  status:
		    bar: ${self.status.bar + 'x'}`))
	b.has(b.as(b.User(readOnly)).preview(1, "diff").Stderr, "keeps making changes in every pass")
}

func TestDiffTellsAPolicyFromMissingRights(t *testing.T) {
	t.Parallel()
	b := newFixture(t, ruleFor(`
		  steps:
		    - id: pod
		      apply: {apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: i}]}}
		  conditions: [{type: Ready}]`))
	b.Patch("Namespace", b.Namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	b.Apply(parent("one", "x"))
	result := b.preview(2, "diff")
	b.has(result.Stderr, "violates PodSecurity")
	b.has(result.Stdout, "reason: Failed")
	b.lacks(result.Stdout, "\ncreate Pod ")
}
