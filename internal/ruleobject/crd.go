package ruleobject

import (
	"maps"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// fields is a JSON object.
type fields = map[string]any

// CRDs returns the definitions of all the kinds. The steps of rules may use these actions.
func CRDs(actions []rule.Syntax) []object.Object { return append(RuleCRDs(actions), LibraryCRD()) }

// RuleCRDs returns the definitions of Rule and NamespacedRule.
func RuleCRDs(actions []rule.Syntax) []object.Object {
	grammar := rule.Grammar(actions)
	return []object.Object{
		crdOf(RuleKind(), grammar, statusSchema(), ruleColumns(),
			"A Rule is an operator: it watches objects of one kind, and turns each into children and a status."),
		crdOf(NamespacedRuleKind(), grammar, statusSchema(), ruleColumns(),
			"A NamespacedRule is a Rule that stays in its own namespace, and acts as a ServiceAccount of that namespace."),
	}
}

func crdOf(kind object.Kind, grammar rule.Shape, status fields, columns []any, description string) object.Object {
	spec := grammar.Keys[slices.IndexFunc(grammar.Keys, func(key rule.Key) bool { return key.Name == "spec" })]
	scope := "Cluster"
	if kind.Namespaced {
		scope = "Namespaced"
	}
	version := fields{
		"name": kind.Version, "served": true, "storage": true,
		"subresources":             fields{"status": fields{}},
		"additionalPrinterColumns": columns,
		"schema": fields{"openAPIV3Schema": fields{
			"type": "object", "description": description, "required": []any{"spec"},
			"properties": fields{"spec": schemaOf(spec.Shape, spec.Doc), "status": status},
		}},
	}
	return object.Object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": fields{"name": kind.Resource + "." + kind.Group},
		"spec": fields{
			"group": kind.Group, "scope": scope, "versions": []any{version},
			"names": fields{
				"kind": kind.Kind, "listKind": kind.Kind + "List", "plural": kind.Resource, "singular": strings.ToLower(kind.Kind),
				"categories": []any{"kindred"},
			},
		},
	}
}

// schemaOf describes a value and checks little. The server must keep an unknown key, since a misspelt
// `when` that it pruned would change what the rule does; kindred reports it in the status.
func schemaOf(shape rule.Shape, description string) fields {
	schema := fields{"x-kubernetes-preserve-unknown-fields": true, "nullable": true}
	if description != "" {
		schema["description"] = description
	}
	switch {
	case shape.Computed, shape.Word != "":
	case shape.Type == rule.Record:
		properties := fields{}
		for _, key := range shape.Keys {
			properties[key.Name] = schemaOf(key.Shape, key.Doc)
		}
		schema["type"], schema["properties"] = "object", properties
	case shape.Type == rule.List:
		schema["type"], schema["items"] = "array", schemaOf(*shape.Elem, "")
	case shape.Type == rule.Dict && shape.Elem.Type == rule.Record:
		schema["type"], schema["additionalProperties"] = "object", schemaOf(*shape.Elem, "")
	case shape.Type == rule.Dict:
		schema["type"] = "object"
	}
	return schema
}

func column(name, kind, path string, priority int64) any {
	return fields{"name": name, "type": kind, "jsonPath": path, "priority": priority}
}

// columns returns those that every kind has, around some more.
func columns(more ...any) []any {
	const ready = `.status.conditions[?(@.type=="Ready")]`
	return slices.Concat(
		[]any{column("Ready", "string", ready+".status", 0), column("Reason", "string", ready+".reason", 0)},
		more,
		[]any{column("Age", "date", ".metadata.creationTimestamp", 0), column("Message", "string", ready+".message", 1)},
	)
}

func ruleColumns() []any {
	return columns(
		column("Revision", "string", ".status.revision", 0),
		column("Parents-Ready", "integer", ".status.parents.ready", 0),
		column("Waiting", "integer", ".status.parents.waiting", 0),
		column("Failed", "integer", ".status.parents.failed", 0),
		column("Rollout", "string", ".status.rollout.state", 0),
	)
}

func of(kind, description string) fields { return fields{"type": kind, "description": description} }

func statusSchema() fields {
	record := func(description string, properties fields) fields {
		return fields{"type": "object", "description": description, "properties": properties}
	}
	summary := fields{
		"observedGeneration": of("integer", "The generation that kindred has last tried to load."),
		"revision":           of("string", "The revision that is loaded."),
		"parents": record("The rule's parents, by state.", fields{
			"ready":   of("integer", "Parents whose steps are all ready."),
			"waiting": of("integer", "Parents that have a step that is not ready yet, are paused or are being deleted."),
			"failed":  of("integer", "Parents with a step that has failed."),
		}),
		"rollout": record("The change of the rule that is under way, if there is one.", fields{
			"state": of("string", "Progressing, Held or Halted."),
			"from":  of("string", "The last revision that was fully rolled out."),
			"old":   of("integer", "Parents that are on an earlier revision."),
			"new":   of("integer", "Parents that are on the new revision."),
		}),
	}
	withSummary := func(properties fields) fields {
		maps.Copy(properties, summary)
		return properties
	}
	return record("The rule's status, which kindred writes.", withSummary(fields{
		"shards": fields{"type": "array", "description": "What each shard reports, if there are several.", "items": record("One shard's report.", withSummary(fields{
			"shard":   of("string", "The shard, as I/N."),
			"reason":  of("string", "The reason of Ready on this shard."),
			"message": of("string", "The message of Ready on this shard."),
		}))},
		"conditions": conditionsSchema("Ready says whether the rule runs as it is written, and if not, why."),
	}))
}

func conditionsSchema(description string) fields {
	return fields{
		"type": "array", "description": description,
		"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": []any{"type"},
		"items": fields{"type": "object", "required": []any{"type"}, "properties": fields{
			"type":               of("string", "The condition's name."),
			"status":             of("string", "True, False or Unknown."),
			"reason":             of("string", "Why, in one word."),
			"message":            of("string", "Why, in a sentence."),
			"observedGeneration": of("integer", "The generation that the condition is about."),
			"lastTransitionTime": of("string", "When the status last changed."),
		}},
	}
}
