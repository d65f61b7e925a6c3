package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// sampleFlags returns the flags that give render an example's files.
func sampleFlags(name string) (args []string) {
	for _, flag := range [][2]string{{"-f", "sample.yaml"}, {"--crd", "crd.yaml"}, {"--observed", "setup.yaml"}} {
		path := "../../examples/" + name + "/" + flag[1]
		if _, err := os.Stat(path); err == nil {
			args = append(args, flag[0], path)
		}
	}
	return args
}

func TestAStatusLeavesOutOnlyTheAbsentFieldsOfACall(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "rule.yaml")
	const text = `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: shop}, spec: {
  watch: {apiVersion: chain.example.com/v1, kind: Shop}, imports: [std], status: {summary: "${std.summary(self)}"}}}
---
{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {
  summary: {args: [o], value: {first: "${o.spec.sites[0]}", owner: "${o.spec.owner}"}}}}}`
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	callKindred(t, shop, "render", "--rules", path, "-f", "-", "--status").wants(0, "summary:\n    first: en\n", "*")
}

func TestRenderOfEachSample(t *testing.T) {
	t.Parallel()
	password := regexp.MustCompile(`password: \S{44}\n`)
	for _, name := range shippedNames(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := append([]string{"render", "--rules", "../../rules/" + name + ".yaml", "--status", "--patched", "--now=2030-01-01T00:00:00Z"}, sampleFlags(name)...)
			if name == "secret-sync" {
				args = append(args, "-n", name)
			}
			got := callKindred(t, "", args...).wants(0, "apiVersion: ", "*")
			for line := range strings.Lines(got.stderr) {
				got.stdout += "# " + line
			}
			matchGolden(t, "testdata/render/"+name+".yaml", password.ReplaceAllString(got.stdout, "password: (random)\n"))
		})
	}
}

func TestRenderPrintsAPatchedObjectOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: team-c}, imagePullSecrets: [{name: theirs}]}"
	const note = "would patch ServiceAccount team-c/default"
	args := append([]string{"render", "--rules", "../../rules/pull-secret.yaml", "--observed", "-"}, sampleFlags("pull-secret")...)
	if got := callKindred(t, account, args...).wants(0, "kind: Secret", note); strings.Contains(got.stdout, "ServiceAccount") {
		t.Errorf("what is no child is printed:\n%s", got.stdout)
	}
	const patched = "---\napiVersion: v1\nimagePullSecrets:\n- name: theirs\n- name: registry\nkind: ServiceAccount\nmetadata:\n  name: default\n  namespace: team-c\n"
	callKindred(t, account, append(args, "--patched")...).wants(0, patched, note)
}

func fooParent(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion": "crd.example.com/v1", "kind": "CRDResource", "metadata": {"name": %q}, "spec": %s}`, name, spec)
}

func fooChild(name, namespace, foo string) string {
	return "apiVersion: v1\ndata:\n  foo: " + foo + "\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: " + namespace + "\n"
}

func TestRenderOfParentsOnStandardInput(t *testing.T) {
	t.Parallel()
	const crd = "--crd ../../examples/crd-resource/crd.yaml"
	a, b := fooParent("a", `{"foo": "one"}`), fooParent("b", `{"foo": "two"}`)
	first := fooChild("a", "default", "one")
	both := first + "---\n" + fooChild("b", "default", "two")
	for name, c := range map[string]struct {
		stdin, flags   string
		code           int
		stdout, stderr string
	}{
		"a stream":             {a + "\n---\n" + b, "", 0, both, ""},
		"a List":               {"apiVersion: v1\nkind: List\nitems:\n- " + a + "\n- " + b, "", 0, both, ""},
		"a typed list":         {`{"apiVersion": "crd.example.com/v1", "kind": "CRDResourceList", "items": [{"metadata": {"name": "a"}, "spec": {"foo": "one"}}]}`, "", 0, first, ""},
		"another namespace":    {a, "-n team", 0, fooChild("a", "team", "one"), ""},
		"another kind too":     {a + "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p}}", "", 0, first, "<stdin>:3:1: skipped, as no rule watches Pod"},
		"no parent":            {"{apiVersion: v1, kind: Pod, metadata: {name: p}}", "", 1, "", "-f holds no parent"},
		"one of two fails":     {fooParent("c", "{}") + "\n---\n" + a, "", 1, first, "CRDResource default/c (rule crd-resource): failed: "},
		"a parent twice":       {a + "\n---\n" + a, "", 1, first, "is already made for"},
		"invalid for its CRD":  {fooParent("a", `{"foo": 1}`), crd, 1, "", "spec.foo"},
		"an unknown field":     {fooParent("a", `{"foo": "one", "fop": 1}`), crd, 1, "", "spec.fop"},
		"a request":            {a, "--set crd-resource.notifyURL=https://listener.invalid", 0, first, "not sent: POST to listener"},
		"an unknown parameter": {a, "--set crd-resource.notifyUrl=x", 2, "", "did you mean `notifyURL`"},
		"broken YAML":          {"a: [", "", 1, "", "<stdin>:"},
		"a wrong time":         {a, "--now noon", 2, "", "--now is a time"},
		"a wrong namespace":    {a, "-n Team_A", 2, "", "not a namespace's name"},
		"stdin twice":          {a, "--observed -", 2, "", "only once"},
		"a missing file":       {a, "--observed absent.yaml", 1, "", "cannot read absent.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := callKindred(t, c.stdin, strings.Fields("render --rules ../../rules/crd-resource.yaml -f - "+c.flags)...)
			if got.wants(c.code, c.stdout, c.stderr); got.stdout != c.stdout {
				t.Errorf("there is more:\n%s", got.stdout)
			}
		})
	}
}

func TestRenderDefaultsParentsByTheirCRD(t *testing.T) {
	t.Parallel()
	const cat = "{apiVersion: example.cats.io/v1alpha1, kind: Cat, metadata: {name: tom}, spec: {}}"
	args := []string{"render", "--rules", "../../rules/cat.yaml", "-f", "-"}
	callKindred(t, cat, args...).wants(1, "", "totalLives")
	callKindred(t, cat, append(args, "--crd", "../../examples/cat")...).wants(0, "- hello, world!\n", "")
}

func TestRenderWaitsForWhatIsNotObserved(t *testing.T) {
	t.Parallel()
	args := []string{"render", "--rules", "../../rules/backup-policy.yaml", "-f", "../../examples/backup-policy/sample.yaml"}
	callKindred(t, "", args...).wants(0, "", "step cronJob: waiting for")
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pg-data-pvc, namespace: database-prod}}"
	callKindred(t, claim, append(args, "--observed", "-")...).wants(0, "kind: CronJob\n", "")
}

func TestRenderStatusFollowsObservedChildren(t *testing.T) {
	t.Parallel()
	args := append([]string{"render", "--rules", "../../rules/yamtam-agent.yaml", "--status", "--observed", "-"}, sampleFlags("yamtam-agent")...)
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: my-agent%s}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: %d}}"
	callKindred(t, fmt.Sprintf(deployment, "", 2), args...).wants(0, "phase: Running\n", "")
	callKindred(t, fmt.Sprintf(deployment, "", 1), args...).wants(0, "1 of 2 replicas are available", "")
	// With a UID and no marks, it is somebody else's.
	callKindred(t, fmt.Sprintf(deployment, ", uid: other", 2), args...).wants(1, "phase: Failed\n", "Deployment default/my-agent")
}

func BenchmarkRenderShippedRules(b *testing.B) {
	args := []string{"render", "--rules", "../../rules", "--status"}
	for _, name := range shippedNames(b) {
		args = append(args, sampleFlags(name)...)
	}
	for b.Loop() {
		callKindred(b, "", args...).wants(0, "kind: CronJob", "*")
	}
}

// BenchmarkRenderParents shows that the time for each parent does not grow with their number.
func BenchmarkRenderParents(b *testing.B) {
	sample := contentOf(b, "../../examples/application/sample.yaml")
	for _, n := range []int{1_000, 10_000, 30_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var parents strings.Builder
			for i := range n {
				parents.WriteString("---\n" + strings.Replace(sample, "my-web-app", fmt.Sprint("app-", i), 1))
			}
			for b.Loop() {
				got := callKindred(b, parents.String(), "render", "--rules", "../../rules/application.yaml", "--crd", "../../examples/application/crd.yaml", "-f", "-")
				if services := strings.Count(got.stdout, "kind: Service\n"); got.code != 0 || services != n {
					b.Fatalf("exit %d, %d Services: %.500s", got.code, services, got.stderr)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/parent")
		})
	}
}
