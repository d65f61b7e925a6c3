// Package preview tests kindred diff, watch and tree against a real control plane.
package preview

import (
	"os"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// With no controllers nothing moves between two commands, so a prediction can be held to the letter.
var suite = harness.New(harness.Options{NoControllers: true})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

const readOnly = `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]`

// fixture runs kindred's commands on one set of rules, in one namespace.
type fixture struct {
	*harness.Env
	flags []string
	// user is who previews: by default an administrator.
	user plane.User
}

func newFixture(t *testing.T, rules string, flags ...string) *fixture {
	t.Helper()
	b := &fixture{Env: suite.Env(t)}
	b.use(rules, flags...)
	return b
}

// use takes a file's path, or the text of a rule.
func (b *fixture) use(rules string, flags ...string) {
	if strings.Contains(rules, "\n") {
		rules = b.File("rules.yaml", rules)
	}
	b.flags = append([]string{"--rules", rules, "-n", b.Namespace}, flags...)
}

func (b *fixture) as(user plane.User) *fixture {
	other := *b
	other.user = user
	return &other
}

func (b *fixture) command(name string, args ...string) harness.Command {
	return harness.Command{Args: append(append([]string{name}, b.flags...), args...), User: b.user}
}

// preview runs a command that must end with that code, and must not write.
func (b *fixture) preview(code int, name string, args ...string) harness.Result {
	b.T.Helper()
	result := b.Exec(b.command(name, args...))
	if result.Code != code {
		b.T.Fatalf("%s: want exit code %d, got %s", name, code, result)
	}
	wroteNothing(b.T, result.Requests)
	if strings.Contains(result.Stdout+result.Stderr, "\x1b") {
		b.T.Errorf("%s has sent escapes down a pipe: %q", name, result)
	}
	if testing.Verbose() {
		b.T.Logf("%s %s: %s", name, args, result)
	}
	return result
}

func wroteNothing(t testing.TB, requests plane.Requests) {
	t.Helper()
	if writes := append(requests.Writes(), requests.To("events")...); len(writes) > 0 || len(requests) == 0 {
		t.Errorf("of %d requests, these are writes:%s", len(requests), writes)
	}
}

func (b *fixture) runOnce() harness.Result {
	b.T.Helper()
	command := b.command("run", "--once", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	command.User = plane.User{}
	result := b.Exec(command)
	if result.Code != 0 {
		b.T.Fatalf("run --once: %s", result)
	}
	return result
}

func (b *fixture) noDiff() {
	b.T.Helper()
	if result := b.preview(0, "diff"); result.Stdout != "" || !strings.Contains(result.Stderr, "no changes") {
		b.T.Errorf("want no changes, got %s", result)
	}
}

// has checks for some texts, in which NS is the namespace.
func (b *fixture) has(output string, texts ...string) {
	b.T.Helper()
	for _, text := range texts {
		if !strings.Contains(output, strings.ReplaceAll(text, "NS/", b.Namespace+"/")) {
			b.T.Errorf("%q is not in:\n%s", text, output)
		}
	}
}

func (b *fixture) lacks(output string, texts ...string) {
	b.T.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			b.T.Errorf("%q is in:\n%s", text, output)
		}
	}
}

// ruleFor returns a rule over CRDResources with some more of its spec, which is indented by two.
func ruleFor(spec string) string {
	return `apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: trial}
spec:
  watch: {apiVersion: crd.example.com/v1, resource: crdresources}
` + harness.Dedent(spec) + "\n"
}

func parent(name, foo string) string {
	return "{apiVersion: crd.example.com/v1, kind: CRDResource, metadata: {name: " + name + "}, spec: {foo: '" + foo + "'}}"
}
