package preview

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
)

func TestEventIsPrinted(t *testing.T) {
	t.Parallel()
	id := parse(t, `{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: p}}`).ID()
	event := Event{Type: Modified, Rule: "r", APIVersion: "v1", Parent: id, ResourceVersion: "7", Plan: &Plan{
		State: engine.Waiting, Message: "a message\nwith \x1b[2Jan-escape-and-a-very-long-word-in-it",
		Changes: []Change{{
			Verb: Update, APIVersion: "v1", ID: id,
			Before: parse(t, `{env: [{name: A, value: a}], a.b: x}`),
			After:  parse(t, `{env: [{name: B, value: b}, {name: A, value: c}]}`),
		}},
	}}
	for _, c := range []struct{ got, want string }{
		{Printer{Width: 32}.Event(event), `MODIFIED Pod ns/p (rule r)
  change Pod ns/p
    - ["a.b"]: "x"
    + env[name=B].value: "b"
    ~ env[name=A].value: "a" ->
      "c"
  waiting: a message with
    \u001b[2Jan-escape-and-a-ver
    y-long-word-in-it
`},
		{Printer{Colour: true}.Event(Event{Type: Deleted, Rule: "r", Parent: id}), "\x1b[31mDELETED\x1b[0m\x1b[1m Pod ns/p\x1b[0m\x1b[2m (rule r)\x1b[0m\n"},
		{event.JSON(), `{"type":"MODIFIED","rule":"r","apiVersion":"v1","kind":"Pod","namespace":"ns","name":"p","resourceVersion":"7",` +
			`"plan":{"state":"waiting","message":"a message\nwith \u001b[2Jan-escape-and-a-very-long-word-in-it",` +
			`"changes":[{"action":"change","apiVersion":"v1","kind":"Pod","namespace":"ns","name":"p","fields":[{"path":"[\"a.b\"]","before":"x"},` +
			`{"path":"env[name=B].value","after":"b"},{"path":"env[name=A].value","before":"a","after":"c"}]}]}}` + "\n"},
	} {
		if d := cmp.Diff(c.want, c.got); d != "" {
			t.Errorf("(-want +got):\n%s", d)
		}
	}
}

func TestEveryChangedItemHasAField(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{`{a: [{name: old}]}`, `{a: [{name: new}]}`, []string{"a[name=new].name", "a[name=old].name"}},
		{`{}`, `{a: [{type: b}, {type: c}]}`, []string{"a[type=b].type", "a[type=c].type"}},
		{`{a: [{name: b, value: 1}]}`, `{a: [{name: b, value: 2}, {name: c}]}`, []string{"a[name=b].value", "a[name=c].name"}},
		{`{a: [{name: b}]}`, `{a: [{name: b, refs: [{name: c}, {name: d}]}]}`, []string{"a[name=b].refs[name=c].name", "a[name=b].refs[name=d].name"}},
		{`{}`, `{a: [{name: b, type: c}]}`, []string{"a[name=b].type"}},
		{`{a: [{name: b}, {name: c}]}`, `{a: [{name: c}, {name: b}]}`, []string{"a"}},
	} {
		var paths []string
		for _, field := range (Change{Before: parse(t, c.before), After: parse(t, c.after)}).Fields() {
			paths = append(paths, field.Path)
		}
		if d := cmp.Diff(c.want, paths); d != "" {
			t.Errorf("from %s to %s (-want +got):\n%s", c.before, c.after, d)
		}
	}
}

func TestMaskingKeepsDifferences(t *testing.T) {
	t.Parallel()
	redactor := &object.Redactor{}
	redactor.Hide("first")
	redactor.Hide("second")
	before, after := masker{redactor.Scrub}.objects(
		parse(t, `{metadata: {name: first}, url: "db://first", env: [{name: A, value: x}, {name: B, value: 1}]}`),
		parse(t, `{metadata: {name: first}, url: "db://second", env: [{name: B, value: 2}, {name: A, value: x}]}`),
		(&object.Projection{}).Add("env", "value"))
	want := []object.Object{
		parse(t, `{metadata: {name: first}, url: "db://*** (before)", env: [{name: A, value: "***"}, {name: B, value: "*** (before)"}]}`),
		parse(t, `{metadata: {name: first}, url: "db://*** (after)", env: [{name: B, value: "*** (after)"}, {name: A, value: "***"}]}`),
	}
	if d := cmp.Diff(want, []object.Object{before, after}); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func parse(t *testing.T, text string) object.Object {
	t.Helper()
	o := map[string]any{}
	if err := yaml.Unmarshal([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}
