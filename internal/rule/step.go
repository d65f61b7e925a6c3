package rule

import (
	"cmp"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// Step is a compiled step.
type Step struct {
	ID   string
	Node *source.Node
	// Final is set for a step of the finalizer.
	Final bool

	ForEach      *expr.Template
	As           string
	When         *expr.Template
	WaitFor      *expr.Template
	ReadyWhen    *expr.Template
	FailedWhen   *expr.Template
	AnyNamespace bool

	// Prerequisites are the steps that `needs` lists.
	Prerequisites []*Step
	// MayBeSkipped is set if the step, or one that it needs, has a `when`.
	MayBeSkipped bool
	// Order is the place of the step's children and state among the removals.
	Order object.Order

	ActionName string
	Action     Action
	Needs      Needs

	// Slots holds every template of the step.
	Slots []Slot
	// Secret is set when the step handles a Secret's values, so that errors
	// about it must not quote anything.
	Secret bool
	// ReadsSecret is set when that is because its expressions read them, and not only because it can make a Secret.
	ReadsSecret bool
	// HashesItems is set when the keys of the loop's items are stored as hashes, as they may be a Secret's values.
	HashesItems bool
}

// FinalizerKeyPrefix starts the Key of a finalizer step.
const FinalizerKeyPrefix = "finalizer."

// Key returns how children and records name the step. It tells the children
// of a finalizer step from orphans, even after the step has left the rule.
func (s *Step) Key() string {
	if s.Final {
		return FinalizerKeyPrefix + s.ID
	}
	return s.ID
}

// compileSteps compiles a list of steps, each seeing those before it, and
// returns the environment that sees them all.
func (c *compiler) compileSteps(list *source.Node, env *expr.Env, final bool) ([]*Step, *expr.Env) {
	var steps []*Step
	for _, n := range list.Elements() {
		if n.Kind != source.Map || c.problems.IsFull() {
			continue
		}
		step := c.compileStep(n, env, final)
		c.compilePrerequisites(step, steps)
		if c.checkID(n.Get("id")) {
			env = step.declare(env)
			c.visible = append(c.visible, step.ID)
		}
		steps = append(steps, step)
	}
	return steps, env
}

func (c *compiler) compileStep(n *source.Node, env *expr.Env, final bool) *Step {
	step := &Step{ID: n.Get("id").Text(), Node: n, Final: final, AnyNamespace: n.Get("anyNamespace").True() && c.rule.Namespace == ""}
	c.current = step
	scope := c.scope(env, &step.Slots)

	step.ForEach = scope.compile(n.Get("forEach"), List)
	if as := n.Get("as"); as != nil && step.ForEach == nil {
		c.problems.Addf(as.Pos, "`as` names the item of a `forEach`, and this step has none")
	} else if as != nil && c.checkName(as) && (as.Text() == step.ID || slices.Contains(c.visible, as.Text())) {
		c.problems.Addf(as.Pos, "`%s` is a step's id: give the item another name", as.Text())
	}
	if step.ForEach != nil || n.Get("as") != nil {
		step.As = cmp.Or(n.Get("as").Text(), "item")
		scope.env = scope.env.With(step.As)
	}
	step.When = scope.Test(n.Get("when"))
	step.WaitFor = scope.Test(n.Get("waitFor"))
	switch syntax := c.actionOf(n); {
	case syntax == nil:
	case syntax.UsesPod && !c.rule.mayUsePod():
		c.problems.Addf(keyPos(n, syntax.Key.Name), "a rule object cannot use `%s`, which would run in kindred's own pod; only a Rule in a rules file can", syntax.Key.Name)
	default:
		step.ActionName = syntax.Key.Name
		step.Action = syntax.Parse(scope, n)
		step.Needs = step.Action.Needs()
	}
	if expr.IsIdentifier(step.ID) && !expr.IsReserved(step.ID) {
		scope.env = scope.env.With(step.ID)
		if step.ForEach == nil {
			scope.env = step.declare(scope.env)
		}
	}
	step.ReadyWhen = scope.Test(n.Get("readyWhen"))
	step.FailedWhen = scope.Test(n.Get("failedWhen"))
	c.checkStepReferences(step.Slots)
	c.current = nil
	return step
}

// actionOf returns the one action of a step.
func (c *compiler) actionOf(n *source.Node) *Syntax {
	var chosen *Syntax
	var names []string
	for i, syntax := range c.options.Actions {
		names = append(names, syntax.Key.Name)
		switch value := n.Get(syntax.Key.Name); {
		case value == nil:
		case chosen == nil:
			chosen = &c.options.Actions[i]
		default:
			c.problems.Addf(keyPos(n, syntax.Key.Name), "a step has one action, and this one has both `%s` and `%s`: split it in two", chosen.Key.Name, syntax.Key.Name)
		}
	}
	if chosen == nil {
		misspelt := slices.ContainsFunc(n.Fields, func(f source.Field) bool { return f.Key != "id" && source.Suggest(f.Key, names) != "" })
		if !misspelt {
			c.problems.Addf(n.Pos, "this step needs an action: one of %s", strings.Join(names, ", "))
		}
		return nil
	}
	seen := slices.Clone(chosen.Options)
	for _, other := range c.options.Actions {
		for _, option := range other.Options {
			isNew := !slices.ContainsFunc(seen, func(k Key) bool { return k.Name == option.Name })
			if isNew && n.Get(option.Name) != nil {
				seen = append(seen, option)
				c.problems.Addf(keyPos(n, option.Name), "`%s` goes with `%s`, not with `%s`", option.Name, other.Key.Name, chosen.Key.Name)
			}
		}
	}
	return chosen
}

func keyPos(n *source.Node, key string) source.Pos {
	for _, f := range n.Entries() {
		if f.Key == key {
			return f.Pos
		}
	}
	return n.Pos
}

// checkID reports whether a step's id is usable and new.
func (c *compiler) checkID(n *source.Node) bool {
	if !c.checkName(n) {
		return false
	}
	if first, repeated := c.ids[n.Text()]; repeated {
		c.problems.Addf(n.Pos, "the step id `%s` is already used at line %d", n.Text(), first.Line)
		return false
	}
	c.ids[n.Text()] = n.Pos
	return true
}

func (c *compiler) checkName(n *source.Node) bool {
	switch name := n.Text(); {
	case name == "":
	case slices.Contains([]string{VarSelf, VarParams, VarSteps, VarOutcome, VarNow}, name):
		c.problems.Addf(n.Pos, "`%s` is a built-in variable: choose another name", name)
	case expr.IsReserved(name):
		c.problems.Addf(n.Pos, "`%s` is reserved in CEL: choose another name", name)
	case !expr.IsIdentifier(name):
		c.problems.Addf(n.Pos, "`%s` is not a CEL identifier: use letters, digits and _, as in `webService`", name)
	default:
		return true
	}
	return false
}
