package chart

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/scaffold"
)

const (
	apiVersion = "charts.example.com/v1"
	// maxName leaves room for the endings that Kubernetes adds to a kind.
	maxName = 50
)

var nameWord = regexp.MustCompile(`[a-z0-9]+`)

// namesOf returns the names of the rule and of its parents' kind.
func namesOf(chart string) (name, kind string) {
	words := nameWord.FindAllString(strings.ToLower(chart), -1)
	if len(words) == 0 || words[0][0] <= '9' {
		words = append([]string{"chart"}, words...)
	}
	name = strings.Join(words, "-")
	name = strings.TrimSuffix(name[:min(len(name), maxName)], "-")
	kind = scaffold.KindName(name)
	// Clients take an object of such a kind for a list of objects.
	if strings.HasSuffix(kind, "List") {
		kind += "App"
	}
	return name, kind
}

func (p *plan) ruleFile() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `apiVersion: %s
kind: Rule
metadata:
  name: %s
spec:
  watch:
    apiVersion: %s # Use a domain of your own, here and in %s.
    kind: %s
  steps:
    - id: chart
      helm:
        chart: %s
        values: ${self.?spec}
`, rule.APIVersion, scaffold.Scalar(p.name), apiVersion, scaffold.SampleFile, scaffold.Scalar(p.kind), scaffold.Scalar(p.reference))
	if p.skipsHooks {
		out.WriteString("        hooks: skip # The chart has hooks, and they never run.\n")
	}
	p.writeApply(&out)
	out.WriteString(`  conditions:
    - type: Ready
  # A parent's spec is the chart's values. The defaults stay in the chart, and what is not listed here reaches it too.
  schema:
    prune: false
`)
	if len(p.fields) > 0 {
		out.WriteString("    spec:\n")
		writeFields(&out, p.fields, "      ")
	}
	return out.Bytes()
}

func (p *plan) writeApply(out *bytes.Buffer) {
	out.WriteString("    - id: objects\n      forEach: ${chart}\n      apply: ${item}\n")
	out.WriteString("      # adopt: true # Takes over the objects of a release that has the parent's name.\n")
	switch {
	case p.anyNamespace:
		out.WriteString("      anyNamespace: true\n")
	case slices.ContainsFunc(p.kinds, func(k childKind) bool { return k.isClusterScoped }) || slices.ContainsFunc(p.objects, p.isElsewhere):
		out.WriteString("      # anyNamespace: true # Cluster-scoped kinds and other namespaces need this.\n")
	}
	out.WriteString("      # Whoever may write a parent may get any object of these kinds. Any other kind fails the parent.\n      kinds:\n")
	isActive := func(k childKind) bool { return !k.isCommentedOut }
	if !slices.ContainsFunc(p.kinds, isActive) {
		out.WriteString("        - {apiVersion: v1, kind: ConfigMap} # The list may not be empty.\n")
	}
	for _, kind := range p.kinds {
		prefix := ""
		if kind.isCommentedOut {
			prefix = "# "
		}
		fmt.Fprintf(out, "        %s- {apiVersion: %s, kind: %s}\n", prefix, scaffold.Scalar(kind.GroupVersion().String()), scaffold.Scalar(kind.Kind))
	}
}

func writeFields(out *bytes.Buffer, fields []*field, indent string) {
	for _, f := range fields {
		if len(f.fields) > 0 {
			fmt.Fprintf(out, "%s%s:\n", indent, scaffold.Scalar(f.name))
			writeFields(out, f.fields, indent+"  ")
			continue
		}
		text := f.typeName
		if len(f.markers) > 0 {
			text += " | " + strings.Join(f.markers, " ")
		}
		fmt.Fprintf(out, "%s%s: %s\n", indent, scaffold.Scalar(f.name), scaffold.Scalar(text))
	}
}

func (p *plan) sampleFile() []byte {
	return fmt.Appendf(nil, `apiVersion: %s
kind: %s
metadata:
  name: %s # the release's name
spec: {} # the values that differ from the chart's own
`, apiVersion, scaffold.Scalar(p.kind), sampleName)
}

func (p *plan) testFile() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `apiVersion: %s
kind: RuleTest
rules: %s
tests:
  - name: what the sample gets
    parent: %s
    expect:
      steps:
`, rule.APIVersion, scaffold.RuleFile, scaffold.SampleFile)
	made := slices.DeleteFunc(slices.Clone(p.objects), func(o object.Object) bool { return p.kindOf(o.GVK()).isCommentedOut })
	switch {
	case p.failure != nil:
		out.WriteString("        # The chart needs values. Put them into the sample, and run `kindred test --update`.\n        chart: failed\n")
	case len(made) < len(p.objects):
		out.WriteString("        chart: ready\n        # Some kinds are commented out in the rule. After changing that, run `kindred test --update`.\n        objects: failed\n")
	default:
		out.WriteString("        chart: ready\n")
	}
	if len(made) == 0 {
		out.WriteString("      children: {}\n")
		return out.Bytes()
	}
	out.WriteString("      children:\n")
	var ids []object.ID
	for _, o := range made {
		id := o.ID()
		if p.kindOf(o.GVK()).isClusterScoped {
			id.Namespace = ""
		}
		ids = append(ids, id)
	}
	for _, name := range slices.Sorted(maps.Keys(ruletest.Names(ids, sampleNamespace))) {
		fmt.Fprintf(&out, "        %s: {}\n", scaffold.Scalar(name))
	}
	return out.Bytes()
}
