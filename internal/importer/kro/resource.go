package kro

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// resource is one item of a definition's resources.
type resource struct {
	node *yaml.Node
	// id is kro's, and name is the step's.
	id, name string
	kind     object.Kind
	// reads holds the ids of the resources that it refers to.
	reads map[string]bool
	steps []*yaml.Node
}

func (r *resource) isGet() bool { return get(r.node, "externalRef", "metadata", "name") != nil }

func (c *converter) steps(list *yaml.Node) *yaml.Node {
	for _, n := range c.items(list) {
		c.declare(n)
	}
	if len(c.problems) > 0 {
		return nil
	}
	var guessed []string
	for _, r := range c.resources {
		if r.kind.Custom && !c.isClusterScoped && !c.reachesOut(r) {
			guessed = append(guessed, r.kind.Kind)
		}
		c.convertResource(r)
	}
	if len(guessed) > 0 {
		slices.Sort(guessed)
		c.note(list, "these kinds are taken to be namespaced: %s; a step for one that is not needs `anyNamespace: true`", strings.Join(slices.Compact(guessed), ", "))
	}
	c.noteAdoption(list)
	out := newList(0)
	for _, r := range c.ordered() {
		out.Content = append(out.Content, r.steps...)
	}
	return out
}

func (c *converter) noteAdoption(list *yaml.Node) {
	switch {
	case !slices.ContainsFunc(c.resources, func(r *resource) bool { return get(r.node, "template") != nil }):
	case c.adopts:
		c.note(list, "take `adopt` out once the live objects are taken over: until then, a parent's author can have another's object adopted by its name, and later deleted")
	default:
		c.note(list, "a step fails if its object exists already: to take over what kro has made, import with --adopt, and see docs/migrating.md")
	}
}

func (c *converter) declare(n *yaml.Node) {
	c.onlyKeys(n, "id", "template", "externalRef", "includeWhen", "readyWhen", "forEach")
	r := &resource{node: n, id: c.required(n, "id")}
	template, external := get(n, "template"), get(n, "externalRef")
	switch {
	case r.id == "":
		return
	case !expr.IsIdentifier(r.id) || r.id == "each" || c.variables[r.id] != "":
		c.refuse(n, "`%s` cannot be an id: it must be a CEL identifier that stands for nothing else", r.id)
		return
	case (template == nil) == (external == nil):
		c.refuse(n, "a resource has either a `template` or an `externalRef`")
		return
	case external != nil && get(n, "forEach") != nil:
		c.refuse(n, "an `externalRef` cannot have a `forEach`")
	}
	body := cmp.Or(template, external)
	gvk := kschema.FromAPIVersionAndKind(c.required(body, "apiVersion"), c.required(body, "kind"))
	kind, isBuiltin := c.builtin.Kind(gvk)
	if !isBuiltin {
		kind = schema.Guess(gvk)
		kind.Namespaced = !strings.HasSuffix(gvk.Kind, "Class") && (!strings.HasPrefix(gvk.Kind, "Cluster") || gvk.Kind == "Cluster")
	}
	r.kind = kind
	r.name = c.usable(get(n, "id"), "Resource")
	c.variables[r.id] = r.name
	c.resources = append(c.resources, r)
}

// usable returns the name in n, or another if kindred or CEL has a use for that word.
func (c *converter) usable(n *yaml.Node, suffix string) string {
	builtin := []string{rule.VarSelf, rule.VarParams, rule.VarSteps, rule.VarOutcome, rule.VarNow}
	if !slices.Contains(builtin, n.Value) && !expr.IsReserved(n.Value) {
		return n.Value
	}
	name := c.fresh(n.Value + suffix)
	c.note(n, "`%s` is a reserved word, so the rule calls it `%s`", n.Value, name)
	return name
}

func (c *converter) convertResource(r *resource) {
	step := newMap(0)
	step.HeadComment, step.FootComment, step.Line = r.node.HeadComment, r.node.FootComment, r.node.Line
	id := *get(r.node, "id")
	id.Value = r.name
	putFor(step, "id", &id, r.node, "id")

	s := c.newScope()
	when := c.includeWhen(r, s)
	var gates []string
	if when != nil && get(r.node, "forEach") != nil {
		// A loop's own `when` is tested for each item, so an empty list would not be skipped, nor would what needs it.
		gates = []string{c.fresh(r.name + "Included")}
		gate := newMap(0)
		put(gate, "id", scalar(gates[0]))
		put(gate, "needs", c.needs(s.reads, nil))
		putFor(gate, "when", when, r.node, "includeWhen")
		put(gate, "value", yes())
		r.steps = append(r.steps, gate)
		when = nil
	}
	forEach, as := c.forEach(get(r.node, "forEach"), s)
	reachesOut := c.reachesOut(r)
	actionKey, oldKey, body := c.action(r, s)
	r.reads = s.reads

	put(step, "needs", c.needs(s.reads, gates))
	putFor(step, "forEach", forEach, r.node, "forEach")
	put(step, "as", as)
	putFor(step, "when", when, r.node, "includeWhen")
	putFor(step, "readyWhen", c.readyWhen(r), r.node, "readyWhen")
	if reachesOut && !c.isClusterScoped {
		put(step, "anyNamespace", yes())
	}
	if actionKey == "apply" && c.adopts {
		put(step, "adopt", yes())
	}
	putFor(step, actionKey, body, r.node, oldKey)
	r.steps = append(r.steps, step)
}

func (c *converter) needs(reads map[string]bool, gates []string) *yaml.Node {
	out := newList(yaml.FlowStyle)
	for _, r := range c.resources {
		if reads[r.id] {
			out.Content = append(out.Content, scalar(r.name))
		}
	}
	for _, gate := range gates {
		out.Content = append(out.Content, scalar(gate))
	}
	if len(out.Content) == 0 {
		return nil
	}
	return out
}

// reachesOut reports whether a resource, as kro has it, may lie outside its parent's namespace.
func (c *converter) reachesOut(r *resource) bool {
	metadata := cmp.Or(get(r.node, "template", "metadata"), get(r.node, "externalRef", "metadata"))
	namespace := get(metadata, "namespace")
	if namespace == nil {
		return !r.kind.Namespaced || !isMap(metadata) || (get(r.node, "externalRef") != nil && !r.isGet())
	}
	return !r.kind.Namespaced || strings.Join(strings.Fields(namespace.Value), "") != "${schema.metadata.namespace}"
}

func (c *converter) action(r *resource, s *scope) (key, oldKey string, body *yaml.Node) {
	if template := get(r.node, "template"); template != nil {
		metadata := get(template, "metadata")
		if metadata == nil || (isMap(metadata) && get(metadata, "name") == nil) {
			c.refuse(template, "a template needs `metadata.name`")
		}
		if n := get(metadata, "ownerReferences"); n != nil {
			c.note(n, "kindred gives a child an owner reference to its parent: take this one out if it is the same")
		}
		c.noteSelectors(template, false)
		c.template(template, s)
		return "apply", "template", template
	}
	external := get(r.node, "externalRef")
	metadata := get(external, "metadata")
	c.onlyKeys(external, "apiVersion", "kind", "metadata")
	c.onlyKeys(metadata, "name", "namespace", "selector")
	selector := get(metadata, "selector")
	if r.isGet() == (selector != nil) {
		c.refuse(external, "an `externalRef` has either `metadata.name` or `metadata.selector`")
	}
	body = newMap(0)
	put(body, "apiVersion", get(external, "apiVersion"))
	put(body, "kind", get(external, "kind"))
	put(body, "name", get(metadata, "name"))
	put(body, "namespace", get(metadata, "namespace"))
	if !selectsAll(selector) {
		put(body, "selector", selector)
	}
	c.noteSelectors(body, false)
	c.template(body, s)
	if r.isGet() {
		return "get", "externalRef", body
	}
	return "list", "externalRef", body
}

// kroLabel matches the labels that kro puts on children.
var kroLabel = regexp.MustCompile(`^(kro\.run|applyset\.kubernetes\.io)/`)

// noteSelectors points out each selector that relies on kro's labels, as it would match nothing new.
func (c *converter) noteSelectors(n *yaml.Node, inSelector bool) {
	if inSelector && kroLabel.MatchString(n.Value) {
		c.note(n, "kindred's children lack the label %s, so this selector misses them: set a label in their template, and select that", n.Value)
	}
	for i, child := range n.Content {
		isSelector := isMap(n) && i%2 == 1 && strings.HasSuffix(strings.ToLower(n.Content[i-1].Value), "selector")
		c.noteSelectors(child, inSelector || isSelector)
	}
}

// selectsAll reports whether a selector is empty, which kindred spells by leaving it out.
func selectsAll(selector *yaml.Node) bool {
	for _, part := range entries(selector) {
		if len(part.Content) > 0 || part.Value != "" {
			return false
		}
	}
	return isMap(selector)
}

// forEach returns the list of a collection and the name of its item, and puts the iterators into s.
func (c *converter) forEach(n *yaml.Node, s *scope) (list, as *yaml.Node) {
	var ids, names, lists []string
	for _, dimension := range c.items(n) {
		if !isMap(dimension) || len(dimension.Content) != 2 {
			c.refuse(dimension, "an iterator is one name with one expression")
			return nil, nil
		}
		key, value := dimension.Content[0], dimension.Content[1]
		if !expr.IsIdentifier(key.Value) || c.variables[key.Value] != "" || slices.Contains(ids, key.Value) {
			c.refuse(key, "`%s` cannot name an iterator: it must be a CEL identifier that stands for nothing else", key.Value)
		}
		ids = append(ids, key.Value)
		names = append(names, c.usable(key, "Item"))
		lists = append(lists, c.expression(value, c.standalone(value), s))
	}
	switch len(ids) {
	case 0:
		return nil, nil
	case 1:
		s.locals[ids[0]] = names[0]
		return standingFor(n, lists[0]), scalar(names[0])
	}
	item := c.fresh("item")
	var fields []string
	for i, name := range names {
		s.locals[ids[i]] = item + "." + name
		fields = append(fields, fmt.Sprintf("'%s': %s", name, name))
	}
	product := "{" + strings.Join(fields, ", ") + "}"
	for i, name := range slices.Backward(names) {
		product = fmt.Sprintf("%s.map(%s, %s)", primary(lists[i]), name, product)
	}
	return standingFor(n, fmt.Sprintf("%s.flatten(%d)", product, len(names)-1)), scalar(item)
}

func (c *converter) includeWhen(r *resource, s *scope) *yaml.Node {
	n := get(r.node, "includeWhen")
	test := allOf(c.tests(n, s))
	if test == "" {
		return nil
	}
	for _, other := range c.resources {
		if other.isGet() && s.probes[other.id] {
			// kro waits for a missing object. Here it is an empty map, so the test could be false and remove the child.
			test = fmt.Sprintf("%s.metadata.name != '' ? %s : false", other.name, primary(test))
		}
	}
	return standingFor(n, test)
}

func (c *converter) readyWhen(r *resource) *yaml.Node {
	n := get(r.node, "readyWhen")
	isExternal := get(r.node, "externalRef") != nil
	s := c.newScope()
	switch {
	case isExternal && !r.isGet():
		s.locals["each"] = "each"
	case get(r.node, "forEach") != nil:
		s.locals["each"] = r.name
	}
	tests := c.tests(n, s)
	for _, id := range slices.Sorted(maps.Keys(s.reads)) {
		if id != r.id || s.locals["each"] != "" {
			c.refuse(n, "`readyWhen` may read only its own resource, as `each` in a collection, and this reads `%s`", id)
		}
	}
	switch {
	case r.isGet():
		return standingFor(n, allOf(append([]string{"has(" + r.name + ".metadata)"}, tests...)))
	case isExternal && len(tests) > 0:
		return standingFor(n, fmt.Sprintf("%s.all(each, %s)", r.name, allOf(tests)))
	case len(tests) > 0:
		return standingFor(n, allOf(tests))
	case !isExternal && hasOwnReadiness(r.kind):
		// To kro, an object is ready once it exists.
		return yes()
	}
	return nil
}

// hasOwnReadiness reports whether kindred would wait for more than that an object of this kind exists.
func hasOwnReadiness(kind object.Kind) bool {
	justMade := object.Object{"metadata": map[string]any{"generation": int64(1)}}
	return kind.Custom || !object.HealthOf(kind, justMade).Ready
}

func (c *converter) tests(list *yaml.Node, s *scope) (tests []string) {
	for _, n := range c.items(list) {
		tests = append(tests, c.expression(n, c.standalone(n), s))
	}
	return tests
}

// standingFor returns an expression with the place and the comments of the list that it replaces, which may be nil.
func standingFor(list *yaml.Node, expression string) *yaml.Node {
	out := scalar("${" + expression + "}")
	if list == nil {
		return out
	}
	out.Line, out.Column = list.Line, list.Column
	var comments []string
	for _, item := range list.Content {
		comments = append(comments, strings.Fields(item.HeadComment+" "+item.LineComment)...)
	}
	out.LineComment = strings.Join(comments, " ")
	return out
}

// ordered returns the resources in the definition's order, but each after those that it reads.
func (c *converter) ordered() (sorted []*resource) {
	done := map[*resource]bool{}
	var visit func(r *resource, path []string)
	visit = func(r *resource, path []string) {
		if at := slices.Index(path, r.id); at >= 0 {
			c.refuse(r.node, "these resources refer to each other in a circle: %s, %s", strings.Join(path[at:], ", "), r.id)
			return
		}
		if done[r] {
			return
		}
		done[r] = true
		for _, other := range c.resources {
			if r.reads[other.id] {
				visit(other, append(path, r.id))
			}
		}
		sorted = append(sorted, r)
	}
	for _, r := range c.resources {
		visit(r, nil)
	}
	return sorted
}
