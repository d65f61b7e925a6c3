package rule

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Charts returns the attachments of the rule's `helm` steps.
func (r *Rule) Charts() []Attachment {
	return slices.DeleteFunc(slices.Clone(r.Attachments), func(a Attachment) bool { return a.Kind != ChartKind })
}

// HasChart reports whether the rule has a `helm` step.
func (r *Rule) HasChart() bool { return len(r.Charts()) > 0 }

// MayLack reports whether the rule is whole on a cluster without a kind. That holds for one that is only among the
// `kinds` for a chart, which lists what any values could bring out. A parent that does ask for it says so itself.
func (r *Rule) MayLack(gvk schema.GroupVersionKind) bool {
	has := func(uses []Use) bool {
		return slices.ContainsFunc(uses, func(use Use) bool { return use.GroupVersionKind == gvk })
	}
	return r.HasChart() && !slices.ContainsFunc(r.AllSteps(), func(step *Step) bool {
		return has(step.Needs.Lookups) || has(step.Needs.Patched()) || (len(step.Needs.Children) == 1 && has(step.Needs.Children))
	})
}
