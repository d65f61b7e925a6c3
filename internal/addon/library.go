package addon

import (
	"bytes"
	"errors"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/source"
)

// librariesIn returns the libraries of one file that a rule imports.
func (p *planner) librariesIn(file source.File) []*rule.Library {
	var libraries []*rule.Library
	for _, r := range p.Rules {
		for _, i := range r.Imports {
			if i.Library.Attachment.File == file.Name && !slices.Contains(libraries, i.Library) {
				libraries = append(libraries, i.Library)
			}
		}
	}
	return libraries
}

// marshalLibrary keeps the templates in their order, which source.Marshal would sort.
func marshalLibrary(library *rule.Library) ([]byte, error) {
	text, err := source.Marshal(fields{"apiVersion": rule.APIVersion, "kind": rule.LibraryKind, "metadata": library.Node.Get("metadata").JSON()})
	if err != nil {
		return nil, err
	}
	text = append(text, "spec:\n  templates:\n"...)
	for _, f := range library.Node.Get("spec").Get("templates").Entries() {
		template, err := source.Marshal(fields{f.Key: f.Value.JSON()})
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(template) {
			text = append(append(text, "    "...), line...)
		}
	}
	return text, nil
}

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
