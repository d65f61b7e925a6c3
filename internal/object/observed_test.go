package object_test

import (
	"slices"
	"testing"

	"yamtam.io/kindred/internal/object"
)

// liveChild is a ConfigMap as the server returns it after kindred has applied it.
func liveChild(t testing.TB) (object.Object, object.Owner) {
	o := parse(t, `
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: ns
  name: c
  uid: uid-c
  resourceVersion: "7"
  ownerReferences: [{kind: Site, name: web, uid: uid-1, controller: true}]
  managedFields:
    - {manager: kindred/site/uid-1, operation: Apply, time: "2030-01-01T00:00:00Z", fieldsV1: {f:data: {f:a: {}}}}
    - {manager: later, operation: Update, time: "2030-01-03T00:00:00Z", fieldsV1: {f:data: {f:b: {}}}}
    - {manager: earlier, operation: Update, time: "2030-01-02T00:00:00Z"}
    - {manager: kindred/other, operation: Apply, subresource: status, time: "2030-01-04T00:00:00Z", fieldsV1: {f:status: {f:phase: {}}}}
data: {a: "<1>", b: "2"}
big: 9007199254740993`)
	labels := object.OwnershipLabels{Owner: object.Owner{Rule: "site", ParentUID: "uid-1"}, Parent: "Site.example.com/ns/web", Step: "config"}
	labels.Stamp(o)
	return o, labels.Owner
}

func TestWhoseChild(t *testing.T) {
	without := func(fields ...string) func(object.Object) {
		return func(o object.Object) {
			for _, field := range fields {
				delete(o.Map("metadata"), field)
			}
		}
	}
	set := func(value string, path ...string) func(object.Object) {
		return func(o object.Object) { o.Map("metadata").Set(value, path...) }
	}
	for name, c := range map[string]struct {
		edit          func(object.Object)
		child, intact bool
	}{
		"as applied":                   {without(), true, true},
		"without a reference":          {without("ownerReferences"), true, true},
		"all metadata stripped":        {without("labels", "annotations", "ownerReferences"), true, false},
		"labels stripped":              {without("labels"), true, false},
		"managed fields wiped":         {without("managedFields"), true, true},
		"relabelled for another":       {set("uid-2", "labels", object.LabelParentUID), true, false},
		"only the labels copied":       {without("managedFields", "ownerReferences"), false, false},
		"only the reference":           {without("managedFields", "labels", "annotations"), false, false},
		"copied whole to another name": {set("copy", "name"), false, false},
		"copied to another namespace":  {set("other", "namespace"), false, false},
		"controlled by another": {func(o object.Object) {
			without("managedFields")(o)
			o.Maps("metadata", "ownerReferences")[0]["uid"] = "uid-2"
		}, false, false},
	} {
		o, owner := liveChild(t)
		c.edit(o)
		seen := object.Observe(o, object.Transform{Ownership: true})
		if seen.ChildOf(owner) != c.child || seen.Ownership.Intact != c.intact {
			t.Errorf("%s: got %+v", name, seen.Ownership)
		}
		if seen.ChildOf(object.Owner{Rule: "site", ParentUID: "uid-2"}) || seen.ChildOf(object.Owner{Rule: "other", ParentUID: "uid-1"}) {
			t.Errorf("%s: taken for another owner's child", name)
		}
	}
}

func TestObserveKeepsWhatTheTransformAsksFor(t *testing.T) {
	o, owner := liveChild(t)
	original := o.Clone()
	narrow := object.Observe(o, object.Transform{Keep: new(object.Projection).Add("data", "a").Add("big"), StatusManager: "kindred/other"})
	narrow.Object().Set("changed", "data", "a")
	wantObject(t, "kept", narrow.Object(),
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: c, uid: uid-c, resourceVersion: "7"}, data: {a: "<1>"}, big: 9007199254740993}`)
	if narrow.ChildOf(owner) || narrow.Labels != nil || !slices.Equal(narrow.Fields().FieldNames(), []string{"phase"}) {
		t.Errorf("got %+v with the fields %v", narrow, narrow.Fields().FieldNames())
	}

	whole := object.Observe(o, object.Transform{Keep: object.Whole(), Ownership: true, Labels: true})
	if whole.Ownership.Editor != "later" || whole.Labels[object.LabelRule] != "site" || !slices.Equal(whole.Fields().FieldNames(), []string{"data"}) {
		t.Errorf("got %+v with the labels %v", whole.Ownership, whole.Labels)
	}
	if !object.Equal(o, original) {
		t.Error("Observe changed its argument")
	}
	delete(original.Map("metadata"), "managedFields")
	if !object.Equal(whole.Object(), original) {
		t.Errorf("got %v, want all but the managed fields", whole.Object())
	}
}

func TestSameAsSeesOnlyWhatIsKept(t *testing.T) {
	transform := object.Transform{Keep: new(object.Projection).Add("data", "a"), Ownership: true, Labels: true}
	for path, same := range map[string]bool{
		`metadata.resourceVersion`: true,
		`data.b`:                   true,
		`metadata.managedFields[manager=later].manager`: true,
		`data.a`:                     false,
		`metadata.uid`:               false,
		`metadata.deletionTimestamp`: false,
		`metadata.labels.app`:        false,
		`metadata.annotations["kindred.yamtam.io/hash"]`:              false,
		`metadata.ownerReferences[name=web].uid`:                      false,
		`metadata.managedFields[manager=kindred/site/uid-1].fieldsV1`: false,
	} {
		o, _ := liveChild(t)
		if object.Observe(o, transform).SameAs(object.Observe(pathOf(t, path).With(o, "changed"), transform)) != same {
			t.Errorf("after a change of %s, SameAs is not %t", path, same)
		}
	}
}

func TestADigestHoldsNoContentAndFitsOnlyItsOwn(t *testing.T) {
	secret := func(value string) object.Object { return object.Object{"data": map[string]any{"v": value}} }
	whole := object.Transform{Keep: object.Whole()}
	digest := object.Observe(secret("one"), object.Transform{Keep: object.Whole(), DigestOnly: true})
	if digest.Object()["data"] != nil || digest.WithContentOf(object.Observe(secret("two"), whole)) != nil {
		t.Error("the digest holds data, or fits other data")
	}
	if got := digest.WithContentOf(object.Observe(secret("one"), whole)).Object().Text("data", "v"); got != "one" {
		t.Errorf("got %q", got)
	}
}
