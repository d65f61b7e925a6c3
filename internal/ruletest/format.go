// Package ruletest reads, runs and rewrites the files of `kindred test`. Passes
// run offline: it reaches no cluster, sends no request and reads no clock.
package ruletest

import (
	"time"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Kind is the kind of a test document. Its apiVersion is that of rules.
const Kind = "RuleTest"

// The keys of `expect`.
const (
	keyState      = "state"
	keyMessage    = "message"
	keyErrors     = "errors"
	keySteps      = "steps"
	keyChildren   = "children"
	keyRemoved    = "removed"
	keyPatched    = "patched"
	keyObjects    = "objects"
	keyStatus     = "status"
	keyRequests   = "requests"
	keyEvents     = "events"
	keyWakeAt     = "wakeAt"
	keyFinalizers = "finalizers"
)

func key(name string, shape rule.Shape) rule.Key { return rule.Key{Name: name, Shape: shape} }

func required(name string, shape rule.Shape) rule.Key {
	return rule.Key{Name: name, Shape: shape, Required: true}
}

func expectShape() rule.Shape {
	value := rule.Of(rule.Any)
	fields := rule.DictOf(value)
	return rule.RecordOf(
		key(keyState, value),
		key(keyMessage, value),
		key(keyErrors, rule.ListOf(value)),
		key(keySteps, fields),
		key(keyChildren, rule.DictOf(fields)),
		key(keyRemoved, rule.ListOf(value)),
		key(keyPatched, rule.ListOf(value)),
		key(keyObjects, rule.DictOf(fields)),
		key(keyStatus, fields),
		key(keyRequests, rule.ListOf(rule.RecordOf(
			key("endpoint", value), key("method", value), key("path", value), key("query", fields), key("headers", fields), key("body", value),
		))),
		key(keyEvents, rule.ListOf(rule.RecordOf(key("type", value), key("reason", value), key("message", value)))),
		key(keyWakeAt, value),
		key(keyFinalizers, rule.ListOf(value)),
	)
}

func grammar() rule.Shape {
	word, value := rule.Of(rule.Word), rule.Of(rule.Any)
	fields := rule.DictOf(value)
	// A test is its own first pass.
	anyPass := func(own ...rule.Key) rule.Shape {
		return rule.RecordOf(append(own,
			key("rules", value),
			key("params", fields),
			key("now", word),
			key("edit", fields),
			key("observed", rule.ListOf(value)),
			key("responses", rule.ListOf(rule.RecordOf(
				key("endpoint", word), key("method", word), key("path", word),
				key("status", rule.Of(rule.Count)), key("headers", rule.DictOf(rule.Of(rule.Text))), key("body", value),
			))),
			key("expect", expectShape()),
		)...)
	}
	later := anyPass(
		key("after", rule.Of(rule.Duration)), key("delete", rule.Of(rule.Bool)),
		key("patch", rule.DictOf(fields)), key("ready", rule.ListOf(word)), key("remove", rule.ListOf(word)),
	)
	test := anyPass(required("name", word), required("parent", value), key("then", rule.ListOf(later)))
	return rule.RecordOf(
		required("apiVersion", word), required("kind", word),
		required("rules", value), key("rule", word), key("crds", rule.ListOf(word)),
		required("tests", rule.ListOf(test)),
	)
}

// passesOf returns a test's passes, of which the test itself is the first.
func passesOf(test *source.Node) []*source.Node {
	return append([]*source.Node{test}, test.Get("then").Elements()...)
}

// check reports what is wrong with a document, as far as that shows without running it.
func check(doc *source.Node, updating bool, ps *source.Problems) {
	if kind := doc.Get("kind"); kind.Text() != "" && kind.Text() != Kind {
		ps.Addf(kind.Pos, "this is a %s, and the kind of a test is %s", kind.Text(), Kind)
		return
	}
	before := len(*ps)
	grammar().Check(doc, Kind, ps)
	if version := doc.Get("apiVersion"); version.Text() != "" && version.Text() != rule.APIVersion {
		ps.Addf(version.Pos, "the apiVersion of a test is %s", rule.APIVersion)
	}
	if len(*ps) > before {
		return
	}
	if tests := doc.Get("tests"); len(tests.Elements()) == 0 {
		ps.Addf(tests.Pos, "`tests` is empty")
	}
	names := map[string]source.Pos{}
	for _, test := range doc.Get("tests").Elements() {
		name := test.Get("name")
		if first, taken := names[name.Text()]; taken {
			ps.Addf(name.Pos, "the name %q is already used at %s", name.Text(), first)
		}
		names[name.Text()] = name.Pos
		if !updating && !expectsSomething(test) {
			ps.Addf(test.Pos, "this test expects nothing: write an `expect`, or let --update fill one in")
		}
		for _, pass := range passesOf(test) {
			checkPass(pass, ps)
		}
	}
}

func checkPass(pass *source.Node, ps *source.Problems) {
	if now := pass.Get("now"); now != nil {
		if _, err := time.Parse(time.RFC3339, now.Text()); err != nil {
			ps.Addf(now.Pos, "`now` must be a time such as %s", defaultNow)
		}
		if pass.Get("after") != nil {
			ps.Addf(now.Pos, "give `now` or `after`, not both")
		}
	}
	for _, response := range pass.Get("responses").Elements() {
		if code, given := response.Get("status").JSON().(int64); given && (code < 100 || code > 599) {
			ps.Addf(response.Get("status").Pos, "`status` must be an HTTP status code")
		}
	}
}

func expectsSomething(test *source.Node) bool {
	for _, pass := range passesOf(test) {
		if !isVacuous(pass.Get("expect")) {
			return true
		}
	}
	return false
}

// isVacuous reports whether any outcome would meet an `expect`.
func isVacuous(expect *source.Node) bool {
	for _, f := range expect.Entries() {
		if (f.Key != keyStatus && f.Key != keySteps && f.Key != keyObjects) || f.Value.Kind != source.Map || len(f.Value.Fields) > 0 {
			return false
		}
	}
	return true
}
