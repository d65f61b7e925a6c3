package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// workers is the number of plans made at once.
const workers = 8

// Survey is the plans for many parents.
type Survey struct {
	// Plans is in order of rule, then parent, until Follow puts children after their parents.
	Plans []*Plan
	// Errors holds what kept plans from being made, and Notes what makes them less sure.
	Errors []error
	Notes  []string
	// isComplete is set if there is a plan for every live parent in the planner's namespaces.
	isComplete bool
}

// Progress hears how many of all the plans are made. It is called from many goroutines.
type Progress func(done, total int)

// task makes one plan, or none.
type task func() (*Plan, error)

// ruleWatch is a rule whose caches are being filled, and the parents that it has enqueued.
type ruleWatch struct {
	*controller.RuleController
	mu       sync.Mutex
	enqueued map[object.Key]bool
}

// startControllers starts the caches of all the rules at once. The function returned ends them.
func (p *Planner) startControllers(rules []*rule.Rule) ([]*ruleWatch, func()) {
	var controllers []*ruleWatch
	for _, r := range rules {
		c := &ruleWatch{enqueued: map[object.Key]bool{}}
		c.RuleController = controller.NewRuleController(p.env, r, p.actions, controller.Hooks{Enqueue: func(key object.Key, _ controller.Priority) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.enqueued[key] = true
		}})
		c.Start(false)
		controllers = append(controllers, c)
	}
	return controllers, func() {
		for _, c := range controllers {
			c.Stop()
		}
	}
}

// await returns why the rule cannot run, if it cannot.
func (c *ruleWatch) await(ctx context.Context) error {
	limit, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for !c.Phase().IsSettled() {
		if !pause(limit) {
			return fmt.Errorf("rule %s: the server has not listed its objects: %w", c.Rule.Title(), limit.Err())
		}
	}
	if err := c.Err(); err != nil {
		return fmt.Errorf("rule %s: %w", c.Rule.Title(), err)
	}
	return nil
}

// lacksCRD reports whether err says that the parents' CRD is not installed.
func lacksCRD(err error) bool {
	unserved, ok := errors.AsType[*cluster.UnservedError](err)
	return ok && !schema.IsBuiltinGroup(unserved.GroupVersion.Group)
}

// All plans for every live parent of the rules.
func (p *Planner) All(ctx context.Context, rules []*rule.Rule, progress Progress) *Survey {
	controllers, stop := p.startControllers(rules)
	defer stop()
	s := &Survey{isComplete: true}
	var tasks []task
	for _, c := range controllers {
		switch err := c.await(ctx); {
		case lacksCRD(err):
			s.Notes = append(s.Notes, fmt.Sprintf("rule %s has no parents, as the cluster does not serve %s", c.Rule.Title(), c.Rule.Watch))
			continue
		case err != nil:
			s.Errors = append(s.Errors, err)
			continue
		}
		p.noteProblems(s, c.RuleController)
		c.mu.Lock()
		for _, key := range slices.SortedFunc(maps.Keys(c.enqueued), object.Key.Compare) {
			tasks = append(tasks, func() (*Plan, error) { return p.plan(ctx, c.RuleController, job{key: key}) })
		}
		c.mu.Unlock()
	}
	s.carryOut(ctx, tasks, progress)
	return s
}

// noteProblems says what a rule cannot see. Steps speak for themselves.
func (p *Planner) noteProblems(s *Survey, c *controller.RuleController) {
	if c.IsSuspended() {
		s.Notes = append(s.Notes, fmt.Sprintf("rule %s is suspended: what is shown happens only once it is resumed", c.Rule.Title()))
	}
	for _, problem := range c.Problems() {
		refused, ok := errors.AsType[*cluster.Error](problem)
		switch {
		case !ok:
		case refused.Kind == c.Kind():
			s.Errors = append(s.Errors, fmt.Errorf("rule %s: %w", c.Rule.Title(), problem))
		case apierrors.IsForbidden(problem) && refused.Kind == cluster.Secrets() && refused.Key.Namespace == p.env.State.Namespace && c.Rule.KeepsState():
			s.Notes = append(s.Notes, fmt.Sprintf("rule %s: you may not read its records in namespace %s, so requests and Events are shown even if they were already sent",
				c.Rule.Title(), p.env.State.Namespace))
		default:
			s.Notes = append(s.Notes, fmt.Sprintf("rule %s: %v", c.Rule.Title(), problem))
		}
	}
}

func (s *Survey) carryOut(ctx context.Context, tasks []task, progress Progress) {
	plans, errs := make([]*Plan, len(tasks)), make([]error, len(tasks))
	var done atomic.Int64
	workqueue.ParallelizeUntil(ctx, workers, len(tasks), func(i int) {
		plans[i], errs[i] = tasks[i]()
		progress(int(done.Add(1)), len(tasks))
	})
	s.Plans = slices.DeleteFunc(plans, func(plan *Plan) bool { return plan == nil || plan.isStranger() })
	s.Errors = append(s.Errors, slices.DeleteFunc(errs, func(err error) bool { return err == nil })...)
}
