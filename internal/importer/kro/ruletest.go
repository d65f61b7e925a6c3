package kro

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

const testHead = scaffold.TestComment + `
# The values under ` + "`observed` and `patch`" + ` are made up: they stand for what other controllers report.
apiVersion: %s
kind: RuleTest
rules: %s
tests:
  - name: the sample gets its children in order
    parent: %s
`

// testWriter runs the rule on the sample, and records each pass as a rule test has it.
type testWriter struct {
	*simulate.Session
	catalog   *schema.Catalog
	wanted    []wantedField
	namespace string
	// shown holds the children whose fields an earlier pass expects.
	shown map[object.ID]bool
}

func (c *converter) sampleAndTest(ctx context.Context, r *rule.Rule, catalog *schema.Catalog, actions action.Registry) (sample, test []byte, err error) {
	wanted := wantedFields(c.expressions)
	parent := sampleOf(r, catalog.Type(r.Watch.GroupVersion.WithKind(r.Watch.Kind)), wanted)
	session, _, err := simulate.NewStore(catalog, "default", nil).Session(r, actions, parent)
	if err != nil {
		c.refuse(nil, "cannot generate a sample %s that the schema accepts: %v; give those fields a default, and import again", r.Watch.Kind, err)
		return nil, nil, c.problems.Err()
	}
	w := &testWriter{Session: session, catalog: catalog, wanted: wanted, namespace: session.Parent().Namespace(), shown: map[object.ID]bool{}}
	passes, last := w.run(ctx, r)
	if last.State != engine.Ready {
		c.note(nil, "the test stops before the sample is ready, as its values are made up: %s", last.Message)
	}
	if len(passes) > 1 {
		passes[0]["then"] = passes[1:]
	}
	test = fmt.Appendf(nil, testHead, rule.APIVersion, scaffold.RuleFile, scaffold.SampleFile)
	if test, err = appendPass(test, passes[0], "    ", "    "); err != nil {
		return nil, nil, err
	}
	sample, err = source.Marshal(map[string]any(parent))
	return sample, test, err
}

// appendPass writes the keys of a pass in the order in which they take effect.
func appendPass(out []byte, pass object.Object, firstIndent, indent string) ([]byte, error) {
	for _, key := range []string{"observed", "patch", "delete", "expect"} {
		if object.IsEmpty(pass[key]) {
			continue
		}
		data, err := source.Marshal(map[string]any{key: pass[key]})
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			out = append(out, firstIndent+line...)
			firstIndent = indent
		}
	}
	then, _ := pass["then"].([]object.Object)
	if len(then) > 0 {
		out = append(out, indent+"then:\n"...)
	}
	for _, next := range then {
		var err error
		if out, err = appendPass(out, next, indent+"  - ", indent+"    "); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// run goes on for as long as the children have more to report, and then deletes the parent.
func (w *testWriter) run(ctx context.Context, r *rule.Rule) (passes []object.Object, last *simulate.Result) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	pass := object.Object{"observed": w.observe(r)}
	for range len(r.Steps) + 2 {
		result := w.Pass(ctx, now)
		failures := result.Failures()
		if len(failures) > 0 && last != nil {
			// A value that was made up does not suit the rule.
			return passes, last
		}
		last = result
		pass["expect"] = w.expect(result, failures)
		passes = append(passes, pass)
		if len(failures) > 0 {
			return passes, last
		}
		patches := w.report(result)
		if len(patches) == 0 {
			break
		}
		pass = object.Object{"patch": patches}
	}
	w.DeleteParent(now)
	expect := map[string]any{"state": "gone"}
	if w.Parent() != nil {
		result := w.Pass(ctx, now)
		if len(result.Failures()) > 0 {
			return passes, last
		}
		if w.Parent() != nil {
			expect["state"] = string(result.State)
		}
		removed := []any{}
		names := ruletest.Names(slices.Concat(w.Children(), result.Deleted), w.namespace)
		for _, name := range slices.Sorted(maps.Keys(names)) {
			if slices.Contains(result.Deleted, names[name]) {
				removed = append(removed, name)
			}
		}
		expect["removed"] = removed
	}
	return append(passes, object.Object{"delete": true, "expect": expect}), last
}

// observe makes up the objects that get steps look for, where the parent alone names them.
func (w *testWriter) observe(r *rule.Rule) (observed []any) {
	vars := expr.Bind(r.ParamVars(), rule.VarSelf, expr.Data(w.Parent(), rule.VarSelf))
	for _, step := range r.Steps {
		if step.ActionName != "get" {
			continue
		}
		var problems source.Problems
		template := expr.NewEnv().With(rule.VarSelf).Template(step.Node.Get("get"), &problems)
		if len(problems) > 0 {
			continue
		}
		value, _ := template.JSON(vars)
		query, _ := value.(map[string]any)
		if object.Object(query).Text("name") == "" {
			continue
		}
		o := object.Object{"apiVersion": query["apiVersion"], "kind": query["kind"]}
		for _, key := range []string{"name", "namespace"} {
			if query[key] != nil {
				o.Set(query[key], "metadata", key)
			}
		}
		w.addWanted(o, step.ID)
		w.Put(o.Clone())
		observed = append(observed, map[string]any(o))
	}
	return observed
}

func (w *testWriter) addWanted(o object.Object, stepID string) {
	for _, field := range w.wanted {
		if field.root == stepID {
			field.addTo(o, w.catalog.Type(o.GVK()))
		}
	}
}

// report gives the children the fields that the rule waits for, and returns the patches that do so.
func (w *testWriter) report(result *simulate.Result) map[string]any {
	patches := map[string]any{}
	for name, step := range w.children(result) {
		before := w.Get(step.Child)
		after := before.Clone()
		w.addWanted(after, step.Step.ID)
		if patch := object.MergePatch(before, after); len(patch) > 0 {
			patches[name] = patch
			w.Store(after)
		}
	}
	return patches
}

// children returns the step or loop item of each child, by the child's name in a test.
func (w *testWriter) children(result *simulate.Result) map[string]*engine.Step {
	steps := map[string]*engine.Step{}
	for name, id := range ruletest.Names(w.Children(), w.namespace) {
		for _, step := range result.Leaves() {
			if step.Child == id && steps[name] == nil {
				steps[name] = step
			}
		}
	}
	return steps
}

func (w *testWriter) expect(result *simulate.Result, failures []any) map[string]any {
	steps, children := map[string]any{}, map[string]any{}
	for _, step := range result.Steps {
		steps[step.Step.ID] = string(step.State)
	}
	for name := range ruletest.Names(w.Children(), w.namespace) {
		children[name] = map[string]any{}
	}
	for name, step := range w.children(result) {
		if w.shown[step.Child] {
			continue
		}
		w.shown[step.Child] = true
		child := w.Get(step.Child)
		fields, _ := computed(step.Step.Node.Get("apply"), map[string]any(child)).(map[string]any)
		if object.IsSecret(step.Child.GroupKind) && child["data"] != nil && fields != nil {
			fields["data"] = child["data"]
		}
		if fields != nil {
			children[name] = object.CloneValue(fields)
		}
	}
	status := w.Parent().Map("status").Clone()
	delete(status, "conditions")
	expect := map[string]any{"state": string(result.State), "steps": steps, "children": children, "status": map[string]any(status)}
	if len(failures) > 0 {
		expect["errors"] = failures
	}
	return expect
}

// computed returns the part of a value that the template's expressions gave, or nil if it has none.
func computed(template *source.Node, value any) any {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch {
	case template.Kind == source.Map:
		part := map[string]any{}
		for _, field := range template.Fields {
			if inner := computed(field.Value, fields[field.Key]); inner != nil {
				part[field.Key] = inner
			}
		}
		if len(part) > 0 {
			return part
		}
	case template.Kind == source.List && len(items) == len(template.Items):
		part, found := make([]any, len(items)), false
		for i, item := range items {
			part[i] = computed(template.Items[i], item)
			found = found || part[i] != nil
			if part[i] == nil && template.Items[i].Kind == source.Map {
				part[i] = map[string]any{}
			} else if part[i] == nil {
				part[i] = item
			}
		}
		if found {
			return part
		}
	case template.Kind == source.List, strings.Contains(template.Text(), "${"):
		return value
	}
	return nil
}
