package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"yamtam.io/kindred/internal/source"
)

// Templates that each use the one before twice stand for exponentially many uses.
const (
	maxNesting = 20
	maxUses    = 1000
)

// Library is a set of named templates that expressions may call.
type Library struct {
	// Name is as a rule imports it.
	Name string

	definitions []*Definition
	byName      map[string]*Definition
	// isMissing is set for one that stands in for a library that could not be had.
	isMissing bool
}

// Definition is one template of a library. It is compiled once, whatever uses it.
type Definition struct {
	Library *Library
	Name    string
	Pos     source.Pos
	Args    []string
	Body    *Template
	// Size is about how many nodes the body has, without those of the templates that it uses.
	Size int

	value *source.Node
	index int
	// isBroken is set if it, or one that it uses, has a mistake. That is reported once, and not for each use.
	isBroken bool
	nesting  int
	uses     int
	calls    []string
	// cost is that of putting the result together, apart from the expressions.
	cost int
	// reading is what it needs of its arguments.
	reading
}

// Identifier returns the name by which expressions know a library.
func Identifier(library string) string { return strings.ReplaceAll(library, "-", "_") }

// IsTaken reports whether CEL or one of its functions has a use for a name, which then cannot be a library's.
func IsTaken(name string) bool { return IsReserved(name) || isNamespace(name) }

func (d *Definition) String() string { return Identifier(d.Library.Name) + "." + d.Name }

func (d *Definition) signature() string { return d.String() + "(" + strings.Join(d.Args, ", ") + ")" }

// MissingLibrary stands in for a library that could not be had, so that its uses bring no further problems.
func MissingLibrary(name string) *Library { return &Library{Name: name, isMissing: true} }

// WithLibraries lets expressions call the templates of some libraries. Compiling calls onUse, which may be nil, for each use.
func (e *Env) WithLibraries(libraries []*Library, onUse func(*Library)) *Env {
	next := *e
	next.libraries = map[string]*Library{}
	for _, library := range libraries {
		next.libraries[Identifier(library.Name)] = library
	}
	next.onUse = onUse
	return &next
}

// Library compiles a map of templates, each with `args` and `value`, and adds whatever is wrong with them to ps. They see
// none of e's variables. If isOrdered is set, each may use only those above it; otherwise only a cycle is refused.
func (e *Env) Library(name string, templates *source.Node, isOrdered bool, ps *source.Problems) *Library {
	library := &Library{Name: name, byName: map[string]*Definition{}}
	c := &libraryCompiler{library: library, isOrdered: isOrdered, problems: ps}
	for i, f := range templates.Entries() {
		d := &Definition{Library: library, Name: f.Key, Pos: f.Pos, value: f.Value.Get("value"), index: i}
		before := len(*ps)
		checkTemplateName(f, ps)
		d.Args = argumentNames(f.Value.Get("args"), name, ps)
		d.isBroken = len(*ps) > before || d.value == nil
		library.definitions = append(library.definitions, d)
		library.byName[d.Name] = d
	}
	// Each use says whether it may be random.
	c.env = (&Env{budget: e.budget, random: true, defining: c}).WithLibraries([]*Library{library}, nil)
	for _, d := range library.definitions {
		c.compile(d)
	}
	return library
}

func checkTemplateName(f source.Field, ps *source.Problems) {
	// The parser expands a macro whatever stands before its dot.
	isMacro := slices.ContainsFunc(Base().Macros(), func(m cel.Macro) bool { return m.IsReceiverStyle() && m.Function() == f.Key })
	switch {
	case !IsIdentifier(f.Key):
		ps.Addf(f.Pos, "`%s` is not a CEL identifier: use letters, digits and _, as in `podLabels`", f.Key)
	case isMacro || slices.Contains([]string{"true", "false", "null", "in"}, f.Key):
		ps.Addf(f.Pos, "`%s` is reserved in CEL: choose another name", f.Key)
	}
}

func argumentNames(list *source.Node, library string, ps *source.Problems) []string {
	var args []string
	for _, n := range list.Elements() {
		switch name := n.Text(); {
		case name == "" || ps.IsFull():
		case !IsIdentifier(name):
			ps.Addf(n.Pos, "`%s` is not a CEL identifier: use letters, digits and _, as in `portName`", name)
		case IsReserved(name):
			ps.Addf(n.Pos, "`%s` is reserved in CEL: choose another name", name)
		case name == Identifier(library):
			ps.Addf(n.Pos, "`%s` is the library's own name: choose another", name)
		case slices.Contains(args, name):
			ps.Addf(n.Pos, "the argument `%s` is listed twice", name)
		}
		args = append(args, n.Text())
	}
	return args
}

// libraryCompiler compiles each template when it is first needed.
type libraryCompiler struct {
	library   *Library
	env       *Env
	isOrdered bool
	problems  *source.Problems
	// stack holds the templates that are being compiled, each of which uses the next.
	stack []*Definition
}

func (c *libraryCompiler) compile(d *Definition) {
	if d.Body != nil || d.value == nil {
		return
	}
	before := len(*c.problems)
	c.stack = append(c.stack, d)
	d.Body = c.env.With(d.Args...).Unknown(d.explainUnknown).Template(d.value, c.problems)
	c.stack = c.stack[:len(c.stack)-1]
	d.summarize()
	switch {
	case d.isBroken:
	case d.nesting >= maxNesting:
		c.problems.Addf(d.Pos, "%s", tooDeep(d))
	case d.uses > maxUses:
		c.problems.Addf(d.Pos, "`%s` comes to more than %d uses of other templates; use each once, and name its result with cel.bind", d, maxUses)
	}
	d.isBroken = d.isBroken || len(*c.problems) > before
}

func tooDeep(d *Definition) string {
	return fmt.Sprintf("`%s` is part of a chain of more than %d templates that use each other; write some of them out", d, maxNesting)
}

// require compiles a template that the current one uses. It returns why that is not allowed, or "".
func (c *libraryCompiler) require(d *Definition) string {
	user := c.stack[len(c.stack)-1]
	if i := slices.Index(c.stack, d); i >= 0 {
		var cycle []string
		for _, member := range c.stack[i:] {
			cycle = append(cycle, member.Name)
		}
		return fmt.Sprintf("these templates form a cycle: %s -> %s; no template may use itself, even through another", strings.Join(cycle, " -> "), d.Name)
	}
	if len(c.stack) >= maxNesting && d.Body == nil {
		return tooDeep(user)
	}
	c.compile(d)
	user.isBroken = user.isBroken || d.isBroken
	if c.isOrdered && d.index > user.index && !d.isBroken {
		return fmt.Sprintf("the template `%s` comes later, at line %d; move it above `%s`", d.Name, d.Pos.Line, user.Name)
	}
	return ""
}

func (d *Definition) explainUnknown(name string) string {
	advice := source.Suggest(name, d.Args)
	switch {
	case d.Library.byName[name] != nil:
		return fmt.Sprintf("`%s` is a template; call it, as in %s", name, d.Library.byName[name].signature())
	case advice == "" && looksLikeShell(name):
		advice = shellAdvice
	case advice == "":
		advice = "; add it to `args`, and pass it in"
	}
	return fmt.Sprintf("`%s` is not an argument of `%s`, and a template sees nothing else%s", name, d, advice)
}

// summarize works out what a use needs to know, so that it never has to look into the body.
func (d *Definition) summarize() {
	d.measure(d.Body)
	calls := map[string]bool{}
	d.Body.each(func(x *Expression) {
		for _, used := range x.uses {
			d.nesting = max(d.nesting, used.nesting+1)
			d.uses += 1 + used.uses
		}
		for _, name := range x.calls {
			calls[name] = true
		}
		d.lists = append(d.lists, x.lists...)
		if len(d.Body.parts) == 1 {
			d.reads, d.gives = x.reads, x.gives
		} else {
			d.reads = append(d.reads, x.paths()...)
		}
	})
	d.calls = slices.Sorted(maps.Keys(calls))
	slices.Sort(d.lists)
	d.lists = slices.Compact(d.lists)
	d.reads = slices.Clone(d.reads)
	slices.SortFunc(d.reads, slices.Compare)
	d.reads = slices.CompactFunc(d.reads, slices.Equal)
}

func (d *Definition) measure(t *Template) {
	d.Size += 1 + len(t.node.Text())/bytesPerUnit
	if !t.isConstant {
		d.cost += 1 + len(t.items) + len(t.entries)
	}
	for _, item := range t.items {
		d.measure(item)
	}
	for _, entry := range t.entries {
		d.measure(entry.Key)
		d.measure(entry.Value)
	}
}

// Used returns the library templates that some templates use, also through others, as JSON: by library, the map
// that Env.Library takes. It is nil if there are none. Records store it.
func Used(templates ...*Template) map[string]any {
	var libraries map[string]any
	var visit func(x *Expression)
	visit = func(x *Expression) {
		for _, d := range x.uses {
			if libraries == nil {
				libraries = map[string]any{}
			}
			library, _ := libraries[d.Library.Name].(map[string]any)
			if library == nil {
				library = map[string]any{}
				libraries[d.Library.Name] = library
			}
			if library[d.Name] == nil {
				library[d.Name] = d.json()
				d.Body.each(visit)
			}
		}
	}
	for _, t := range templates {
		t.each(visit)
	}
	return libraries
}

func (d *Definition) json() map[string]any {
	args := make([]any, len(d.Args))
	for i, arg := range d.Args {
		args[i] = arg
	}
	return map[string]any{"args": args, "value": d.value.JSON()}
}

// WithUsed is WithLibraries for what Used has returned.
func (e *Env) WithUsed(used *source.Node, ps *source.Problems) *Env {
	var libraries []*Library
	for _, f := range used.Entries() {
		libraries = append(libraries, e.Library(f.Key, f.Value, false, ps))
	}
	return e.WithLibraries(libraries, nil)
}
