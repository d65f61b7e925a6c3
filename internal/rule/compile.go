package rule

import (
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const defaultRetries = 5

// compiler turns one document into a Rule.
type compiler struct {
	options   Options
	libraries *libraries
	problems  *source.Problems
	rule      *Rule
	spec      *source.Node
	base      *expr.Env

	// ids holds the steps compiled so far; visible, those that the current one may read.
	ids     map[string]source.Pos
	visible []string
	current *Step
}

func (c *compiler) scope(env *expr.Env, slots *[]Slot) *Scope {
	return &Scope{Rule: c.rule, Options: c.options, env: env, problems: c.problems, slots: slots}
}

func compile(doc *source.Node, params map[string]any, options Options, libraries *libraries, ps *source.Problems) *Rule {
	r := &Rule{
		Node:    doc,
		Dir:     filepath.Dir(doc.Pos.File),
		Params:  params,
		Retries: defaultRetries,
		reads:   map[string]*object.Projection{},
	}
	c := &compiler{options: options, libraries: libraries, problems: ps, rule: r, spec: doc.Get("spec"), ids: map[string]source.Pos{}}
	c.base = expr.NewEnv().Unknown(c.explainUnknown).With(VarParams)
	r.Digest = object.Digest([]any{c.spec.JSON(), params, r.Dir})
	r.Revision = revisionOf(c.spec, params, nil)
	c.compileIdentity(doc)
	if !c.checkSize() {
		return r
	}
	if !r.mayUsePod() {
		c.base = c.base.WithBudget()
	}
	Grammar(options.Actions).check(doc, "", ps)
	if retries, ok := c.spec.Get("retries").JSON().(int64); ok {
		r.Retries = int(retries)
	}
	r.Suspend = c.spec.Get("suspend").JSON() == true

	c.compileImports(c.spec.Get("imports"))
	c.compileFormerly(c.spec.Get("formerly"))
	c.compileRollout(c.spec.Get("rollout"))
	c.compileWatch(c.spec.Get("watch"))
	c.compileEndpoints(c.spec.Get("endpoints"))
	pass := c.base.With(VarSelf, VarSteps, VarNow)
	var afterSteps *expr.Env
	r.Steps, afterSteps = c.compileSteps(c.spec.Get("steps"), pass, false)
	statusSlots := c.compileStatus(afterSteps.With(VarOutcome))
	c.compileFinalizer(c.spec.Get("finalizer"), pass)
	c.orderRemovals()
	c.compileAdmission(c.spec.Get("admission"))
	c.compileConversions(c.spec.Get("conversions"))
	c.compileSchema(c.spec.Get("schema"))
	c.confineToNamespace()
	c.digestAttachments()

	r.recordReads(statusSlots)
	r.recordStepReads()
	r.markSecrets(statusSlots)
	return r
}

func (c *compiler) compileStatus(env *expr.Env) []Slot {
	var slots []Slot
	scope := c.scope(env, &slots)
	r := c.rule
	if status := c.spec.Get("status"); !isNull(status) {
		r.Status = scope.Template(status)
	}
	for _, n := range c.spec.Get("conditions").Elements() {
		condition := Condition{
			Pos:     n.Pos,
			Type:    n.Get("type").Text(),
			Status:  scope.Test(n.Get("status")),
			Reason:  scope.Text(n.Get("reason")),
			Message: scope.Text(n.Get("message")),
		}
		if condition.Type != "" && slices.ContainsFunc(r.Conditions, func(other Condition) bool { return other.Type == condition.Type }) {
			c.problems.Addf(n.Get("type").Pos, "the condition `%s` is listed twice", condition.Type)
		}
		r.Conditions = append(r.Conditions, condition)
	}
	wakeAt := c.spec.Get("wakeAt")
	if wakeAt.Text() != "" && !hasExpression(wakeAt) {
		c.problems.Addf(wakeAt.Pos, "`wakeAt` is an expression, such as ${now + duration('5m')}")
	}
	r.WakeAt = scope.Template(wakeAt)
	c.checkStepReferences(slots)
	return slots
}

func (c *compiler) compileFinalizer(n *source.Node, env *expr.Env) {
	r := c.rule
	r.Finalizer = Finalizer{Name: object.Domain + "/" + r.Name, Timeout: DurationOf(n.Get("timeout"), 0)}
	if name := n.Get("name"); name.Text() != "" {
		r.Finalizer.Name = name.Text()
		if !strings.Contains(name.Text(), "/") || len(validation.IsQualifiedName(name.Text())) > 0 {
			c.problems.Addf(name.Pos, "a finalizer's name is a domain and a name, such as example.com/cleanup")
		}
	}
	for _, item := range n.Get("removeFirst").Elements() {
		switch step := r.Step(item.Text()); {
		case item.Text() == "":
		case step == nil:
			c.problems.Addf(item.Pos, "there is no step `%s`%s", item.Text(), source.Suggest(item.Text(), c.visible))
		case step.Action != nil && (len(step.Needs.Children) == 0 || step.Needs.Keeps):
			c.problems.Addf(item.Pos, "step `%s` makes no child that could be removed", step.ID)
		default:
			r.Finalizer.RemoveFirst = append(r.Finalizer.RemoveFirst, step.ID)
		}
	}
	c.visible = nil
	for _, step := range r.Steps {
		if step.Needs.KeepsState && expr.IsIdentifier(step.ID) && !expr.IsReserved(step.ID) {
			env = env.With(step.ID)
			c.visible = append(c.visible, step.ID)
		}
	}
	r.Finalizer.Steps, _ = c.compileSteps(n.Get("steps"), env, true)
}

// constant evaluates a template that may read only params. It returns nil
// for one that is absent or broken.
func (c *compiler) constant(n *source.Node, what string) any {
	if n == nil {
		return nil
	}
	before := len(*c.problems)
	t := c.base.Unknown(func(name string) string {
		return "`" + name + "` cannot be read here: " + what + " may read only params"
	}).Template(n, c.problems)
	if len(*c.problems) > before {
		return nil
	}
	c.rule.recordReads([]Slot{{Template: t}})
	value, err := Complete(t, c.rule.ParamVars())
	if err != nil {
		*c.problems = append(*c.problems, ProblemOf(err, n.Pos))
	}
	return value
}
