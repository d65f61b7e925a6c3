package addon

import (
	"bytes"
	"slices"

	"yamtam.io/kindred/internal/rule"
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
