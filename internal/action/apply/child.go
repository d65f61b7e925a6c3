package apply

import (
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// maxDepth ends a chain of rules whose children are parents again.
const maxDepth = 10

// child is the work on one object in one pass.
type child struct {
	*apply
	target
	run     *action.Run
	history *action.History
	labels  object.OwnershipLabels
	// referenced is set when the child carries an owner reference to the parent.
	referenced bool
	// adopt is set if the step says so, or the object is offered to this parent.
	adopt bool
	// content is nil until it is needed.
	content object.Object
}

func (a *apply) newChild(r *action.Run, t target) *child {
	if a.followsChart && object.IsKeptByHelm(t.rendered) {
		kept := *a
		kept.keep = true
		a = &kept
	}
	c := &child{apply: a, target: t, run: r, adopt: a.adopt, history: r.History(t.id)}
	c.referenced = !a.keep && !r.Step.Final && object.CanReference(r.Parent.ID.Key, t.id.Key)
	c.labels = object.OwnershipLabels{Owner: r.Parent.Owner, Parent: r.Parent.ID.Encode(), Step: r.Step.Key(), Item: r.Item, Depth: r.Parent.Depth + 1}
	if a.keep {
		c.labels.Keep = object.KeepHeld
	} else {
		c.labels.Order = r.Step.Order
		c.labels.Order.Position = r.Position
	}
	return c
}

// prepare renders the content and its hash, once.
func (c *child) prepare() error {
	if c.content != nil {
		return nil
	}
	content, err := c.apply.content(c.run, c.target)
	if err != nil {
		return err
	}
	c.content = content
	c.labels.Hash = c.hash(c.labels.Step, c.keep, c.referenced, c.labels.Depth)
	if c.id.Group == "rbac.authorization.k8s.io" && c.id.Kind == "ClusterRole" && content["aggregationRule"] != nil {
		// The aggregation controller overwrites these, whatever they are.
		delete(content, "rules")
	}
	return nil
}

// hash digests the content and the step's settings. Children store it: what goes into it may never change.
func (c *child) hash(step string, keep, referenced bool, depth int) string {
	return object.Digest([]any{c.enforced(), step, keep, referenced, int64(depth)})
}

// enforced returns the content that is kept as the rule says.
func (c *child) enforced() object.Object {
	content := c.content
	for _, path := range c.ignore {
		content = path.With(content, nil)
	}
	return content
}

// withOwnership returns content with the ownership labels and the owner reference.
func (c *child) withOwnership(content object.Object) object.Object {
	o := copyMetadata(content)
	c.labels.Stamp(o)
	metadata := o.Map("metadata")
	metadata["ownerReferences"] = c.references(o)
	if metadata["ownerReferences"] == nil {
		delete(metadata, "ownerReferences")
	}
	return o
}

// references returns o's owner references with the parent's put right, or nil if there are none.
func (c *child) references(o object.Object) any {
	parent := c.run.Parent
	given, _ := o.Get("metadata", "ownerReferences").([]any)
	references := slices.DeleteFunc(slices.Clone(given), func(reference any) bool {
		fields, _ := reference.(map[string]any)
		return fields["uid"] == string(parent.Owner.ParentUID)
	})
	if c.referenced {
		references = append(references, c.run.Rule.ReferenceTo(parent.Object))
	}
	if len(references) == 0 {
		return nil
	}
	return references
}

// hasOwnership reports whether live has the right ownership labels and owner reference.
func (c *child) hasOwnership(live *object.Observed) bool {
	found := live.Ownership.Labels
	return live.Ownership.Intact && found.Parent == c.labels.Parent && found.Step == c.labels.Step && found.Keep == c.labels.Keep &&
		found.Order == c.labels.Order && c.isReferenced(live) == c.referenced
}

func (c *child) isReferenced(live *object.Observed) bool {
	return live.Ownership.Controller.UID == c.labels.ParentUID
}

// isCurrent reports whether applying would change nothing.
func (c *child) isCurrent(live *object.Observed) bool {
	if live.Ownership.Labels.Hash != c.labels.Hash || !c.hasOwnership(live) {
		return false
	}
	if c.history.SettledHash == c.labels.Hash && c.history.SettledFields == live.Fields() {
		return true
	}
	return live.Fields().Covers(c.withOwnership(c.enforced()), c.kind.Custom)
}

// recordSettled remembers the result of a write whose managed fields look like drift, so that it is not repeated.
func (c *child) recordSettled(live *object.Observed) {
	c.history.SettledHash, c.history.SettledFields = "", ""
	if !c.createOnly && !c.isCurrent(live) {
		c.history.SettledHash, c.history.SettledFields = c.labels.Hash, live.Fields()
	}
}
