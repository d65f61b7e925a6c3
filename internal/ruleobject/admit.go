package ruleobject

import (
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/rule"
)

// Candidate is one rule object. Either rule may be nil.
type Candidate struct {
	// Written is the object as it is now, and LastGood what has run for it so far.
	Written, LastGood *rule.Rule
	IsDeleting        bool
}

// Verdict says what runs for a Candidate.
type Verdict struct {
	// Rule is nil if nothing does.
	Rule *rule.Rule
	// Err says why Written does not.
	Err error
}

// Admit decides which objects run beside the files' rules. The candidates come oldest first. What runs
// already goes before what is new, so that a change of one object never displaces another.
func Admit(files []*rule.Rule, candidates []Candidate) []Verdict {
	verdicts := make([]Verdict, len(candidates))
	clashOf := func(i int, r *rule.Rule) error {
		for _, other := range files {
			if err := clash(r, other); err != nil {
				return err
			}
		}
		for j, other := range verdicts {
			if j == i || other.Rule == nil {
				continue
			}
			if err := clash(r, other.Rule); err != nil {
				return err
			}
		}
		return nil
	}
	admit := func(indexes []int) {
		for _, i := range indexes {
			if r := candidates[i].LastGood; r != nil && clashOf(i, r) == nil {
				verdicts[i].Rule = r
			}
		}
		// One rule's change may end its clash with a rule that was looked at before.
		for again := true; again; {
			again = false
			for _, i := range indexes {
				r := candidates[i].Written
				if r == nil || r == verdicts[i].Rule {
					continue
				}
				verdicts[i].Err = clashOf(i, r)
				if verdicts[i].Err == nil {
					verdicts[i].Rule = r
					again = true
				}
			}
		}
	}
	// A renamed rule takes over the finalizers that its old object waits for, so that one must give way.
	var staying, renamed []int
	for i, c := range candidates {
		if c.IsDeleting && hasSuccessor(c, candidates) {
			renamed = append(renamed, i)
		} else {
			staying = append(staying, i)
		}
	}
	admit(staying)
	admit(renamed)
	return verdicts
}

func hasSuccessor(old Candidate, candidates []Candidate) bool {
	succeeds := func(next, r *rule.Rule) bool {
		return next != nil && r != nil && slices.Contains(next.Formerly, r.Name)
	}
	return slices.ContainsFunc(candidates, func(c Candidate) bool {
		return succeeds(c.Written, old.Written) || succeeds(c.Written, old.LastGood)
	})
}

// clash says why r cannot run beside other, if it cannot.
func clash(r, other *rule.Rule) error {
	switch {
	case r.Name == other.Name:
		return fmt.Errorf("metadata.name: the rule %s is also in kindred's files; this object takes over once you remove the rule from those files", other.Title())
	case r.HasName(other.Name):
		return fmt.Errorf("spec.formerly: the rule %s is still loaded: delete it, or the two would fight over its children", other.Title())
	case other.HasName(r.Name):
		return fmt.Errorf("metadata.name: the rule %s lists this name under `formerly`, and has its children", other.Title())
	case slices.ContainsFunc(r.Formerly, other.HasName):
		return fmt.Errorf("spec.formerly: the rule %s lists the same name: only one rule can have its children", other.Title())
	case r.Finalizer.Name != "" && r.Finalizer.Name == other.Finalizer.Name && watchesSameKind(r.Watch, other.Watch):
		return fmt.Errorf("spec.finalizer.name: the rule %s puts the finalizer %s on the same kind: each needs its own", other.Title(), r.Finalizer.Name)
	}
	return nil
}

// watchesSameKind errs towards yes where one rule names the kind and the other the resource.
func watchesSameKind(a, b rule.Watch) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	return a.GroupVersion.Group == b.GroupVersion.Group && !differ(a.Kind, b.Kind) && !differ(a.Resource, b.Resource)
}
