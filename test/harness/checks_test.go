package harness_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

func TestChecks(t *testing.T) {
	objects, err := plane.Decode([]byte(harness.Dedent(`
		metadata: {uid: a, resourceVersion: "1", generation: 2, managedFields: [{subresource: status}]}
		spec: {replicas: 1, ports: [{port: 80, name: web}]}
		status:
		  conditions:
		    - {type: Ready, status: "False", reason: Waiting, message: no claim, observedGeneration: 2}
		    - {type: Old, status: "True", observedGeneration: 1}
		---
		metadata: {uid: b, resourceVersion: "2"}`)))
	if err != nil {
		t.Fatal(err)
	}
	o, other := objects[0], objects[1]
	for i, c := range []struct {
		check harness.Check
		want  string
	}{
		{harness.Has(`spec: {replicas: 1, ports: [{port: 80}], paused: null}`), ""},
		{harness.Has(`data: {key: null}`), ""},
		{harness.Has(`data: {key: x}`), `.data.key is <nil>, want "x"`},
		{harness.Has(`data: {}`), ".data is <nil>"},
		{harness.Has(`spec: {replicas: "1"}`), `.spec.replicas is 1, want "1"`},
		{harness.Has(`spec: {replicas: null}`), ".spec.replicas is 1"},
		{harness.Has(`spec: {ports: []}`), ".spec.ports is"},
		{harness.Has(`spec: {ports: [{port: 81}]}`), ".spec.ports[0].port is 80"},
		{harness.Condition("Ready", "False", "Waiting", "claim"), ""},
		{harness.Condition("Ready", "False", "Failed"), "Waiting: no claim"},
		{harness.Condition("Ready", "True"), "is False"},
		{harness.Condition("Old", "True"), "generation 1"},
		{harness.Condition("Absent", "True"), "no condition"},
		{harness.Replaces(other), ""},
		{harness.Replaces(o), "UID"},
		{harness.Changed(other), ""},
		{harness.Changed(o), "resourceVersion 1"},
		{harness.Unchanged(o), ""},
		{harness.Unchanged(other), "written to"},
	} {
		if err := c.check(o); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("check %d: got %v, want %q", i, err, c.want)
		}
	}
}

// failingTest is a test that is meant to fail.
type failingTest struct {
	testing.TB
	failure *string
}

func (d failingTest) Fatalf(format string, args ...any) {
	*d.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func wantFailure(e *harness.Env, want string, test func(*harness.Env)) {
	e.T.Helper()
	var got string
	// The test's deferred calls must be over before the cleanups begin.
	var running sync.WaitGroup
	running.Go(func() { test(e.For(failingTest{TB: e.T, failure: &got})) })
	running.Wait()
	if !strings.Contains(got, want) {
		e.T.Errorf("the test failed with %q, want %q", got, want)
	}
}

func TestCrashEndsAWait(t *testing.T) {
	t.Parallel()
	wantFailure(suite.Env(t), "exit status 3 while the test waited for ConfigMap never", func(e *harness.Env) {
		defer e.Launch(harness.Command{Binary: "/bin/sh", Args: []string{"-c", "exit 3"}}).Kill()
		e.Wait("ConfigMap", "never")
	})
}

func TestWriteIsNotQuiet(t *testing.T) {
	t.Parallel()
	wantFailure(suite.Env(t), "create /api/v1/namespaces/", func(e *harness.Env) {
		k := e.Launch(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: []string{"get", "secrets", "--watch"}})
		defer k.Kill()
		k.Quiet()
		e.Exec(harness.Command{Binary: k.Binary, Args: []string{"create", "configmap", "noise"}, User: k.User})
		k.StaysQuiet()
	})
}
