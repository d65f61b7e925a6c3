package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/test/plane"
	"yamtam.io/kindred/test/tool"
)

// Command is any call of kindred. Its kubeconfig is in KUBECONFIG, and has the
// test's namespace as that of the context.
type Command struct {
	Args  []string
	Stdin string
	// Env holds more NAME=VALUE entries.
	Env []string
	// Dir is the working directory: by default the top of the checkout.
	Dir string
	// Binary is the program to run: by default the suite's kindred.
	Binary string
	// User is by default a new administrator, so its requests can be counted.
	User plane.User
	// Proxy, if set, gets every request on its way to the API server.
	Proxy func(server http.Handler) http.Handler
}

// Result is what came of a command.
type Result struct {
	Stdout, Stderr string
	// Code is the exit code, or -1 after a signal.
	Code     int
	Requests plane.Requests
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Kindred runs kindred to its end. Any exit code is the caller's to judge.
func (e *Env) Kindred(args ...string) Result {
	e.T.Helper()
	return e.Exec(Command{Args: args})
}

// Released returns the path of the released kindred, for the Binary of a Command
// or an Operator. To upgrade a process, set its Binary to the suite's and Restart it.
func (e *Env) Released() string {
	e.T.Helper()
	path, err := plane.ReleasedKindred(e.context())
	Must(e.T, err)
	return path
}

// Kubectl runs kubectl to its end, and returns its output. It must succeed.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	result := e.Exec(Command{Binary: e.Plane.Binaries.Kubectl, Args: args})
	if result.Code != 0 {
		e.T.Fatalf("kubectl %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// ShellPath returns an entry for Command.Env with which a shell finds the suite's kindred and kubectl.
func (e *Env) ShellPath() string {
	e.T.Helper()
	bin := e.T.TempDir()
	Must(e.T, os.Symlink(e.suite.Binary(e.T), filepath.Join(bin, "kindred")))
	Must(e.T, os.Symlink(e.Plane.Binaries.Kubectl, filepath.Join(bin, "kubectl")))
	return PathWith(bin)
}

// PathWith returns an entry for Command.Env that puts dir first on the PATH.
func PathWith(dir string) string {
	return "PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH")
}

// Tool returns the path of one of the tests' tools, which it installs on first use.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := tool.Find(t.Context(), name)
	Must(t, err)
	return path
}

// Exec runs a command to its end. Any exit code is the caller's to judge.
func (e *Env) Exec(command Command) Result {
	e.T.Helper()
	return e.Launch(command).Wait()
}

// Launch starts a command that goes on, such as kindred watch.
func (e *Env) Launch(command Command) *Kindred {
	e.T.Helper()
	k := e.prepare(command)
	k.Start()
	return k
}

func (e *Env) prepare(command Command) *Kindred {
	e.T.Helper()
	if command.Binary == "" {
		command.Binary = e.suite.Binary(e.T)
	}
	if command.User.Token == "" {
		var err error
		command.User, err = e.Plane.NewAdmin(e.context())
		Must(e.T, err)
	}
	command.Dir = e.Path(command.Dir)
	server := e.Plane.URL
	if command.Proxy != nil {
		server = e.Proxy(command.Proxy)
	}
	k := &Kindred{Command: command, Kubeconfig: filepath.Join(e.T.TempDir(), "kubeconfig"), env: e}
	Must(e.T, e.Plane.WriteKubeconfig(k.Kubeconfig, command.User, server, e.Namespace))
	e.started.mu.Lock()
	e.started.all = append(e.started.all, k)
	e.started.mu.Unlock()
	e.T.Cleanup(k.finish)
	return k
}
