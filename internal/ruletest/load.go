package ruletest

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// Options is what the command line says of all tests.
type Options struct {
	Actions action.Registry
	// Settings win over a test's params. Those for other rules are passed over.
	Settings  []rule.Setting
	AllowExec bool
	// Update works out new expectations, where a run would report a difference.
	Update bool
}

// subject is the rule that one document tests.
type subject struct {
	Options
	files   []source.File
	rule    *rule.Rule
	catalog *schema.Catalog
	// namespace is that of a NamespacedRule that names none.
	namespace string
}

func problem(pos source.Pos, format string, args ...any) error {
	var ps source.Problems
	ps.Addf(pos, format, args...)
	return ps
}

// readPath reads the path or the list of paths in n, which start at the folder of n's own file.
func readPath(n *source.Node, limit int64) ([]source.File, error) {
	items := n.Elements()
	if len(items) == 0 {
		items = []*source.Node{n}
	}
	var paths []string
	for _, item := range items {
		path := filepath.FromSlash(item.Text())
		if path == "" {
			return nil, problem(item.Pos, "expected a path, or a list of paths")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(n.Pos.File), path)
		}
		paths = append(paths, path)
	}
	files, err := source.Read(paths, nil, limit)
	if err != nil {
		return nil, problem(n.Pos, "%v", err)
	}
	return files, nil
}

// readObjects returns the object that n is, or those at the path that it holds.
func readObjects(n *source.Node) ([]source.Document, error) {
	if n.Text() != "" {
		files, err := readPath(n, source.ObjectsLimit)
		if err != nil {
			return nil, err
		}
		return source.Objects(files)
	}
	o := fieldsOf(n.JSON())
	if o.Text("apiVersion") == "" || o.Text("kind") == "" || o.Name() == "" {
		return nil, problem(n.Pos, "expected a path, or an object with apiVersion, kind and metadata.name")
	}
	return []source.Document{{Pos: n.Pos, Object: o}}, nil
}

func fieldsOf(value any) object.Object {
	fields, _ := value.(map[string]any)
	return fields
}

func loadSubject(doc *source.Node, options Options) (*subject, error) {
	files, err := readPath(doc.Get("rules"), source.RulesLimit)
	if err != nil {
		return nil, err
	}
	s := &subject{Options: options, files: files, namespace: namespaceOfFirstParent(doc)}
	set, err := s.load(nil)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range set.Rules {
		names = append(names, r.ObjectName)
	}
	switch name := doc.Get("rule"); {
	case name == nil && len(names) > 1:
		return nil, problem(doc.Get("rules").Pos, "there are several rules here (%s): choose one with `rule`", strings.Join(names, ", "))
	case name == nil:
		s.rule = set.Rules[0]
	default:
		s.rule = named(set, name.Text())
		if s.rule == nil {
			return nil, problem(name.Pos, "there is no rule %s%s", name.Text(), source.Suggest(name.Text(), names))
		}
	}
	s.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(setting rule.Setting) bool { return setting.Rule != s.rule.ObjectName })
	if s.rule, err = s.ruleWith(nil); err != nil {
		return nil, err
	}
	crds := set.CRDs
	for _, path := range doc.Get("crds").Elements() {
		documents, err := readObjects(path)
		if err != nil {
			return nil, err
		}
		documents = slices.DeleteFunc(documents, func(d source.Document) bool { return !schema.IsCRD(d.Object) })
		if len(documents) == 0 {
			return nil, problem(path.Pos, "%s holds no CustomResourceDefinition", path.Text())
		}
		crds = append(crds, documents...)
	}
	if crds, err = crd.With(crds, set.Rules); err != nil {
		return nil, err
	}
	s.catalog, err = schema.NewCatalog(crds)
	return s, err
}

// namespaceOfFirstParent returns where the tests take place. What is wrong with the parent is reported by its test.
func namespaceOfFirstParent(doc *source.Node) string {
	for _, test := range doc.Get("tests").Elements() {
		if test.Get("parent") == nil {
			continue
		}
		documents, _ := readObjects(test.Get("parent"))
		for _, document := range documents {
			if namespace := object.Object(document.Object).Namespace(); namespace != "" {
				return namespace
			}
		}
	}
	return "default"
}

// named returns the rule with that metadata.name, or nil.
func named(set *rule.Set, name string) *rule.Rule {
	for _, r := range set.Rules {
		if r.ObjectName == name {
			return r
		}
	}
	return nil
}

func (s *subject) load(settings []rule.Setting) (*rule.Set, error) {
	return rule.Load(s.files, rule.Options{Actions: s.Actions.Syntax(), Settings: settings, AllowExec: s.AllowExec, Namespace: s.namespace})
}

// revision returns the rule as it is at the path in rules, or else in the document's own files, with a test's params.
func (s *subject) revision(rules, params *source.Node) (*rule.Rule, error) {
	if rules == nil {
		return s.ruleWith(params)
	}
	files, err := readPath(rules, source.RulesLimit)
	if err != nil {
		return nil, err
	}
	other := &subject{Options: s.Options, files: files, namespace: s.namespace}
	set, err := other.load(nil)
	if err != nil {
		return nil, err
	}
	other.rule = named(set, s.rule.ObjectName)
	if other.rule == nil {
		return nil, problem(rules.Pos, "%v holds no rule %s", rules.JSON(), s.rule.ObjectName)
	}
	// The command line was checked against the document's own rule, and this revision may lack a parameter.
	other.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(setting rule.Setting) bool {
		_, declared := other.rule.Params[setting.Name]
		return !declared
	})
	return other.ruleWith(params)
}

// ruleWith returns the rule with a test's params, and the command line's over them.
func (s *subject) ruleWith(params *source.Node) (*rule.Rule, error) {
	var settings []rule.Setting
	for _, f := range params.Entries() {
		text, isText := f.Value.Value.(string)
		if !isText {
			// What was read as JSON always encodes.
			data, _ := json.Marshal(f.Value.JSON())
			text = string(data)
		}
		settings = append(settings, rule.Setting{Rule: s.rule.ObjectName, Name: f.Key, Value: text})
	}
	settings = append(settings, s.Settings...)
	if len(settings) == 0 {
		return s.rule, nil
	}
	set, err := s.load(settings)
	if _, isSetting := errors.AsType[rule.SettingError](err); isSetting && params != nil {
		return nil, problem(params.Pos, "%s", strings.ReplaceAll(err.Error(), "--set "+s.rule.ObjectName+".", "params."))
	}
	if err != nil {
		return nil, err
	}
	return named(set, s.rule.ObjectName), nil
}
