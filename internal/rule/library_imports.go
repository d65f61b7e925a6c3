package rule

import (
	"slices"
	"strings"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// Import is one entry of a rule's imports.
type Import struct {
	Pos     source.Pos
	Library *Library
	IsUsed  bool
}

// ImportsOf returns the names of the libraries that a rule's document imports, whether or not it compiles.
func ImportsOf(document object.Object) []string {
	var names []string
	items, _ := document.Get("spec", "imports").([]any)
	for _, item := range items {
		if name, _ := item.(string); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// compileImports attaches the rule's libraries, and lets its expressions call them.
func (c *compiler) compileImports(list *source.Node) {
	r := c.rule
	var imported []*expr.Library
	seen := map[string]bool{}
	for _, n := range list.Elements() {
		if c.problems.IsFull() || !checkLibraryName(n, c.problems) {
			continue
		}
		if seen[n.Text()] {
			c.problems.Addf(n.Pos, "the library `%s` is imported twice", n.Text())
			continue
		}
		seen[n.Text()] = true
		c.checkImportName(n)
		imported = append(imported, c.importLibrary(n))
	}
	c.base = c.base.WithLibraries(imported, func(used *expr.Library) {
		for i := range r.Imports {
			r.Imports[i].IsUsed = r.Imports[i].IsUsed || r.Imports[i].Library.Name == used.Name
		}
	}).Importable(func(identifier string) bool {
		return slices.Contains(c.libraries.names(), strings.ReplaceAll(identifier, "_", "-"))
	})
}

func (c *compiler) importLibrary(n *source.Node) *expr.Library {
	name := n.Text()
	library := c.libraries.find(name)
	if library == nil {
		advice := source.Suggest(name, c.libraries.names())
		if advice == "" && c.options.IsObject {
			advice = "; apply a " + LibraryKind + " of that name"
		} else if advice == "" {
			advice = "; give the file that holds it along with the rules"
		}
		c.problems.Addf(n.Pos, "there is no library `%s`%s", name, advice)
		return expr.MissingLibrary(name)
	}
	// The mistakes of one among the files are reported where they are.
	if len(library.problems) > 0 && library != c.libraries.inFiles[name] {
		c.problems.Addf(n.Pos, "the library `%s` has a mistake at %v", name, library.problems[0])
	}
	c.rule.Attach(library.Attachment)
	c.rule.Imports = append(c.rule.Imports, Import{Pos: n.Pos, Library: library})
	return library.templates
}

// checkImportName refuses a library that has the name of a step or of a loop's item.
func (c *compiler) checkImportName(n *source.Node) {
	name := expr.Identifier(n.Text())
	for _, step := range slices.Concat(c.spec.Get("steps").Elements(), c.spec.Get("finalizer").Get("steps").Elements()) {
		switch id, as := step.Get("id"), step.Get("as"); {
		case id.Text() == name:
			c.problems.Addf(n.Pos, "the library `%s` has the name of the step at %s; rename the step or the library", n.Text(), id.Pos)
		case as.Text() == name || (as == nil && step.Get("forEach") != nil && name == "item"):
			c.problems.Addf(n.Pos, "the library `%s` has the name of the item of step `%s`; give the item another name with `as`", n.Text(), id.Text())
		}
	}
}

func (r *Rule) importsBrokenLibrary() bool {
	return slices.ContainsFunc(r.Imports, func(i Import) bool { return len(i.Library.problems) > 0 })
}
