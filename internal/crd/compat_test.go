package crd_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

func crdWith(t *testing.T, version, spec, status string) object.Object {
	t.Helper()
	return crdOfSchema(t, version, "spec: {"+spec+"}", status)
}

func crdOfSchema(t *testing.T, version, schema, status string) object.Object {
	t.Helper()
	text := fmt.Sprintf("apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: a}\nspec:\n  watch: {apiVersion: a.test/%s, kind: A}\n"+
		"  schema: {%s}\n  status: {%s}\n", version, schema, status)
	set, err := rule.Load([]source.File{{Name: "rule.yaml", Data: []byte(text)}}, rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil {
		t.Fatal(err)
	}
	made, err := crd.For(set.Rules[0])
	if err != nil {
		t.Fatal(err)
	}
	return made
}

// storedParent has the fields given, of which a manager owns those of the spec that owned lists.
func storedParent(t *testing.T, fields, owned string) object.Object {
	t.Helper()
	text := "{apiVersion: a.test/v1, kind: A, metadata: {name: p, namespace: ns, managedFields: [{manager: m, operation: Apply, fieldsType: FieldsV1, fieldsV1: {'f:spec': {" + owned + "}}}]}, " + fields + "}"
	documents, err := source.Objects([]source.File{{Name: "parent.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Object
}

func lossOf(t *testing.T, live, wanted, parent object.Object, withStatus bool) string {
	t.Helper()
	losses, err := crd.NewLosses(live, wanted, withStatus)
	if err != nil {
		t.Fatal(err)
	}
	losses.Add(parent)
	if err := losses.Err(); err != nil {
		return err.Error()
	}
	return ""
}

func TestLossesNameTheFieldAndTheParent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, old, next, spec, owned, want string }{
		{"a removed field", `a: string, b: string`, `a: string`, `b: x`, ``, "spec.b would be dropped from ns/p"},
		{"a removed field that is not used", `a: string, b: string`, `a: string`, `a: x`, ``, ""},
		{"a nested field", `a: {b: string, c: string}`, `a: {b: string}`, `a: {c: x}`, ``, "spec.a.c would be dropped"},
		{"another type", `a: string`, `a: integer`, `a: x`, ``, "spec.a would be invalid in ns/p (must be of type integer"},
		{"an item's type", `a: "[]string"`, `a: "[]integer"`, `a: [x, z]`, ``, "spec.a[0] would be invalid in ns/p ("},
		{"a new required field", `a: string`, `a: string, b: string | required=true`, `a: x`, ``, "spec.b would be invalid in ns/p (it is required)"},
		{"a narrower enum", `a: 'string | enum="x,z"'`, `a: 'string | enum="z"'`, `a: x`, ``, "spec.a would be invalid"},
		{"a narrower range", `a: integer`, `a: integer | maximum=3`, `a: 4`, ``, "less than or equal to 3"},
		{"a range that fits", `a: integer`, `a: integer | maximum=3`, `a: 3`, ``, ""},
		{"a pattern", `a: string`, `a: 'string | pattern="^z"'`, `a: x`, ``, "should match"},
		{"an object that gets fields", `a: object`, `a: {b: string}`, `a: {c: 1}`, ``, "spec.a.c would be dropped"},
		{"a fault from before", `a: integer | maximum=3, b: string`, `a: integer | maximum=3`, `a: 4`, ``, ""},
		{"a default that nobody has set", `a: string, b: integer | default=1`, `a: string`, `b: 1`, ``, ""},
		{"a default that was set", `a: string, b: integer | default=1`, `a: string`, `b: 1`, `"f:b": {}`, "spec.b would be dropped"},
		{"an earlier default", `a: string, b: integer | default=1`, `a: string`, `b: 2`, ``, "spec.b would be dropped"},
		{"a stored default of another type", `b: string | default=x`, `b: integer`, `b: x`, ``, "spec.b would be invalid"},
		{"a stored default under a new limit", `a: {b: integer | default=1}`, `a: {b: integer | minimum=2}`, `a: {b: 1}`, ``, "spec.a.b would be invalid"},
		{"a stored default that fits", `b: integer | default=1`, `b: integer | minimum=1`, `b: 1`, ``, ""},
		{"a stored default out of range", `b: integer | default=1`, `b: integer | default=2 minimum=2`, `b: 1`, ``, "spec.b would be invalid"},
	} {
		live, wanted := crdWith(t, "v1", c.old, ""), crdWith(t, "v1", c.next, "")
		got := lossOf(t, live, wanted, storedParent(t, "spec: {"+c.spec+"}", c.owned), false)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || !crd.Narrows(live, wanted, false) {
			t.Errorf("%s: got %q, want %q; narrows: %t", c.name, got, c.want, crd.Narrows(live, wanted, false))
		}
	}
}

func TestOnlyAStatusOfAnotherTypeCountsAndOnlyForNarrowing(t *testing.T) {
	t.Parallel()
	live, wanted := crdWith(t, "v1", "a: string", "gone: x, count: x"), crdWith(t, "v1", "a: string", "count: 1")
	parent := storedParent(t, "spec: {}, status: {gone: x, count: x}", "")
	if got := lossOf(t, live, wanted, parent, false); got != "" || crd.Narrows(live, wanted, false) {
		t.Errorf("a change of the status is refused: %s", got)
	}
	if got := lossOf(t, live, wanted, parent, true); !strings.Contains(got, "status.count") || strings.Contains(got, "gone") {
		t.Errorf("narrowing finds: %s", got)
	}
}

func TestAStatusOfAnotherTypeHidesNoFailedValidation(t *testing.T) {
	t.Parallel()
	live, wanted := crdWith(t, "v1", "a: integer", "count: x"), crdWith(t, "v1", `a: 'integer | validation="self > 1"'`, "count: 1")
	if got := lossOf(t, live, wanted, storedParent(t, "spec: {a: 1}, status: {count: x}", ""), false); !strings.Contains(got, "spec.a would be invalid") {
		t.Errorf("got %q", got)
	}
}

func TestANewDefaultMayFailAnEarlierValidation(t *testing.T) {
	t.Parallel()
	with := func(maxField string) object.Object {
		return crdOfSchema(t, "v1", `types: {Range: {min: integer, max: `+maxField+`}}, spec: {r: 'Range | validation="!has(self.min) || !has(self.max) || self.min <= self.max"'}`, "")
	}
	live, wanted := with("integer"), with("integer | default=3")
	got := lossOf(t, live, wanted, storedParent(t, "spec: {r: {min: 5}}", ""), false)
	if !strings.Contains(got, "spec.r would be invalid") || !crd.Narrows(live, wanted, false) || crd.Narrows(wanted, wanted, false) {
		t.Errorf("got %q; narrows: %t", got, crd.Narrows(live, wanted, false))
	}
}

func TestAStoredNullCountsAsAValue(t *testing.T) {
	t.Parallel()
	live := crdOfSchema(t, "v1", "prune: false, spec: {a: string, o: object}", "")
	parent := storedParent(t, "spec: {a: null, o: {k: null}}", `"f:a": {}`)
	for _, next := range []string{"a: string, o: object", "a: string | default=x, o: object"} {
		if got := lossOf(t, live, crdWith(t, "v1", next, ""), parent, false); got != "spec.a would be dropped from ns/p" {
			t.Errorf("%s: got %q", next, got)
		}
	}
}

func TestAnAdditionNarrowsNothing(t *testing.T) {
	t.Parallel()
	live := crdWith(t, "v1", `a: integer | required=true maximum=3, e: 'string | enum="x"'`, "count: 1")
	wanted := crdWith(t, "v1", `a: 'integer | maximum=4 description="new"', b: string | default="x", e: 'string | enum="z,x"'`, "count: 1, more: 1")
	if crd.Narrows(live, wanted, true) || !object.Equal(crd.Union(live, wanted), wanted["spec"]) {
		t.Errorf("the union is %v", crd.Union(live, wanted))
	}
}

func TestAnotherVersionKeepsTheStoredOne(t *testing.T) {
	t.Parallel()
	versions := crd.Exact(crdWith(t, "v1alpha1", "a: string", ""), crdWith(t, "v1", "a: string, b: string", "")).Maps("versions")
	if len(versions) != 2 || versions[0]["storage"] != false || versions[1]["storage"] != true || !object.Equal(versions[0]["schema"], versions[1]["schema"]) {
		t.Errorf("the versions are %v", versions)
	}
}

func TestAStoredVersionWithAnotherSchemaIsNamed(t *testing.T) {
	t.Parallel()
	wanted := crdWith(t, "v1", "a: string", "")
	for _, c := range []struct{ earlier, stored, want string }{
		{"a: string, b: string", "v1alpha1", "v1alpha1"},
		{"a: string, b: string", "v1", ""},
		{"a: string", "v1alpha1", ""},
	} {
		earlier := crdWith(t, "v1alpha1", c.earlier, "").Maps("spec", "versions")[0]
		earlier["storage"] = false
		live := wanted.Clone()
		live.Set([]any{map[string]any(earlier), map[string]any(wanted.Maps("spec", "versions")[0])}, "spec", "versions")
		live.Set([]any{c.stored}, "status", "storedVersions")
		if got := crd.UnreadVersion(live, wanted); got != c.want {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestAUnionTakesWhatEitherSideDoes(t *testing.T) {
	t.Parallel()
	fields := []string{
		`string`, `string | required=true`, `'string | enum="x,z"'`, `'string | enum="w"'`, `'string | pattern="^x" maxLength=1'`, `integer | minimum=2`,
		`integer | minimum=0 maximum=1 default=1`, `float`, `boolean`, `object`, `"[]string"`, `"[]string | uniqueItems=true maxItems=2"`, `"[]integer"`,
		`"map[string]string"`, `"map[string]integer"`, `{k: string}`, `{k: integer, l: string | required=true}`, `'string | validation="self.size() == 1"'`,
	}
	values := []string{`x`, `w`, `long`, `1`, `5`, `1.5`, `true`, `[x, x, z]`, `[x]`, `[1]`, `{k: x}`, `{k: 1, l: x}`, `{m: 1}`, `{}`}
	random := rand.New(rand.NewPCG(1, 2))
	taken := 0
	for range 60 {
		old, next := "a: "+fields[random.IntN(len(fields))], "a: "+fields[random.IntN(len(fields))]
		live, wanted := crdWith(t, "v1", old, ""), crdWith(t, "v1", next, "")
		both := live.Clone()
		both["spec"] = map[string]any(crd.Union(live, wanted))
		var takes []func(object.Object) bool
		for _, c := range []object.Object{live, wanted, both} {
			s, err := crd.SchemaOf(c, c.Maps("spec", "versions")[0])
			if err != nil {
				t.Fatalf("%s and %s: %v", old, next, err)
			}
			takes = append(takes, func(parent object.Object) bool {
				misfits, err := s.Misfits(parent)
				return err == nil && len(misfits) == 0
			})
		}
		for _, value := range values {
			parent := storedParent(t, "spec: {a: "+value+"}", "")
			if takes[0](parent) || takes[1](parent) {
				taken++
				if !takes[2](parent) {
					t.Errorf("the union of %s and %s does not take %s", old, next, value)
				}
			}
			if takes[0](parent) && !takes[1](parent) && !crd.Narrows(live, wanted, false) {
				t.Errorf("going from %s to %s loses %s, and is not said to narrow", old, next, value)
			}
		}
	}
	if taken < 100 {
		t.Errorf("only %d values were taken", taken)
	}
}
