package ruletest

import (
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

// prepare does what others do before a pass.
func (tr *testRun) prepare(pass *source.Node, first bool) error {
	tr.now = tr.now.Add(rule.DurationOf(pass.Get("after"), 0))
	if now, err := time.Parse(time.RFC3339, pass.Get("now").Text()); err == nil {
		tr.now = now
	}
	for _, name := range pass.Get("remove").Elements() {
		o, err := tr.find(name.Text(), name.Pos)
		if err != nil {
			return err
		}
		tr.Remove(o.ID())
	}
	for _, item := range pass.Get("observed").Elements() {
		documents, err := readObjects(item)
		if err != nil {
			return err
		}
		for _, document := range documents {
			tr.Put(document.Object)
			tr.observed = append(tr.observed, object.Object(document.Object).ID())
		}
	}
	for _, name := range pass.Get("ready").Elements() {
		o, err := tr.find(name.Text(), name.Pos)
		if err != nil {
			return err
		}
		status := readyStatus(o, tr.now.UTC().Format(time.RFC3339))
		if status == nil {
			return problem(name.Pos, "a %s has no usual status when it is ready: write one under `patch`", o.ID().Kind)
		}
		o = o.Clone()
		o["status"] = status
		tr.Store(o)
	}
	for _, f := range pass.Get("patch").Entries() {
		o, err := tr.find(f.Key, f.Pos)
		if err != nil {
			return err
		}
		tr.Store(object.Patched(o, fieldsOf(f.Value.JSON())))
	}
	if edit := pass.Get("edit"); edit != nil && !first {
		if err := tr.edit(edit); err != nil {
			return err
		}
	}
	if pass.Get("delete").True() {
		tr.DeleteParent(tr.now)
	}
	return nil
}

func (tr *testRun) edit(n *source.Node) error {
	old := tr.Parent()
	parent := object.Patched(old, fieldsOf(n.JSON()))
	if parent.ID() != old.ID() {
		return problem(n.Pos, "a parent keeps its kind, name and namespace from pass to pass")
	}
	if generation, _ := old.Int("metadata", "generation"); !object.Equal(simulate.SpecOf(old), simulate.SpecOf(parent)) {
		parent = parent.Clone()
		parent.Set(generation+1, "metadata", "generation")
	}
	warnings, err := tr.SetParent(parent)
	return refusal(n, warnings, err)
}

func (tr *testRun) names(ids []object.ID) map[string]object.ID { return Names(ids, tr.namespace) }

// Names returns what a test calls objects: Kind/name, with the namespace
// between them if it is not the parent's, and the group if the kind is in two.
func Names(ids []object.ID, parentNamespace string) map[string]object.ID {
	groups := map[string]map[string]bool{}
	for _, id := range ids {
		if groups[id.Kind] == nil {
			groups[id.Kind] = map[string]bool{}
		}
		groups[id.Kind][id.Group] = true
	}
	names := map[string]object.ID{}
	for _, id := range ids {
		kind, name := id.Kind, id.Name
		if len(groups[id.Kind]) > 1 {
			kind = id.GroupKind.String()
		}
		if id.Namespace != "" && id.Namespace != parentNamespace {
			name = id.Namespace + "/" + name
		}
		names[kind+"/"+name] = id
	}
	return names
}

func (tr *testRun) find(name string, pos source.Pos) (object.Object, error) {
	names := tr.names(slices.DeleteFunc(append(tr.Children(), tr.observed...), func(id object.ID) bool { return tr.Get(id) == nil }))
	if id, ok := names[name]; ok {
		return tr.Get(id), nil
	}
	if len(names) == 0 {
		return nil, problem(pos, "there is no %s, nor any other object", name)
	}
	return nil, problem(pos, "there is no %s; there is %s", name, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
}

// readyStatus returns the status that o's controller would give it once all is well, or nil.
func readyStatus(o object.Object, now string) map[string]any {
	condition := func(name string) []any {
		return []any{map[string]any{"type": name, "status": "True", "lastTransitionTime": now}}
	}
	generation, _ := o.Int("metadata", "generation")
	replicas, given := o.Int("spec", "replicas")
	if !given {
		replicas = 1
	}
	switch kind := o.ID().GroupKind; kind.String() {
	case "Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps":
		return map[string]any{
			"observedGeneration": generation, "conditions": condition("Available"),
			"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
		}
	case "DaemonSet.apps":
		return map[string]any{
			"observedGeneration": generation, "desiredNumberScheduled": replicas,
			"updatedNumberScheduled": replicas, "numberReady": replicas, "numberAvailable": replicas,
		}
	case "Job.batch":
		return map[string]any{"succeeded": int64(1), "completionTime": now, "conditions": condition("Complete")}
	case "Pod":
		if policy := o.Text("spec", "restartPolicy"); policy == "Never" || policy == "OnFailure" {
			return map[string]any{"phase": "Succeeded"}
		}
		var containers []any
		for _, container := range o.Maps("spec", "containers") {
			containers = append(containers, map[string]any{"name": container["name"], "image": container["image"], "ready": true})
		}
		return map[string]any{"phase": "Running", "conditions": condition("Ready"), "containerStatuses": containers}
	case "PersistentVolumeClaim":
		return map[string]any{"phase": "Bound"}
	default:
		if schema.IsBuiltinGroup(kind.Group) {
			return nil
		}
		return object.ReadyStatus(o, now)
	}
}
