// Package rule parses and compiles rules files. It uses no client, network or
// clock, and knows no action by name: each brings its own keys and parser.
package rule

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// The apiVersion and kinds of a rule document.
const (
	APIVersion     = object.Domain + "/v1"
	Kind           = "Rule"
	NamespacedKind = "NamespacedRule"
)

// The variables that every rule has.
const (
	VarSelf    = "self"
	VarParams  = "params"
	VarSteps   = "steps"
	VarOutcome = "outcome"
	VarNow     = "now"
	VarOldSelf = "oldSelf"
)

// Rule is a compiled rule. It is immutable and safe for concurrent use.
type Rule struct {
	// Name is the key of all that the rule stores. It is StoredName of Namespace and ObjectName.
	Name string
	// ObjectName is metadata.name. Namespace is set only for a NamespacedRule.
	ObjectName, Namespace string
	// ServiceAccount is the account that the rule acts as, or "" for kindred's own.
	ServiceAccount string
	// IsObject is set for a rule that is a cluster object.
	IsObject bool
	// Node is the document that the rule was compiled from.
	Node *source.Node
	// Dir is the folder of the rule's file, against which its paths are resolved.
	Dir string
	// Digest changes whenever the rule's meaning may have.
	Digest string
	// Revision names what the rule does. It leaves out rollout, suspend and where the file is.
	Revision string
	// Source and Settings are what the rule was loaded from.
	Source   source.File
	Settings []Setting
	// Attachments are the libraries and charts that it uses.
	Attachments []Attachment
	Imports     []Import
	// Rollout is nil if the rule has none.
	Rollout *Rollout
	// Schema is nil unless the rule defines the kind that it watches.
	Schema *Schema

	// Formerly holds the stored names that the rule has had.
	Formerly []string
	// Suspend is set for a rule that is to make no pass. Its webhooks go on.
	Suspend bool

	Watch       Watch
	Params      map[string]any
	Endpoints   map[string]Endpoint
	Steps       []*Step
	Status      *expr.Template
	Conditions  []Condition
	WakeAt      *expr.Template
	Retries     int
	Finalizer   Finalizer
	Admission   *Admission
	Conversions []Conversion

	// StatusIsSecret is set when status, conditions or wakeAt read a Secret's values.
	StatusIsSecret bool

	reads     map[string]*object.Projection
	wideReads map[string]*object.Projection
	// secrets holds the fields of each variable that are a Secret's values, or are made from them.
	secrets map[string]*object.Projection
}

// Watch says which objects are the rule's parents.
type Watch struct {
	Pos          source.Pos
	GroupVersion schema.GroupVersion
	// One of Resource and Kind is set.
	Resource string
	Kind     string
	// Selector is never nil.
	Selector labels.Selector
	// Namespaces is empty for all. That of a NamespacedRule holds just its own.
	Namespaces []string
	When       *expr.Template
}

func (w Watch) String() string { return w.Resource + w.Kind + " in " + w.GroupVersion.String() }

// Selects reports whether the selector and namespaces let parent in.
func (w Watch) Selects(parent object.Object) bool {
	if len(w.Namespaces) > 0 && parent.Namespace() != "" && !slices.Contains(w.Namespaces, parent.Namespace()) {
		return false
	}
	return w.Selector.Empty() || w.Selector.Matches(object.LabelsOf(parent))
}

// IsNarrow reports whether some objects of the kind are hidden from the rule's watch.
func (w Watch) IsNarrow() bool { return len(w.Namespaces) > 0 || !w.Selector.Empty() }

// Mistakes holds the first error that schemas reveal in each step, or in a step that it reads.
// The key nil stands for watch.when.
type Mistakes map[*Step]error

// Condition is one entry of the rule's conditions.
type Condition struct {
	Pos                     source.Pos
	Type                    string
	Status, Reason, Message *expr.Template
}

// Finalizer says what happens when a parent is deleted.
type Finalizer struct {
	Name        string
	Steps       []*Step
	RemoveFirst []string
	// OrdersRemovals is set if `needs` or a paced loop puts any two removals in an order.
	OrdersRemovals bool
	// Timeout is zero for none.
	Timeout time.Duration
}

// IsAlwaysNeeded reports whether every parent needs the finalizer, whatever its steps make.
func (f Finalizer) IsAlwaysNeeded() bool {
	return len(f.Steps) > 0 || len(f.RemoveFirst) > 0 || f.OrdersRemovals
}

// AllSteps returns the ordinary steps, then the finalizer's.
func (r *Rule) AllSteps() []*Step { return slices.Concat(r.Steps, r.Finalizer.Steps) }

// Step returns the step with that id, or nil.
func (r *Rule) Step(id string) *Step {
	for _, steps := range [...][]*Step{r.Steps, r.Finalizer.Steps} {
		for _, step := range steps {
			if step.ID == id {
				return step
			}
		}
	}
	return nil
}

// WritesStatus reports whether the rule writes to its parents' status.
func (r *Rule) WritesStatus() bool { return r.Status != nil || len(r.Conditions) > 0 }

// Reads returns what a pass may read of a variable: self, params or a step's id.
func (r *Rule) Reads(variable string) *object.Projection { return r.reads[variable] }

// ChildKinds returns the kinds that the rule's steps make.
func (r *Rule) ChildKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, step := range r.AllSteps() {
		for _, use := range step.Needs.Children {
			if !slices.Contains(kinds, use.GroupVersionKind) {
				kinds = append(kinds, use.GroupVersionKind)
			}
		}
	}
	return kinds
}

// KeepsState reports whether a step keeps records.
func (r *Rule) KeepsState() bool {
	return slices.ContainsFunc(r.AllSteps(), func(s *Step) bool { return s.Needs.KeepsState })
}

// MayAddFinalizer reports whether a parent may ever need the rule's finalizer.
func (r *Rule) MayAddFinalizer(parentIsNamespaced bool) bool {
	if r.Namespace != "" {
		return false
	}
	return r.Finalizer.IsAlwaysNeeded() || slices.ContainsFunc(r.Steps, func(s *Step) bool {
		return s.Needs.Undoes || (s.Needs.Patch != nil && s.Needs.Patch.MayAddFinalizer) ||
			(parentIsNamespaced && s.AnyNamespace && len(s.Needs.Children) > 0 && !s.Needs.Keeps)
	})
}

// IsSame reports whether running r in place of other would change nothing.
func (r *Rule) IsSame(other *Rule) bool {
	return r.Digest == other.Digest && r.IsObject == other.IsObject
}
