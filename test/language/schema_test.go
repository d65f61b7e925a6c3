package language

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/test/harness"
)

const markersRule = `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: markers}
spec:
  watch: {apiVersion: markers.schema.test/v1, kind: Gizmo}
  schema:
    types:
      Port: {name: string | required=true, number: integer | default=80 immutable=true}
      Range: {min: integer | default=1, max: integer | default=3}
    spec:
      id: string | required=true immutable=true pattern="^\\w+$" minLength=2 maxLength=4
      size: integer | default=2 minimum=1 maximum=3
      ratio: float | default=0.5
      mode: string | enum="a,b"
      tags: '[]string | uniqueItems=true minItems=1 maxItems=2 default=["x"]'
      ports: "[]Port | listType=map listMapKey=name maxItems=5"
      range: Range | validation="self.min <= self.max"
      limits: map[string]integer
      values: object
      ingress: {tls: {enabled: boolean | default=false}}
    shortNames: [giz]
    columns: {Size: .status.size, Deep: .status.values.deep}
  steps:
    - {id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {id: "${self.spec.id}"}}}
    - {id: each, forEach: [1, 2], when: "${item > 1}", value: "${item}"}
    - {id: skipped, when: "${self.spec.size > 5}", value: text}
  status:
    size: ${self.spec.size}
    ratio: ${self.spec.ratio * 2.0}
    values: ${self.spec.?values}
    data: ${config.data}
    each: ${each}
    skipped: ${skipped}
    gaps: ${self.spec.?values.?gaps.orValue([]) + [2]}
    mixed: [1, a, {b: true}]
    span: ${duration('90s')}
    ports: "${self.spec.?ports.orValue([]).map(p, {'at': p.number})}"
`

func TestTheServerEnforcesASchemaAndKeepsTheStatus(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	rules := "--rules=" + e.File("markers.yaml", markersRule)
	parent := e.File("gizmo.yaml", "{apiVersion: markers.schema.test/v1, kind: Gizmo, metadata: {name: one}, spec: {id: ab}}")
	if diff := e.Kindred("diff", rules, "-f", parent, "-n", e.Namespace); !strings.Contains(diff.Stdout, "gizmos.markers.schema.test") || !strings.Contains(diff.Stdout, "id: ab") {
		t.Errorf("diff shows no CRD or no child: %s", diff)
	}
	k := e.Start(harness.Operator{Text: markersRule, Probes: true})
	k.WaitReady()
	gizmo := func(name, spec string) object.Object {
		return e.Object("{apiVersion: markers.schema.test/v1, kind: Gizmo, metadata: {name: " + name + "}, " + spec + "}")
	}
	e.ApplyObjects(gizmo("one", "spec: {id: ab, ports: [{name: web}], values: {deep: [7], gaps: [1, null]}}"))
	e.Wait("Gizmo", "one", harness.Condition("Ready", "True"))
	e.Expect("Gizmo", "one",
		harness.Has("spec: {size: 2, tags: [x], range: {min: 1, max: 3}, ingress: {tls: {enabled: false}}}"),
		harness.Has("status: {size: 2, ratio: 1, values: {deep: [7]}, data: {id: ab}, gaps: [1, 2], mixed: [1, a, {b: true}], ports: [{at: 80}], span: 1m30s}"))
	if table := strings.Join(strings.Fields(e.Kubectl("get", "giz")), " "); !strings.HasPrefix(table, "NAME READY DEEP SIZE AGE one True [7] 2 ") {
		t.Errorf("kubectl shows %s", table)
	}
	if tree := e.Kindred("tree", "gizmo/one", rules, "-n", e.Namespace); !strings.Contains(tree.Stdout, "ConfigMap") {
		t.Errorf("tree shows no child: %s", tree)
	}
	if strings.Contains(k.Logs(), "left out") {
		t.Errorf("a part of the status was dropped:\n%s", k.Logs())
	}

	for _, c := range [][3]string{
		{"two", "", "spec: Required"},
		{"two", "spec: {}", "spec.id: Required"},
		{"two", "spec: {id: a}", "at least 2 chars"},
		{"two", "spec: {id: abcde}", "spec.id: Too long"},
		{"two", "spec: {id: a-b}", "should match"},
		{"two", "spec: {id: ab, size: 0}", "greater than or equal to 1"},
		{"two", "spec: {id: ab, size: 4}", "less than or equal to 3"},
		{"two", "spec: {id: ab, mode: c}", "Unsupported value"},
		{"two", "spec: {id: ab, tags: []}", "at least 1 items"},
		{"two", "spec: {id: ab, tags: [a, b, c]}", "spec.tags: Too many"},
		{"two", "spec: {id: ab, tags: [a, a]}", "uplicate"},
		{"two", "spec: {id: ab, ports: [{name: a}, {name: a}]}", "uplicate"},
		{"two", "spec: {id: ab, range: {min: 4}}", "self.min <= self.max"},
		{"two", "spec: {id: ab, limits: {a: b}}", "limits.a"},
		{"one", "spec: {id: cd}", "immutable"},
		{"one", "spec: {id: ab, ports: [{name: web, number: 81}]}", "immutable"},
	} {
		if _, err := e.TryApply(gizmo(c[0], c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: want %s, got %v", c[1], c[2], err)
		}
	}
}

// randomField returns a field's type and markers, which need not suit each other.
func randomField(random *rand.Rand, types ...string) string {
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	name := pick("", "", "", "[]", "[]", "map[string]", "[][]") + pick(append(types, "string", "integer", "float", "object", "any")...)
	markers := []string{"required=true", "immutable=true", `validation="self == self"`}
	switch {
	case name[0] == '[':
		markers = append(markers, "uniqueItems=true", "listType=map listMapKey=a", "listType=atomic", "maxItems=3", "minItems=1", "default=[]", "default=[{}]", `validation="self.all(x, x in self)"`)
	case name == "string":
		markers = append(markers, "default=a", `enum="a,b"`, "maxLength=5", "minLength=2", `validation="self.matches('a+')"`)
	case name == "integer" || name == "float":
		markers = append(markers, "default=1", "minimum=2", `enum="1,2"`, "maximum=1")
	default:
		markers = append(markers, "default={}", `default={"a":1}`, `validation="has(self.a)"`)
	}
	name += " |"
	for range random.IntN(3) {
		name += " " + pick(markers...)
	}
	return fmt.Sprintf("%q", name)
}

func TestTheServerTakesEverySchemaThatLoads(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	crds := e.Resource("CustomResourceDefinition")
	random := rand.New(rand.NewPCG(1, 2))
	loaded := 0
	const tries = 300
	for range tries {
		text := fmt.Sprintf(`{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: random}, spec: {watch: {apiVersion: random.schema.test/v1, kind: Trial},
  schema: {types: {A: {a: %s}, B: %s}, spec: {a: %s}}}}`, randomField(random), randomField(random, "A", "A", "A"), randomField(random, "A", "A", "B", "B", "B"))
		set, err := rule.Load([]source.File{{Name: "random.yaml", Data: []byte(text)}}, rule.Options{})
		if err != nil {
			continue
		}
		loaded++
		made, err := crd.For(set.Rules[0])
		if err == nil {
			_, err = crds.Create(t.Context(), &unstructured.Unstructured{Object: made}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		}
		if err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
	if loaded < tries/4 || loaded == tries {
		t.Errorf("%d of %d schemas load, so the test shows little", loaded, tries)
	}
}
