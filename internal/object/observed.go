package object

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Transform says what to keep of a live object.
type Transform struct {
	// Keep is the content that a rule reads.
	Keep *Projection
	// DigestOnly keeps a digest of that content in its place. Observed.WithContentOf puts the content back.
	DigestOnly bool
	// Ownership keeps what decides ownership and drift.
	Ownership bool
	// Labels keeps the labels ready for selectors.
	Labels bool
	// StatusManager, if set, keeps the status fields that this manager wrote.
	StatusManager string
	// FormerRules are the rules whose status fields count as those of StatusManager, while it has none.
	FormerRules []string
}

// Observed is a live object cut down to what a Transform keeps. Caches hold
// thousands, so the content stays encoded. It is immutable.
type Observed struct {
	ID              ID
	APIVersion      string
	UID             types.UID
	ResourceVersion string
	Deleting        bool
	// HasFormerManager is set if one of the Transform's FormerRules manages a field of the status.
	HasFormerManager bool
	Labels           labels.Set
	// Ownership is nil unless the Transform asked for it.
	Ownership *Ownership

	fields unique.Handle[FieldSet]
	body   []byte
}

// Observe cuts o down to what transform keeps. It does not change or retain o.
func Observe(o Object, transform Transform) *Observed {
	id := o.ID()
	id.Group, id.Kind, id.Namespace = intern(id.Group), intern(id.Kind), intern(id.Namespace)
	seen := &Observed{
		ID:              id,
		APIVersion:      intern(o.Text("apiVersion")),
		UID:             o.UID(),
		ResourceVersion: o.ResourceVersion(),
		Deleting:        o.Get("metadata", "deletionTimestamp") != nil,
	}
	var fields FieldSet
	switch {
	case transform.Ownership:
		seen.Ownership, fields = ownershipOf(o)
	case transform.StatusManager != "":
		fields = statusFields(o, transform.StatusManager)
		for _, name := range transform.FormerRules {
			former := statusFields(o, RuleManager(name))
			fields = cmp.Or(fields, former)
			seen.HasFormerManager = seen.HasFormerManager || former != ""
		}
	}
	// The children of one step nearly always share one set.
	seen.fields = unique.Make(fields)
	if transform.Labels {
		seen.Labels = LabelsOf(o)
	}
	if kept, _ := transform.Keep.Apply(map[string]any(o)).(map[string]any); len(kept) > 0 {
		if Object(kept).Get("metadata", "managedFields") != nil {
			kept = maps.Clone(kept)
			metadata := maps.Clone(Object(kept).Map("metadata"))
			delete(metadata, "managedFields")
			kept["metadata"] = map[string]any(metadata)
		}
		// Decoded JSON always encodes.
		seen.body, _ = Encode(kept)
	}
	if transform.DigestOnly {
		seen.body = digestOf(seen.body)
	}
	return seen
}

func digestOf(body []byte) []byte {
	sum := sha256.Sum256(body)
	return sum[:]
}

// WithContentOf returns o, of which only a digest was kept, with the content
// of other. It returns nil if that is not the content which o stands for.
func (o *Observed) WithContentOf(other *Observed) *Observed {
	if !bytes.Equal(o.body, digestOf(other.body)) {
		return nil
	}
	whole := *o
	whole.body = other.body
	return &whole
}

func intern(s string) string { return unique.Make(s).Value() }

// LabelsOf returns o's labels.
func LabelsOf(o Object) labels.Set {
	entries := o.Map("metadata", "labels")
	set := make(labels.Set, len(entries))
	for key := range entries {
		set[key] = entries.Text(key)
	}
	return set
}

// Object returns a fresh copy of the kept content, with the object's identity.
func (o *Observed) Object() Object {
	// The body is our own encoding, if there is one.
	content, _ := Decode(o.body)
	obj, ok := content.(map[string]any)
	if !ok {
		obj = map[string]any{}
	}
	obj["apiVersion"], obj["kind"] = o.APIVersion, o.ID.Kind
	for _, field := range [...][2]string{
		{"name", o.ID.Name}, {"namespace", o.ID.Namespace}, {"uid", string(o.UID)}, {"resourceVersion", o.ResourceVersion},
	} {
		if field[1] != "" {
			Object(obj).Set(field[1], "metadata", field[0])
		}
	}
	return obj
}

// Fields returns the fields that kindred manages: a child's applied fields, or
// the fields of a parent's status.
func (o *Observed) Fields() FieldSet { return o.fields.Value() }

// SameAs reports whether nothing that was kept differs, apart from the
// resource version, the last editor and the shared fields.
func (o *Observed) SameAs(other *Observed) bool {
	return o.UID == other.UID && o.Deleting == other.Deleting && o.fields == other.fields &&
		bytes.Equal(o.body, other.body) && maps.Equal(o.Labels, other.Labels) && o.Ownership.sameAs(other.Ownership)
}
