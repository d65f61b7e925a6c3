package harness

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"yamtam.io/kindred/test/plane"
	"yamtam.io/kindred/test/proc"
)

// logLines is how much of each log a failed test prints.
const logLines = 60

// startupTimeout is how long a busy machine may take to get a process to its first line.
const startupTimeout = 10 * time.Second

// Kindred is a kindred process, and those that take its place on a restart. At
// the end of the test it is stopped, and must exit 0; its log is printed if the
// test has failed.
type Kindred struct {
	// Command is read at every start, so a test may change Args or Env between.
	Command
	Kubeconfig string
	// StateNamespace is that of an Operator, and RulesFile holds its Text.
	StateNamespace, RulesFile string
	// Delayed names resources, as in RBAC, that are written on a timer, so that the checks of quiet pass over them.
	Delayed []string

	env     *Env
	history []*proc.Process
	// expected is the process from its start until the test ends or awaits it.
	expected atomic.Pointer[proc.Process]
	// mark and startMark count the requests before Mark and before Start.
	mark, startMark int
	probes, metrics string
}

// Start starts the process again after Stop, Kill or Wait.
func (k *Kindred) Start() {
	t := k.env.T
	t.Helper()
	if k.expected.Load() != nil {
		t.Fatal("kindred is started already")
	}
	k.startMark = len(k.allRequests())
	cmd := exec.Command(k.Binary, k.Args...)
	cmd.Dir = k.Dir
	cmd.Env = append(plane.Environ(filepath.Dir(k.Kubeconfig), k.Kubeconfig), k.Env...)
	if k.Stdin != "" {
		cmd.Stdin = strings.NewReader(k.Stdin)
	}
	process, err := k.env.Plane.Group.Start(cmd)
	Must(t, err)
	k.history = append(k.history, process)
	k.expected.Store(process)
}

// Process returns the latest process, for signals and resource usage.
func (k *Kindred) Process() *proc.Process { return k.history[len(k.history)-1] }

// Stop sends SIGTERM, and fails the test unless the process exits 0.
func (k *Kindred) Stop() {
	k.env.T.Helper()
	Must(k.env.T, k.stop())
}

func (k *Kindred) stop() error {
	process := k.expected.Swap(nil)
	if process == nil {
		return errors.New("kindred is not running")
	}
	// A process that has shown no sign of life may not handle signals yet.
	for deadline := time.Now().Add(startupTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if process.Exited() || process.Stderr() != "" || process.Stdout() != "" {
			break
		}
	}
	return process.Stop(waitTimeout)
}

// Kill sends SIGKILL and waits for the end. Any goroutine may call it, such as
// a Proxy's.
func (k *Kindred) Kill() {
	if process := k.expected.Swap(nil); process != nil {
		process.Kill()
	}
}

// Restart stops the process, if it runs, and starts it again as the same user.
func (k *Kindred) Restart() {
	k.env.T.Helper()
	if k.expected.Load() != nil {
		k.Stop()
	}
	k.Start()
}

// Wait waits until the process ends by itself.
func (k *Kindred) Wait() Result {
	k.env.T.Helper()
	process := k.Process()
	k.expected.Store(nil)
	select {
	case <-process.Done():
	case <-time.After(waitTimeout):
		process.Kill()
		k.env.T.Fatalf("%s still ran after %s", k, waitTimeout)
	}
	return Result{
		Stdout: process.Stdout(), Stderr: process.Stderr(),
		Code: process.Wait().ExitCode(), Requests: k.allRequests()[k.startMark:],
	}
}

// Logs returns the standard error since the latest start.
func (k *Kindred) Logs() string { return k.Process().Stderr() }

// Output returns the standard output since the latest start.
func (k *Kindred) Output() string { return k.Process().Stdout() }

// WaitLog waits until one line of Logs has all the texts, and returns it.
func (k *Kindred) WaitLog(texts ...string) string {
	k.env.T.Helper()
	return k.env.waitLine("a log line", texts, func() []string { return strings.Split(k.Logs(), "\n") })
}

// WaitOutput waits until one line of Output has all the texts, and returns it.
func (k *Kindred) WaitOutput(texts ...string) string {
	k.env.T.Helper()
	return k.env.waitLine("a line of output", texts, func() []string { return strings.Split(k.Output(), "\n") })
}

func (k *Kindred) String() string { return filepath.Base(k.Binary) + " " + strings.Join(k.Args, " ") }

func (k *Kindred) finish() {
	t := k.env.T
	if k.expected.Load() != nil {
		if err := k.stop(); err != nil {
			t.Error(err)
		}
	}
	for _, process := range k.history {
		// A process that is killed never gets to exit with the detector's code.
		if log := process.Stderr(); strings.Contains(log, "WARNING: DATA RACE") {
			t.Errorf("%s had a data race:\n%s", k, log)
		}
	}
	if t.Failed() {
		for i, process := range k.history {
			t.Logf("%s\nStart %d ended with %s. Its log ends:\n%s", k, i+1, process.Wait(), process.Tail(logLines))
		}
	}
}

// crash reports a process that failed when the test expected it to run.
func (r *processList) crash() error {
	r.mu.Lock()
	all := slices.Clone(r.all)
	r.mu.Unlock()
	for _, k := range all {
		// Loaded twice, as Kill may come in between.
		if p := k.expected.Load(); p != nil && p.Exited() && !p.Wait().Success() && k.expected.Load() == p {
			return fmt.Errorf("kindred ended with %s", p.Wait())
		}
	}
	return nil
}
