package object_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
)

func parse(t testing.TB, text string) object.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	fields := map[string]any{}
	if err == nil {
		err = kjson.Unmarshal(data, &fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func wantObject(t *testing.T, what string, got map[string]any, want string) {
	t.Helper()
	if diff := cmp.Diff(map[string]any(parse(t, want)), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestCloneSharesNothing(t *testing.T) {
	const text = `{a: {b: [{c: 1}]}}`
	o := parse(t, text)
	o.Clone().Maps("a", "b")[0]["c"] = int64(2)
	object.CloneValue(o).(object.Object).Set("x", "a", "b")
	wantObject(t, "the original", o, text)
}

func TestProjection(t *testing.T) {
	o := parse(t, `{a: {x: 1, z: 2}, list: [{x: 1, z: 2}, text], none: null, other: 1}`)
	reads := new(object.Projection).Add("a", "x").Add("list", "z").Add("none", "x").Add("missing")
	kept := func(p *object.Projection) map[string]any { return p.Apply(map[string]any(o)).(map[string]any) }
	wantObject(t, "kept", kept(reads), `{a: {x: 1}, list: [{z: 2}, text], none: null}`)

	merged := new(object.Projection).Merge(reads).Merge(nil).Add("a").Add("a", "x").Add("list", "")
	wantObject(t, "merged", kept(merged), `{a: {x: 1, z: 2}, list: [{z: 2}, text], none: null}`)
	if reads.At("a").IsWhole() || !merged.At("a", "deeper").IsWhole() || reads.At("other", "x") != nil {
		t.Error("At does not give what is read below a path, or Merge shares with its argument")
	}
	if diff := cmp.Diff([]string{"z"}, merged.At("list").Keys()); diff != "" {
		t.Error(diff)
	}
}
