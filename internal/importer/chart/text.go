package chart

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/importer"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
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
	for word := range strings.SplitSeq(name, "-") {
		kind += strings.ToUpper(word[:1]) + word[1:]
	}
	// Clients take an object of such a kind for a list of objects.
	if strings.HasSuffix(kind, "List") {
		kind += "App"
	}
	return name, kind
}

// scalar returns a string as YAML on one line.
func scalar(text string) string {
	out, err := source.Marshal(text)
	if err != nil || bytes.Count(out, []byte("\n")) > 1 {
		return fmt.Sprintf("%q", text)
	}
	return strings.TrimSpace(string(out))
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
`, rule.APIVersion, scalar(p.name), apiVersion, importer.SampleFile, scalar(p.kind), scalar(p.reference))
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
		fmt.Fprintf(out, "        %s- {apiVersion: %s, kind: %s}\n", prefix, scalar(kind.GroupVersion().String()), scalar(kind.Kind))
	}
}

func writeFields(out *bytes.Buffer, fields []*field, indent string) {
	for _, f := range fields {
		if len(f.fields) > 0 {
			fmt.Fprintf(out, "%s%s:\n", indent, scalar(f.name))
			writeFields(out, f.fields, indent+"  ")
			continue
		}
		text := f.typeName
		if len(f.markers) > 0 {
			text += " | " + strings.Join(f.markers, " ")
		}
		fmt.Fprintf(out, "%s%s: %s\n", indent, scalar(f.name), scalar(text))
	}
}

func (p *plan) sampleFile() []byte {
	return fmt.Appendf(nil, `apiVersion: %s
kind: %s
metadata:
  name: %s # the release's name
spec: {} # the values that differ from the chart's own
`, apiVersion, scalar(p.kind), sampleName)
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
`, rule.APIVersion, importer.RuleFile, importer.SampleFile)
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
	var names []string
	for _, o := range made {
		names = append(names, p.testName(o, made))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		fmt.Fprintf(&out, "        %s: {}\n", scalar(name))
	}
	return out.Bytes()
}

// testName returns what a RuleTest calls a child.
func (p *plan) testName(o object.Object, all []object.Object) string {
	kind := p.kindOf(o.GVK())
	name := kind.Kind
	if slices.ContainsFunc(all, func(other object.Object) bool {
		return other.GVK().Kind == kind.Kind && other.GVK().Group != kind.Group
	}) {
		name = kind.GroupKind().String()
	}
	if !kind.isClusterScoped && p.isElsewhere(o) {
		name += "/" + o.Text("metadata", "namespace")
	}
	return name + "/" + o.Name()
}
