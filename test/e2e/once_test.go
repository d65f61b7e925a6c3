package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/lifecycle"
)

// once returns kindred run --once for the test's namespace, which also holds its state.
func once(e *harness.Env, args ...string) harness.Command {
	return harness.Command{Args: append([]string{
		"run", "--once", "-n", e.Namespace, "--health-probe-bind-address=0", "--metrics-bind-address=0",
	}, args...)}
}

func runOnce(e *harness.Env, args ...string) harness.Result {
	e.T.Helper()
	return e.Exec(once(e, args...))
}

func mustSucceed(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	if result.Code != 0 {
		t.Fatal(result)
	}
	return result
}

func TestOnceDoesAllThatCanBeDone(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	listener := lifecycle.NewService(t)
	args := []string{"--rules=rules/crd-resource.yaml", "--set=crd-resource.notifyURL=" + listener.URL}
	parent := e.ApplyFile("examples/crd-resource/sample.yaml")

	mustSucceed(t, runOnce(e, args...))
	e.Expect("CRDResource", "example", harness.Ready())
	e.Expect("ConfigMap", "example")
	if events := e.Events(parent); len(events) != 1 {
		t.Errorf("the Events are %q, want one", events)
	}

	again := mustSucceed(t, runOnce(e, args...))
	if writes := again.Requests.Writes(); len(writes) > 0 {
		t.Errorf("a second run wrote:%s", writes)
	}
	if posts := listener.Accepted(); len(posts) != 1 {
		t.Errorf("the listener got %q, want one post", posts)
	}
}

func TestOnceFailsOnlyForAFailedParent(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	rules := "--rules=" + e.File("rule.yaml", trialRule(`
		  steps:
		    - {id: gate, waitFor: "${self.spec.open}", value: 1}
	`))
	applyTrial(e, "waiting", `{open: false}`)
	mustSucceed(t, runOnce(e, rules))
	e.Expect("Trial", "waiting", harness.NotReady("gate"))

	applyTrial(e, "broken", `{}`)
	applyTrial(e, "waiting", `{open: true}`)
	if result := runOnce(e, rules); result.Code != 1 || !strings.Contains(result.Stderr, "failed for "+e.Namespace+"/broken") {
		t.Errorf("want exit code 1 and the failed parent's name: %s", result)
	}
	e.Expect("Trial", "waiting", harness.Ready())
}

func TestInstalledBinaryWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	dir := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", "./cmd/kindred")
	install.Dir, install.Env = e.Path("."), append(os.Environ(), "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("go install: %v\n%s", err, output)
	}
	for _, path := range []string{"rules/crd-resource.yaml", "examples/crd-resource/crd.yaml", "examples/crd-resource/sample.yaml"} {
		data, err := os.ReadFile(e.Path(path))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(path)), data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	installed := func(args ...string) string {
		t.Helper()
		return mustSucceed(t, e.Exec(harness.Command{Binary: filepath.Join(dir, "kindred"), Dir: dir, Args: args})).Stdout
	}

	if installed("version") == "" {
		t.Error("version prints nothing")
	}
	installed("validate", "--rules=crd-resource.yaml", "--crd=crd.yaml")
	harness.Must(t, harness.Has(`data: {foo: hello}`)(e.Object(installed("render", "--rules=crd-resource.yaml", "-f", "sample.yaml"))))
	e.ApplyFile("examples/crd-resource/sample.yaml")
	installed(once(e, "--rules=crd-resource.yaml", "--crd=crd.yaml").Args...)
	e.Expect("ConfigMap", "example", harness.Has(`data: {foo: hello}`))
}
