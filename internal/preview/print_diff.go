package preview

import (
	"fmt"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// Diff returns a plan as a unified diff, with a line of words ahead of each part.
func (p Printer) Diff(plan *Plan) string {
	var out strings.Builder
	heading := []span{{bold, "# " + plan.Name()}}
	if plan.Above != nil {
		heading = append(heading, span{faint, ", a child of " + plan.Above.Parent.String()})
	}
	p.line(&out, "", "  ", heading...)
	out.WriteString(p.Changes(plan.Changes))
	for _, request := range plan.Requests {
		p.line(&out, "", "  ", request.headline()...)
		details := request.Details.Clone()
		for _, inTitle := range [...]string{"endpoint", "method", "path"} {
			delete(details, inTitle)
		}
		if request.Details == nil {
			p.line(&out, "    ", "    ", span{faint, "(withheld, as it may hold a Secret's values)"})
		}
		for line := range strings.Lines(yamlOf(details)) {
			out.WriteString("    " + line)
		}
	}
	p.events(&out, "", plan)
	return out.String()
}

// Changes returns the part of a diff that is about objects.
func (p Printer) Changes(changes []Change) string {
	var out strings.Builder
	for _, c := range changes {
		p.line(&out, "", "  ", c.headline()...)
		label := func(side string, o object.Object) string {
			if o == nil {
				return "/dev/null"
			}
			return printable(path.Join(side, c.ID.GroupKind.String(), c.ID.Namespace, c.ID.Name))
		}
		n := 0
		for line := range strings.Lines(udiff.Unified(label("live", c.Before), label("planned", c.After), yamlOf(c.Before), yamlOf(c.After))) {
			shade := map[byte]colour{'-': red, '+': green, '@': cyan}[line[0]]
			n++
			if n <= 2 {
				shade = faint
			}
			out.WriteString(p.paint(shade, strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return out.String()
}

func yamlOf(o object.Object) string {
	if len(o) == 0 {
		return ""
	}
	text, err := source.Marshal(map[string]any(o))
	if err != nil {
		return "# " + printable(err.Error()) + "\n"
	}
	return string(text)
}

// Count returns the line that sums up some plans and the changes of CRDs.
func (p Printer) Count(crds []Change, plans []*Plan) string {
	verbs := map[Verb]int{}
	for _, c := range crds {
		verbs[c.Verb]++
	}
	var requests, events, affected int
	for _, plan := range plans {
		for _, c := range plan.Changes {
			verbs[c.Verb]++
		}
		requests += len(plan.Requests)
		events += len(plan.Events)
		if !plan.IsEmpty() {
			affected++
		}
	}
	var parts []string
	for _, verb := range [...]Verb{Create, Update, Replace, Delete} {
		if verbs[verb] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", verbs[verb], verb))
		}
	}
	for i, n := range [...]int{verbs[Status], verbs[Finalizers], requests, events} {
		if n > 0 {
			parts = append(parts, count(n, [...]string{"status change", "finalizer change", "request", "Event"}[i]))
		}
	}
	text := fmt.Sprintf("%d of %s: %s", affected, count(len(plans), "parent"), strings.Join(parts, ", "))
	if len(parts) == 0 {
		text = count(len(plans), "parent") + ": no changes"
	}
	var out strings.Builder
	p.line(&out, "", "  ", span{bold, text})
	return out.String()
}
