package cli

import (
	"errors"
	"slices"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// loadPrevious returns the rules of --previous, and a catalog that also has the kinds that only their files define.
// Each path is loaded by itself, as several may hold versions of one rule.
func (a *app) loadPrevious(f *manifestsFlags, given *loaded) (rules []*rule.Rule, catalog *schema.Catalog, err error) {
	if len(f.previous) == 0 {
		return nil, given.catalog, nil
	}
	crds := slices.Clone(given.crds)
	for _, path := range f.previous {
		files, err := source.Read([]string{path}, a.In, source.RulesLimit)
		if err != nil {
			return nil, nil, err
		}
		// These rules are never run from here.
		options := rule.Options{Actions: a.actions.Syntax(), AllowExec: true}
		options.Attachments = librariesLacking(files, options, given.rules)
		for _, r := range given.rules {
			options.Settings = append(options.Settings, r.Settings...)
		}
		// An earlier version may lack a rule or a parameter that --set names.
		options.Settings = slices.DeleteFunc(options.Settings, func(setting rule.Setting) bool {
			_, err := rule.Load(files, rule.Options{Actions: options.Actions, AllowExec: true, Attachments: options.Attachments, Settings: []rule.Setting{setting}})
			_, isInFile := errors.AsType[source.Problems](err)
			return err != nil && !isInFile
		})
		set, err := rule.Load(files, options)
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, set.Rules...)
		defined, err := crd.With(set.CRDs, set.Rules)
		if err != nil {
			return nil, nil, err
		}
		for _, document := range defined {
			if !slices.ContainsFunc(objectsOf(crds), func(o object.Object) bool { return o.Name() == object.Object(document.Object).Name() }) {
				crds = append(crds, document)
			}
		}
	}
	catalog, err = schema.NewCatalog(crds)
	return rules, catalog, err
}

// librariesLacking returns the libraries that the present rules import and some files do not hold.
func librariesLacking(files []source.File, options rule.Options, present []*rule.Rule) (lacking []rule.Attachment) {
	// Without settings, a set comes back whatever is wrong with the files.
	own, _ := rule.Load(files, options)
	for _, r := range present {
		for _, i := range r.Imports {
			if !slices.ContainsFunc(own.Libraries, func(l *rule.Library) bool { return l.Name == i.Library.Name }) {
				lacking = append(lacking, i.Library.Attachment)
			}
		}
	}
	return lacking
}
