package ruletest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
)

const defaultNow = "2030-01-01T00:00:00Z"

// testRun is one run of one test.
type testRun struct {
	*simulate.Session
	now time.Time
	// namespace is the parent's, which names leave out.
	namespace string
	parentID  object.ID
	// observed holds the objects that the test has put there.
	observed []object.ID
}

// runPasses returns the outcome of each pass, up to one that cannot be made.
func (s *subject) runPasses(ctx context.Context, test *source.Node) (outcomes []object.Object, err error) {
	rules, params := test.Get("rules"), test.Get("params")
	r, err := s.revision(rules, params)
	if err != nil {
		return nil, err
	}
	tr, err := s.open(r, test)
	if err != nil {
		return nil, err
	}
	for i, pass := range passesOf(test) {
		if tr.Parent() == nil {
			return outcomes, problem(pass.Pos, "the parent has been deleted, so there can be no further pass")
		}
		if i > 0 && (pass.Get("rules") != nil || pass.Get("params") != nil) {
			rules = cmp.Or(pass.Get("rules"), rules)
			params = cmp.Or(pass.Get("params"), params)
			next, err := s.revision(rules, params)
			if err != nil {
				return outcomes, err
			}
			if !simulate.NewStore(s.catalog, "", nil).Watches(next, tr.Parent()) {
				return outcomes, problem(pass.Pos, "this revision watches %s, and a test keeps its parent from pass to pass", next.Watch)
			}
			r = next
			tr.SetRule(r)
		}
		before := tr.Parent()
		if err := tr.prepare(pass, i == 0); err != nil {
			return outcomes, err
		}
		unused := tr.answerWith(pass.Get("responses").Elements())
		var result *simulate.Result
		if tr.Parent() != nil {
			result = tr.Pass(ctx, tr.now)
		} else if r.Namespace != "" {
			result = tr.PassAfterDeletion(ctx, tr.now, before)
		}
		outcomes = append(outcomes, portable(r, tr.outcome(result)))
		if response := unused(); response != nil {
			return outcomes, problem(response.Pos, "this response is unused: no request of this pass matches it")
		}
	}
	return outcomes, nil
}

func (s *subject) open(r *rule.Rule, test *source.Node) (*testRun, error) {
	documents, err := readObjects(test.Get("parent"))
	if err != nil {
		return nil, err
	}
	kinds := simulate.NewStore(s.catalog, "", nil)
	documents = slices.DeleteFunc(documents, func(d source.Document) bool { return !kinds.Watches(r, d.Object) })
	if len(documents) != 1 {
		return nil, problem(test.Get("parent").Pos, "`parent` must be one object of %s, and holds %d", r.Watch, len(documents))
	}
	parent := object.Patched(documents[0].Object, fieldsOf(test.Get("edit").JSON()))
	store := simulate.NewStore(s.catalog, cmp.Or(parent.Namespace(), r.Namespace, "default"), nil)
	session, warnings, err := store.Session(r, s.Actions, parent)
	if err := refusal(test.Get("parent"), warnings, err); err != nil {
		return nil, err
	}
	now, _ := time.Parse(time.RFC3339, defaultNow)
	return &testRun{Session: session, now: now, namespace: session.Parent().Namespace(), parentID: session.Parent().ID()}, nil
}

// refusal takes a warning for an error too: it means that a field of the test is dropped.
func refusal(n *source.Node, warnings []string, err error) error {
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	if len(warnings) == 0 {
		return nil
	}
	return problem(n.Pos, "the parent is not valid: %s", strings.Join(warnings, "; "))
}

// answerWith sets the responses of a pass, and returns what finds one that went unused.
func (tr *testRun) answerWith(responses []*source.Node) (unused func() *source.Node) {
	used := make([]bool, len(responses))
	tr.Respond = func(call action.Call) (any, bool) {
		for i, response := range responses {
			differs := func(name string) bool {
				want := response.Get(name).Text()
				if name == "method" {
					want = strings.ToUpper(want)
				}
				return want != "" && want != call.Details.Text(name)
			}
			if differs("endpoint") || differs("method") || differs("path") {
				continue
			}
			used[i] = true
			reply := map[string]any{"status": int64(200)}
			maps.Copy(reply, fieldsOf(response.JSON()))
			for name, value := range fieldsOf(reply["headers"]) {
				fieldsOf(reply["headers"])[name] = fmt.Sprint(value)
			}
			return reply, true
		}
		return nil, false
	}
	return func() *source.Node {
		if i := slices.Index(used, false); i >= 0 {
			return responses[i]
		}
		return nil
	}
}
