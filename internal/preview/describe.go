package preview

import (
	"regexp"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// assigned stands for what the server chooses anew for each creation.
const assigned = "(assigned on creation)"

var tokenVolume = regexp.MustCompile(`^kube-api-access-[a-z0-9]{5}$`)

// describe returns what an entry comes to, and whether that is any change.
func (pc *planClient) describe(id object.ID, e *entry) (Change, bool) {
	c := Change{Verb: Update, APIVersion: e.kind.APIVersion(), ID: id, Local: e.local}
	before, after := tidy(e.before), tidy(e.after)
	if e.hasFields && id != pc.plan.Parent {
		addChangedStatus(before, after, e)
	}
	switch {
	case before == nil && after == nil:
		return c, false
	case before == nil:
		c.Verb = Create
	case after == nil:
		c.Verb = Delete
	case e.sent != nil:
		c.Verb = Replace
	case object.Equal(map[string]any(before), map[string]any(after)):
		return c, false
	}
	if e.sent != nil {
		after = withoutAssigned(after, e)
	}
	for _, o := range [...]object.Object{before, after} {
		// A Secret's hash would let a weak value be guessed.
		delete(o.Map("metadata", "annotations"), object.AnnotationHash)
		delete(o.Map("metadata", "annotations"), object.AnnotationPatches)
		if e.hasFields && len(o.Map("metadata", "annotations")) == 0 {
			delete(o.Map("metadata"), "annotations")
		}
		// The ownership labels say something only when an object changes hands.
		if c.Verb != Update || object.OwnershipLabelsOf(e.before).Owner == pc.owner && pc.sameOwnership(e) {
			pc.removeOwnership(o)
		}
	}

	secret := pc.secretFields()
	if object.IsSecret(id.GroupKind) {
		secret.Add("data").Add("stringData")
		pc.learn(e.before, e.after)
	}
	if e.hasFields {
		secret.Merge(pc.secretPatchFields(id))
	}
	isRandom := false
	for _, o := range [...]object.Object{e.before, e.after} {
		if step := pc.stepLabeled(object.OwnershipLabelsOf(o).Step); step != nil {
			secret.Merge(pc.rule.SecretFields(step))
			isRandom = isRandom || step.Needs.Manifest.IsRandom()
		}
	}
	if !isRandom {
		c.stamp = object.OwnershipLabelsOf(e.after).Hash
	}
	c.Before, c.After = pc.masker().objects(before, after, secret)
	c.ID = pc.shown(id, secret)
	return c, true
}

func (pc *planClient) sameOwnership(e *entry) bool {
	before, after := *observe(e.before).Ownership, *observe(e.after).Ownership
	before.Labels.Hash, after.Labels.Hash = "", ""
	return before.Labels == after.Labels && before.Controller == after.Controller
}

// stepLabeled returns the step that a child's step label names, or nil.
func (pc *planClient) stepLabeled(mark string) *rule.Step {
	steps := pc.rule.AllSteps()
	if i := slices.IndexFunc(steps, func(step *rule.Step) bool { return step.Key() == mark }); i >= 0 {
		return steps[i]
	}
	return nil
}

// tidy returns a copy of o without what the server keeps for itself.
func tidy(o object.Object) object.Object {
	o = o.Clone()
	delete(o, "status")
	metadata := o.Map("metadata")
	for _, key := range [...]string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		delete(metadata, key)
	}
	// That of a Secret repeats its values.
	delete(metadata.Map("annotations"), "kubectl.kubernetes.io/last-applied-configuration")
	// Servers before 1.34 write a null creationTimestamp into every template.
	for _, path := range [...]string{"spec.template", "spec.jobTemplate", "spec.jobTemplate.spec.template"} {
		if inner := o.Map(strings.Split(path+".metadata", ".")...); inner["creationTimestamp"] == nil {
			delete(inner, "creationTimestamp")
		}
	}
	return o
}

func (pc *planClient) removeOwnership(o object.Object) {
	object.RemoveOwnershipLabels(o)
	references, _ := o.Get("metadata", "ownerReferences").([]any)
	references = slices.DeleteFunc(references, func(reference any) bool {
		fields, _ := reference.(map[string]any)
		return fields["uid"] == string(pc.owner.ParentUID)
	})
	delete(o.Map("metadata"), "ownerReferences")
	if len(references) > 0 {
		o.Set(references, "metadata", "ownerReferences")
	}
}

// withoutAssigned blanks what a dry run has made up, and the real creation would not repeat.
func withoutAssigned(o object.Object, e *entry) object.Object {
	ips := o.Strings("spec", "clusterIPs")
	if e.sent.Get("spec", "clusterIP") != nil || e.sent.Get("spec", "clusterIPs") != nil {
		ips = nil
	}
	o = rewrite(o, func(text string) string {
		switch {
		case text == string(e.after.UID()), slices.Contains(ips, text):
			return assigned
		case tokenVolume.MatchString(text):
			return strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz0123456789") + assigned
		}
		return text
	})
	asked := e.sent.Maps("spec", "ports")
	for i, port := range o.Maps("spec", "ports") {
		if port["nodePort"] != nil && i < len(asked) && asked[i]["nodePort"] == nil {
			port["nodePort"] = assigned
		}
	}
	return o
}

// describeParent returns the changes of the parent's finalizers and status.
func (pc *planClient) describeParent() (changes []Change) {
	add := func(verb Verb, secret *object.Projection, path ...string) {
		part := func(o object.Object) object.Object {
			part := object.Object{}
			if value := o.Get(path...); !object.IsEmpty(value) {
				part.Set(object.CloneValue(value), path...)
			}
			return part
		}
		if before, after := part(pc.origin), part(pc.parent); !object.Equal(map[string]any(before), map[string]any(after)) {
			c := Change{Verb: verb, APIVersion: pc.kind.APIVersion(), ID: pc.shown(pc.plan.Parent, nil), Local: pc.parentLocal}
			c.Before, c.After = pc.masker().objects(before, after, secret)
			changes = append(changes, c)
		}
	}
	add(Finalizers, nil, "metadata", "finalizers")
	add(Status, pc.secretFields().Merge(pc.rule.SecretStatus()), "status")
	return changes
}
