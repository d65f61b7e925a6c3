package rule

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// markSecrets finds the steps that handle a Secret's values.
func (r *Rule) markSecrets(statusSlots []Slot) {
	// Children and records store the keys of items, so what decides on their form may never change.
	r.followSecrets(statusSlots, (*expr.Template).WideReads)
	for _, step := range r.AllSteps() {
		step.HashesItems = step.Secret
	}
	r.followSecrets(statusSlots, (*expr.Template).Reads)
	for _, step := range r.AllSteps() {
		// What a request or a patch stores depends on it too.
		if step.Needs.KeepsState || step.Needs.Patch != nil {
			step.Secret = step.HashesItems
		}
	}
}

// followSecrets follows Secrets' values through the steps.
func (r *Rule) followSecrets(statusSlots []Slot, read reader) {
	r.secrets = map[string]*object.Projection{}
	if r.Watch.GroupVersion.Group == "" && (r.Watch.Kind == "Secret" || r.Watch.Resource == "secrets") {
		r.secrets[VarSelf] = (&object.Projection{}).Add("data")
	}
	readsSecret := func(slots []Slot) bool {
		return slices.ContainsFunc(slots, func(slot Slot) bool { return r.readsSecret(slot.Template, read) })
	}
	for _, step := range r.AllSteps() {
		secret := &object.Projection{}
		makesChildren := len(step.Needs.Children) > 0 || step.Needs.Patch != nil
		r.secrets[step.ID] = secret
		if step.Needs.touchesSecrets() {
			secret.Add("data")
		}
		if step.Needs.PatchesParent() {
			secret.Merge(r.secrets[VarSelf])
		}
		tainted := readsSecret(step.Slots)
		step.ReadsSecret = tainted
		step.Secret = tainted || (secret.At("data") != nil && makesChildren)
		if tainted && makesChildren {
			secret.Merge(r.secretFields(step, read))
		} else if tainted {
			secret.Add()
		}
	}
	r.StatusIsSecret = readsSecret(statusSlots)
}

// ReadsSecret reports whether a template of the rule reads a Secret's values, or a step's
// value or a child's field that was made from them. It does not look into loop variables.
func (r *Rule) ReadsSecret(t *expr.Template) bool { return r.readsSecret(t, (*expr.Template).Reads) }

func (r *Rule) readsSecret(t *expr.Template, read reader) bool {
	for name, reads := range read(t) {
		if reads.Overlaps(r.secrets[name]) {
			return true
		}
	}
	return false
}

// StepReadsSecret is ReadsSecret for a template of a step, which may read its loop's item.
func (r *Rule) StepReadsSecret(step *Step, t *expr.Template) bool {
	if !step.Secret {
		return false
	}
	item := t.Reads()[step.As]
	if item == nil || !r.ReadsSecret(step.ForEach) {
		return r.ReadsSecret(t)
	}
	// The items of a step's own list are secret only where that list is.
	if parts := step.ForEach.Parts(); len(parts) == 1 {
		if secret := r.secrets[strings.TrimSpace(parts[0].Expression.Text)]; secret != nil {
			return item.Overlaps(secret) || r.ReadsSecret(t)
		}
	}
	return true
}

// SecretFields returns the fields of a step's child that are made from a Secret's values.
func (r *Rule) SecretFields(step *Step) *object.Projection {
	return r.secretFields(step, (*expr.Template).Reads)
}

func (r *Rule) secretFields(step *Step, read reader) *object.Projection {
	secret := &object.Projection{}
	isSecretLoop := r.readsSecret(step.ForEach, read)
	manifest := step.Needs.Manifest
	if step.Needs.Patch != nil {
		manifest = step.Needs.Patch.Template
	}
	addFields(secret, manifest, nil, func(t *expr.Template) bool {
		return r.readsSecret(t, read) || (isSecretLoop && t.Reads()[step.As] != nil)
	})
	return secret
}

// SecretStatus returns the fields of the parent that are made from a Secret's values.
func (r *Rule) SecretStatus() *object.Projection {
	secret := &object.Projection{}
	addFields(secret, r.Status, []string{"status"}, r.ReadsSecret)
	for _, c := range r.Conditions {
		addFields(secret, c.Reason, []string{"status", "conditions", "reason"}, r.ReadsSecret)
		addFields(secret, c.Message, []string{"status", "conditions", "message"}, r.ReadsSecret)
	}
	return secret
}

func addFields(fields *object.Projection, t *expr.Template, path []string, chosen func(*expr.Template) bool) {
	if t == nil || !chosen(t) {
		return
	}
	keys, isMap := t.Keys()
	for _, key := range keys {
		addFields(fields, t.Field(key), append(slices.Clip(path), key), chosen)
	}
	for _, element := range t.Elements() {
		addFields(fields, element, path, chosen)
	}
	if !isMap && len(t.Elements()) == 0 {
		fields.Add(path...)
	}
}
