package rule

import (
	"errors"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// Options is what loading needs besides the files.
type Options struct {
	Actions   []Syntax
	Settings  []Setting
	AllowExec bool
	// IsObject is set when the documents are cluster objects.
	IsObject bool
	// Namespace is that of a NamespacedRule that names none. If it is empty, each must.
	Namespace string
	// AllowOnlyLibraries accepts files that hold libraries and no rule, which can only be checked.
	AllowOnlyLibraries bool
	// Attachments go before any library or chart of the same name in the files or on the disk.
	Attachments []Attachment
}

// Set is the content of some rules files.
type Set struct {
	Rules []*Rule
	// CRDs are the definitions that stood among the rules.
	CRDs []source.Document
	// Libraries are those that stood among the rules, whether or not one imports them.
	Libraries []*Library
}

// Rule returns the rule of that name, or nil.
func (s *Set) Rule(name string) *Rule {
	for _, r := range s.Rules {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// Load compiles rules files. Its error is source.Problems, holding every
// mistake in them, or a SettingError. With Problems it also returns the rules
// that did compile, so that they can be checked further; they must not be run.
func Load(files []source.File, options Options) (*Set, error) {
	l := loader{options: options, libraries: newLibraries(options)}
	// A rule may import a library that comes after it.
	var others []parsed
	for _, file := range files {
		before := len(l.problems)
		docs := source.Parse(file, &l.problems)
		for _, doc := range docs {
			if !isLibrary(doc) {
				others = append(others, parsed{file, doc})
			} else if library := l.libraries.add(file, doc, &l.problems); library != nil {
				l.set.Libraries = append(l.set.Libraries, library)
			}
		}
		// An empty file is what a rules file looks like while it is being written.
		if len(docs) == 0 && len(l.problems) == before {
			l.problems.Addf(source.Pos{File: file.Name}, "the file is empty: it should hold a rule")
		}
	}
	for _, doc := range others {
		l.add(doc.file, doc.node)
	}
	switch {
	case len(l.set.Rules) > 0 || len(l.problems) > 0:
	case len(l.set.Libraries) > 0 && options.AllowOnlyLibraries:
	case len(l.set.Libraries) > 0:
		l.problems.Addf(l.set.Libraries[0].Node.Pos, "no rule found, only a library; give the rules that import it too")
	case len(files) > 0:
		l.problems.Addf(source.Pos{File: files[0].Name}, "no rule found: a rule has apiVersion %s and kind %s", APIVersion, Kind)
	}
	checkFormerNames(l.set.Rules, &l.problems)
	if err := l.problems.Err(); err != nil {
		return &Set{Rules: l.sound, CRDs: l.set.CRDs, Libraries: l.set.Libraries}, err
	}
	var names []string
	for _, r := range l.set.Rules {
		names = append(names, r.ObjectName)
	}
	for _, setting := range options.Settings {
		if !slices.Contains(names, setting.Rule) {
			l.settingErr = errors.Join(l.settingErr, setting.errorf("there is no rule %s%s", setting.Rule, source.Suggest(setting.Rule, names)))
		}
	}
	if l.settingErr != nil {
		return nil, l.settingErr
	}
	return &l.set, nil
}

type parsed struct {
	file source.File
	node *source.Node
}

type loader struct {
	options    Options
	libraries  *libraries
	set        Set
	sound      []*Rule
	problems   source.Problems
	settingErr error
}

func (l *loader) add(file source.File, doc *source.Node) {
	if advice := foreignAdvice(file, doc); advice != "" {
		l.problems.Addf(doc.Pos, "%s", advice)
		return
	}
	before := len(l.problems)
	apiVersion, kind := doc.Get("apiVersion").Text(), doc.Get("kind").Text()
	isOtherKind := kind != "" && kind != Kind && kind != NamespacedKind
	switch {
	case kind == "CustomResourceDefinition":
		content, _ := doc.JSON().(map[string]any)
		l.set.CRDs = append(l.set.CRDs, source.Document{Pos: doc.Pos, Object: content})
		return
	case doc.Kind != source.Map:
		l.problems.Addf(doc.Pos, "expected a rule, a map with apiVersion %s and kind %s", APIVersion, Kind)
		return
	case isOtherKind && !strings.HasPrefix(apiVersion, "kindred."):
		l.problems.Addf(doc.Get("kind").Pos, "a rules file holds rules and CRDs, and this is a %s; parents go after -f", kind)
		return
	case kind == Kind+"Test":
		l.problems.Addf(doc.Get("kind").Pos, "a rules file holds rules and CRDs, and this is a %s; give it to `kindred test`, and --rules only the rules", kind)
		return
	case doc.Get("spec").Get("templates") != nil && source.Suggest(kind, []string{LibraryKind}) != "":
		l.problems.Addf(doc.Get("kind").Pos, "the kind of a library is %s", LibraryKind)
		return
	case isOtherKind:
		l.problems.Addf(doc.Get("kind").Pos, "the kind of a rule is %s", Kind)
	case apiVersion != "" && apiVersion != APIVersion:
		l.problems.Addf(doc.Get("apiVersion").Pos, "the apiVersion of a rule is %s", APIVersion)
	}

	name := doc.Get("metadata").Get("name")
	params, _ := doc.Get("spec").Get("params").JSON().(map[string]any)
	if params == nil {
		params = map[string]any{}
	}
	var settings []Setting
	for _, setting := range l.options.Settings {
		if setting.Rule == name.Text() {
			settings = append(settings, setting)
			l.settingErr = errors.Join(l.settingErr, setting.override(params))
		}
	}
	var problems source.Problems
	r := compile(doc, params, l.options, l.libraries, &problems)
	l.problems = append(l.problems, cutProblems(problems, doc)...)
	r.Source, r.Settings = file, settings
	for _, other := range l.set.Rules {
		switch {
		case r.Name == "":
		case other.Name == r.Name:
			l.problems.Addf(name.Pos, "the rule name `%s` is already used at %s", r.Title(), other.Node.Pos)
		case r.Finalizer.Name != "" && other.Finalizer.Name == r.Finalizer.Name && other.Watch.GroupVersion.Group == r.Watch.GroupVersion.Group && other.Watch.Resource+other.Watch.Kind == r.Watch.Resource+r.Watch.Kind:
			l.problems.Addf(name.Pos, "rule `%s` puts the finalizer %s on the same kind: each needs its own", other.Name, r.Finalizer.Name)
		}
	}
	l.set.Rules = append(l.set.Rules, r)
	if len(l.problems) == before && !r.importsBrokenLibrary() {
		l.sound = append(l.sound, r)
	}
}
