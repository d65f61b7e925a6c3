// Package rollout tests what a change of a rule may do to its parents: the limit on deletions, and staged rollouts.
package rollout

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

var suite = harness.New(harness.Options{CRDs: []string{"testdata/widget.yaml", "test/manual/testdata/crd.yaml"}, NoExamples: true})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

var errNotYet = errors.New("it has not come about")

const (
	held      = `msg="the change is held"`
	halted    = `msg="the rollout has halted"`
	rolledOut = `msg="rolled out"`

	// appRule gives each Widget a ConfigMap that stands for a workload. An image whose name starts with "slow" is
	// ready once the test says that it runs, and "broken" fails. An app whose text is "stuck" is never ready.
	appRule = `apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: fleet}
spec:
  rollout: {}
  watch: {apiVersion: rollout.example.com/v1, kind: Widget, selector: team=shop}
  params:
    image: v1
    size: medium
  conditions: [{type: Ready}]
  steps:
    - id: app
      readyWhen: ${app.data.text != 'stuck' && (!app.data.image.startsWith('slow') || app.data.?running.orValue('') == app.data.image)}
      failedWhen: ${app.data.image == 'broken'}
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${self.metadata.name}-app", labels: {part: app, image: "${params.image}", of: "${self.metadata.name}"}}
        data: {image: "${params.image}", text: "${self.spec.text}"}
`
	diskStep = `    - id: disk
      when: ${self.spec.size == 'large' || self.spec.size == params.size}
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${self.metadata.name}-disk", labels: {part: disk, of: "${self.metadata.name}"}}
`
	routeStep = `    - id: route
      http:
        endpoint: gateway
        method: PUT
        path: /${self.metadata.name}
        undo: {method: DELETE, path: "/${self.metadata.name}"}
`
)

// fleet is some Widgets, their rule, and the processes that run it.
type fleet struct {
	*harness.Env
	size   int
	routes *fault.Routes

	text, file     string
	stateNamespace string
	processes      []*harness.Kindred
}

// newFleet makes Widgets, of which the even ones are large and the odd ones medium. Its rule is appRule with more steps.
func newFleet(t *testing.T, size int, rollout string, steps ...string) *fleet {
	f := &fleet{Env: suite.Env(t), size: size, routes: fault.NewRoutes(t, nil)}
	f.stateNamespace = f.NewNamespace().Namespace
	f.text = appRule + strings.Join(steps, "") + "  endpoints: {gateway: {url: " + f.routes.URL + "}}\n"
	f.file = f.File("rules.yaml", "")
	f.setRollout(rollout)
	for i := range size {
		f.addWidget(i)
	}
	return f
}

func widget(i int) string { return fmt.Sprintf("w%02d", i) }

func (f *fleet) addWidget(i int) {
	f.T.Helper()
	f.Apply(fmt.Sprintf(`{apiVersion: rollout.example.com/v1, kind: Widget, metadata: {name: %s, labels: {team: shop}}, spec: {text: one, size: %s}}`,
		widget(i), []string{"large", "medium"}[i%2]))
}

func (f *fleet) launch(operator harness.Operator) *harness.Kindred {
	f.T.Helper()
	operator.Flags = append(operator.Flags, "--rules="+f.file, "--reload-delay=100ms")
	operator.StateNamespace = f.stateNamespace
	operator.Metrics = true
	k := f.Start(operator)
	f.processes = append(f.processes, k)
	return k
}

// start runs the rule in one process, until all Widgets are ready.
func (f *fleet) start(flags ...string) *harness.Kindred {
	f.T.Helper()
	k := f.launch(harness.Operator{Flags: flags})
	f.waitReady()
	return k
}

// waitReady waits until all Widgets are ready, and marks the requests.
func (f *fleet) waitReady() {
	f.T.Helper()
	f.Eventually("all Widgets to be ready", func() error {
		ready := 0
		for _, k := range f.processes {
			ready += sample(k, `kindred_parents{rule="fleet",state="ready"}`)
		}
		if ready != f.size {
			return fmt.Errorf("%d of %d are", ready, f.size)
		}
		return nil
	})
	f.mark()
}

func (f *fleet) mark() {
	for _, k := range f.processes {
		k.Mark()
	}
}

// write replaces the rules file in one step.
func (f *fleet) write(text string) {
	f.T.Helper()
	f.text = text
	harness.WriteFile(f.T, f.file, text)
}

// edited returns the rule with some texts replaced, given as pairs of a pattern and its replacement.
func (f *fleet) edited(pairs ...string) string {
	f.T.Helper()
	text := f.text
	for pair := range slices.Chunk(pairs, 2) {
		pattern := regexp.MustCompile(pair[0])
		if !pattern.MatchString(text) {
			f.T.Fatalf("the rule has no %s", pattern)
		}
		text = pattern.ReplaceAllLiteralString(text, pair[1])
	}
	return text
}

func (f *fleet) edit(pairs ...string) {
	f.T.Helper()
	f.write(f.edited(pairs...))
}

const rolloutLine = `(?m)^  rollout:.*$`

// setRollout sets the keys of rollout. With none, the rule has no rollout.
func (f *fleet) setRollout(keys string) {
	f.T.Helper()
	if keys != "" {
		keys = " {" + keys + "}"
	}
	f.edit(rolloutLine, "  rollout:"+keys)
}

func (f *fleet) setImage(image string) {
	f.T.Helper()
	f.edit(`(?m)^    image: .*$`, "    image: "+image)
}

// on returns the Widgets whose app has an image.
func (f *fleet) on(image string) (names []string) {
	f.T.Helper()
	for _, app := range f.List("ConfigMap", "image="+image) {
		names = append(names, app.Text("metadata", "labels", "of"))
	}
	return names
}

// waitOn waits until exactly so many Widgets have an image, and returns them.
func (f *fleet) waitOn(image string, want int) (names []string) {
	f.T.Helper()
	f.Eventually(fmt.Sprint(want, " Widgets on ", image), func() error {
		names = f.on(image)
		return count(names, want)
	})
	return names
}

// staysOn is waitOn, and then requires that no more follow.
func (f *fleet) staysOn(image string, want int) []string {
	f.T.Helper()
	names := f.waitOn(image, want)
	f.Consistently("the same Widgets on "+image, func() error {
		if now := f.on(image); !slices.Equal(now, names) {
			return fmt.Errorf("they were %q, and are %q", names, now)
		}
		return nil
	})
	return names
}

// markRunning makes a slow image ready in the apps of some Widgets.
func (f *fleet) markRunning(image string, names ...string) {
	f.T.Helper()
	for _, name := range names {
		f.Patch("ConfigMap", name+"-app", "data: {running: "+image+"}")
	}
}

// expectServed requires that an edit of a Widget reaches its app, and that its children are put back as they were.
func (f *fleet) expectServed(name, text string) {
	f.T.Helper()
	children := f.List("ConfigMap", "of="+name)
	app := f.List("ConfigMap", "part=app,of="+name)[0]
	f.Patch("Widget", name, "spec: {text: "+text+"}")
	edited := harness.Has(fmt.Sprintf("data: {text: %s, image: %s}", text, app.Text("data", "image")))
	f.Wait("ConfigMap", app.Name(), edited)
	for _, child := range children {
		f.Delete("ConfigMap", child.Name())
		f.Wait("ConfigMap", child.Name(), harness.Replaces(child))
	}
	f.Expect("ConfigMap", app.Name(), edited)
}

// writes returns what all processes have written since the mark, but for Leases.
func (f *fleet) writes() (writes plane.Requests) {
	for _, k := range f.processes {
		writes = append(writes, k.Requests().Writes().Except("leases")...)
	}
	return writes
}

// deletions returns the children that have been deleted since the mark.
func (f *fleet) deletions() plane.Requests {
	return f.writes().Where(func(r plane.Request) bool { return r.Verb == "delete" && r.Namespace == f.Namespace && r.Code < 400 })
}

// written returns the children that have been written to since the mark, however briefly that lasted.
func (f *fleet) written() (names []string) {
	for _, r := range f.writes().To("configmaps") {
		if r.Namespace == f.Namespace {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *fleet) waitChildren(selector string, want int) {
	f.T.Helper()
	f.Eventually("the children with "+selector, func() error { return count(f.Names("ConfigMap", selector), want) })
}

// sample returns the value of a series, named as in /metrics. One that is absent counts as zero.
func sample(k *harness.Kindred, series string) int {
	return int(max(0, k.Sample(series)))
}

func (f *fleet) waitSample(k *harness.Kindred, series string, want int) {
	f.T.Helper()
	f.Eventually(series, func() error {
		if got := sample(k, series); got != want {
			return fmt.Errorf("it is %d, want %d", got, want)
		}
		return nil
	})
}

// logOf does something, and returns the first line after it that has a text.
func (f *fleet) logOf(k *harness.Kindred, text string, do func()) (found string) {
	f.T.Helper()
	before := len(k.Logs())
	do()
	f.Eventually("a new line with "+text, func() error {
		for line := range strings.Lines(k.Logs()[before:]) {
			if strings.Contains(line, text) {
				found = line
				return nil
			}
		}
		return errNotYet
	})
	return found
}

func revisionIn(t testing.TB, line string) string {
	t.Helper()
	match := regexp.MustCompile(`revision[= ]([0-9a-f]{10})\b`).FindStringSubmatch(line)
	if match == nil {
		t.Fatalf("there is no revision in: %s", line)
	}
	return match[1]
}

func count[T string | plane.Request](items []T, want int) error {
	if len(items) != want {
		return fmt.Errorf("there are %d, want %d: %v", len(items), want, items)
	}
	return nil
}
