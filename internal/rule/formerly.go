package rule

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/source"
)

// HasName reports whether a stored name is the rule's, or was formerly.
func (r *Rule) HasName(name string) bool { return name == r.Name || slices.Contains(r.Formerly, name) }

// WithoutRenamed leaves out each rule from a file that another rule lists under `formerly`. It may change rules.
func WithoutRenamed(rules []*Rule) []*Rule {
	var former []string
	for _, r := range rules {
		former = append(former, r.Formerly...)
	}
	return slices.DeleteFunc(rules, func(r *Rule) bool { return !r.IsObject && slices.Contains(former, r.Name) })
}

// MayHaveBeen returns what `formerly` would list for a stored name, or "" if the rule cannot have had it.
func (r *Rule) MayHaveBeen(stored string) string {
	name, _, _ := strings.Cut(stored, ".")
	if StoredName(r.Namespace, name) != stored {
		return ""
	}
	return name
}

// compileFormerly takes a NamespacedRule's former names to be of its own namespace.
func (c *compiler) compileFormerly(n *source.Node) {
	r := c.rule
	for _, item := range n.Elements() {
		stored := StoredName(r.Namespace, item.Text())
		switch name := item.Text(); {
		case c.problems.IsFull():
		case len(validation.IsDNS1123Label(name)) > 0:
			c.problems.Addf(item.Pos, "`formerly` lists names of rules, which are DNS labels")
		case stored == r.Name:
			c.problems.Addf(item.Pos, "`%s` is this rule's own name: `formerly` lists the names that it had before", name)
		case r.HasName(stored):
			c.problems.Addf(item.Pos, "`%s` is listed twice", name)
		default:
			r.Formerly = append(r.Formerly, stored)
		}
	}
}

// checkFormerNames refuses a former name for which two rules would compete.
func checkFormerNames(rules []*Rule, problems *source.Problems) {
	for i, r := range rules {
		for _, item := range r.Node.Get("spec").Get("formerly").Elements() {
			name := StoredName(r.Namespace, item.Text())
			for j, other := range rules {
				switch {
				case i == j || !slices.Contains(r.Formerly, name):
				case other.Name == name:
					problems.Addf(item.Pos, "rule `%s` is still loaded, at %s: take it out, or the two would fight over its children", other.Title(), other.Node.Pos)
				case j < i && other.HasName(name):
					problems.Addf(item.Pos, "rule `%s` was formerly `%s` too: only one rule can have its children", other.Title(), item.Text())
				}
			}
		}
	}
}
