package rule

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// LibraryKind is the kind of a library's document, and of its Attachment.
const LibraryKind = "Library"

// Library is a compiled Library document.
type Library struct {
	Name string
	// Node is the document that it was compiled from.
	Node *source.Node
	// Attachment is what a rule that imports it carries.
	Attachment Attachment

	templates *expr.Library
	problems  source.Problems
}

// LibraryGrammar returns the shape of a Library document.
func LibraryGrammar() Shape {
	return RecordOf(
		Key{Name: "apiVersion", Required: true, Shape: Of(Word), Doc: "Always " + APIVersion + "."},
		Key{Name: "kind", Required: true, Shape: Of(Word), Doc: "Always " + LibraryKind + "."},
		Key{Name: "metadata", Required: true, Doc: "The library's name.", Shape: RecordOf(
			Key{Name: "name", Required: true, Shape: Of(Word), Doc: "The name that rules list under imports. In an expression, write _ in place of each -."},
			Key{Name: "labels", Shape: DictOf(Of(Text)), Doc: "Yours to use. kindred does not read it."},
			Key{Name: "annotations", Shape: DictOf(Of(Text)), Doc: "Yours to use. kindred does not read it."},
		)},
		Key{Name: "spec", Required: true, Doc: "What the library offers.", Shape: RecordOf(
			Key{Name: "templates", Required: true, Doc: "Templates by name. Each may use those above it.", Shape: DictOf(RecordOf(
				Key{Name: "args", Shape: ListOf(Of(Word)), Doc: "The names of its arguments, which are the only variables that it sees."},
				Key{Name: "value", Required: true, Shape: Of(Any), Doc: "The value that a call of the template returns."},
			))},
		)},
	)
}

// LoadLibrary checks a file that holds one Library and nothing else, such as one made from an object. Its error is source.Problems.
func LoadLibrary(file source.File) (*Library, error) {
	var problems source.Problems
	docs := source.Parse(file, &problems)
	if len(problems) == 0 && (len(docs) != 1 || !isLibrary(docs[0])) {
		problems.Addf(source.Pos{File: file.Name}, "expected one document, with apiVersion %s and kind %s", APIVersion, LibraryKind)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	library := newLibraries(Options{}).compile(file, docs[0])
	if err := library.problems.Err(); err != nil {
		return nil, err
	}
	return library, nil
}

// isLibrary leaves out other projects' kinds of that name.
func isLibrary(doc *source.Node) bool {
	apiVersion := doc.Get("apiVersion").Text()
	return doc.Get("kind").Text() == LibraryKind && (apiVersion == "" || strings.HasPrefix(apiVersion, "kindred."))
}

// libraries holds those that the rules of one load can import.
type libraries struct {
	options Options
	inFiles map[string]*Library
	// attached holds those of options.Attachments that have been asked for.
	attached map[string]*Library
	// bounded is for objects, which share one budget however many of them a rule imports.
	bounded *expr.Env
}

func newLibraries(options Options) *libraries {
	return &libraries{options: options, inFiles: map[string]*Library{}, attached: map[string]*Library{}, bounded: expr.NewEnv().WithBudget()}
}

// add compiles a document of the rules files. It returns nil for one that cannot be imported by its name.
func (ls *libraries) add(file source.File, doc *source.Node, ps *source.Problems) *Library {
	library := ls.compile(file, doc)
	*ps = append(*ps, library.problems...)
	if first := ls.inFiles[library.Name]; first != nil {
		ps.Addf(doc.Get("metadata").Get("name").Pos, "the library name `%s` is already used at %s; rename one, or give --rules only one of them", library.Name, first.Node.Pos)
		first.problems = append(first.problems, (*ps)[len(*ps)-1])
		return nil
	}
	if library.Name == "" {
		return nil
	}
	ls.inFiles[library.Name] = library
	return library
}

// find returns the library of that name, or nil.
func (ls *libraries) find(name string) *Library {
	attachment, isAttached := FindAttachment(ls.options.Attachments, LibraryKind, name)
	if !isAttached {
		return ls.inFiles[name]
	}
	if ls.attached[name] == nil {
		file := source.File{Name: attachment.File, Data: attachment.Data, IsObject: attachment.IsObject}
		// The file's other documents are no concern of this rule.
		for _, doc := range source.Parse(file, &source.Problems{}) {
			if isLibrary(doc) && doc.Get("metadata").Get("name").Text() == name {
				ls.attached[name] = ls.compile(file, doc)
				break
			}
		}
	}
	return ls.attached[name]
}

func (ls *libraries) names() []string {
	names := slices.Collect(maps.Keys(ls.inFiles))
	for _, attachment := range ls.options.Attachments {
		if attachment.Kind == LibraryKind {
			names = append(names, attachment.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (ls *libraries) compile(file source.File, doc *source.Node) *Library {
	name, templates := doc.Get("metadata").Get("name"), doc.Get("spec").Get("templates")
	library := &Library{Name: name.Text(), Node: doc, templates: expr.MissingLibrary(name.Text())}
	library.Attachment = Attachment{Kind: LibraryKind, Name: library.Name, File: file.Name, Data: file.Data, IsObject: file.IsObject, Digest: digestTemplates(templates)}
	ps := &library.problems
	LibraryGrammar().check(doc, LibraryKind, ps)
	if apiVersion := doc.Get("apiVersion"); apiVersion.Text() != "" && apiVersion.Text() != APIVersion {
		ps.Addf(apiVersion.Pos, "the apiVersion of a library is %s", APIVersion)
	}
	checkLibraryName(name, ps)
	env := expr.NewEnv()
	// The API server sorts the keys of an object's maps, so that their order says nothing.
	isObject := file.IsObject || ls.options.IsObject
	if isObject {
		env = ls.bounded
		if size := jsonSize(templates); size > maxObjectBytes {
			ps.Addf(keyPos(doc, "spec"), "the library is too large: it has %d KiB as JSON, and an object may have %d KiB; split it", (size+1023)>>10, maxObjectBytes>>10)
			return library
		}
	}
	if templates != nil {
		library.templates = env.Library(library.Name, templates, !isObject, ps)
	}
	return library
}

// checkLibraryName reports whether expressions can call a library by the name in n.
func checkLibraryName(n *source.Node, ps *source.Problems) bool {
	switch name := n.Text(); {
	case name == "":
	case len(validation.IsDNS1035Label(name)) > 0:
		ps.Addf(n.Pos, "a library's name has at most 63 lower-case letters, digits and -, and starts with a letter")
	case slices.Contains([]string{VarSelf, VarParams, VarSteps, VarOutcome, VarNow}, name):
		ps.Addf(n.Pos, "`%s` is a built-in variable: give the library another name", name)
	case expr.IsTaken(expr.Identifier(name)):
		ps.Addf(n.Pos, "`%s` is reserved in CEL: give the library another name", name)
	default:
		return true
	}
	return false
}

// digestTemplates is the same for a file and for the object made from it, which has lost its order and may have lost its nulls.
// It enters revisions, so it may never change.
func digestTemplates(templates *source.Node) string {
	content := map[string]any{}
	for _, f := range templates.Entries() {
		args := []any{}
		for _, arg := range f.Value.Get("args").Elements() {
			args = append(args, arg.Value)
		}
		content[f.Key] = []any{args, dropNulls(f.Value.Get("value").JSON())}
	}
	return object.Digest(content)
}

// dropNulls takes the keys that a template would leave out anyway out of value, and returns it.
func dropNulls(value any) any {
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, item any) bool { return dropNulls(item) == nil })
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
	return value
}
