package addon

import (
	"errors"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/source"
)

// libraryObjects returns the libraries that some rules import. It loads each as kindred will.
func (p *planner) libraryObjects(rules []*rule.Rule) (libraries []object.Object) {
	for _, r := range rules {
		for _, imported := range r.Imports {
			library := imported.Library
			if slices.ContainsFunc(libraries, func(o object.Object) bool { return o.Name() == library.Name }) {
				continue
			}
			o := ruleobject.OfLibrary(library)
			p.addProblemsOf(library.Node, ruleobject.CheckLibrary(o))
			libraries = append(libraries, o)
		}
	}
	return libraries
}

// addProblemsOf puts the error of loading an object at its positions in the document that it was made from.
func (p *planner) addProblemsOf(document *source.Node, err error) {
	problems, hasPaths := errors.AsType[source.Problems](err)
	for _, problem := range problems {
		p.problems.Addf(positionOf(document, problem.Pos.String()), "%s", problem.Message)
	}
	if err != nil && !hasPaths {
		p.problems.Addf(document.Pos, "%v", err)
	}
}
