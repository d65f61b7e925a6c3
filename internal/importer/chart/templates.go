package chart

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
)

// The templates are read as text, since no one set of values brings out all of their branches.
var (
	templateFile   = regexp.MustCompile(`^((?:charts/[^/]+/)*)templates/`)
	crdFile        = regexp.MustCompile(`^(charts/[^/]+/)*crds/.*\.(yaml|yml|json)$`)
	commentPattern = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}`)
	actionPattern  = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	quoted         = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"`)
	// A definition in a file of helpers is as good as a document of its own.
	documentStart = regexp.MustCompile(`(?m)^(?:\{\{[^}]*\}\})*---|^\{\{-?\s*define\s`)
	hookLine      = regexp.MustCompile(`(?m)^[^#\n]*helm\.sh/hook["']?\s*:(.*)$`)
	testHook      = regexp.MustCompile(`^[\s"']*(test(-success|-failure)?[\s,"']*)+(#.*)?$`)
	// These print text that the template does not hold.
	printsValue = regexp.MustCompile(`\{\{[^}]*(\b(toYaml|toJson|tpl|tplvalues)\b|\.Files\b)`)
	firstItem   = regexp.MustCompile(`(?ms)^items:.*?^( *)- `)
)

// differences lists what works differently without Helm's release, by the calls that show it.
var differences = []struct {
	call    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`[\s({|](lookup)\s`), "`%s` finds nothing, as under `helm template`, so the chart acts as if the object were not there"},
	{
		regexp.MustCompile(`[\s({|](rand[A-Z]\w*|uuidv4|shuffle|gen(?:PrivateKey|CA|SelfSignedCert|SignedCert)\w*|htpasswd|bcrypt|encryptAES|now|ago)\b`),
		"`%s` gives another result in each run. Where that reaches an object, the step fails and names the field: set the value in the parent, or have it name an existing Secret",
	},
	{regexp.MustCompile(`(\.Release\.(?:IsUpgrade|IsInstall|Revision))\b`), "`%s` is always as in a first install"},
}

func (p *plan) templates() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.files)), func(name string) bool {
		return !templateFile.MatchString(name) || path.Base(name) == "NOTES.txt"
	})
}

// passage is a part of a template.
type passage struct {
	file, text string
	// line is that of its start.
	line int
}

func (s passage) lineAt(offset int) int { return s.line + strings.Count(s.text[:offset], "\n") }

func (p *plan) scanTemplates() {
	for _, name := range p.templates() {
		text := commentPattern.ReplaceAllStringFunc(strings.ReplaceAll(string(p.files[name]), "\r", ""), func(comment string) string {
			return strings.Repeat("\n", strings.Count(comment, "\n"))
		})
		start, line := 0, 1
		for _, next := range append(documentStart.FindAllStringIndex(text, -1), []int{len(text)}) {
			document := passage{name, text[start:next[0]], line}
			p.scanDocument(document)
			start = next[0]
			line = document.lineAt(len(document.text))
		}
	}
	noted := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if folder, _, _ := strings.Cut(name, "crds/"); crdFile.MatchString(name) && !noted[folder] {
			noted[folder] = true
			p.addKind(kschema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), name, 0)
			p.notef(folder+"crds", 0, "these CRDs become children of the first parent, which updates them and never deletes them, and a second parent fails on them. For several parents, move the folder out of the chart and apply it yourself")
		}
	}
}

func (p *plan) scanDocument(document passage) {
	if hook := hookLine.FindStringSubmatchIndex(document.text); hook != nil {
		events := document.text[hook[2]:hook[3]]
		switch line := document.lineAt(hook[0]); {
		case testHook.MatchString(events):
			p.notef(document.file, line, "this test hook is dropped")
		case p.skipsHooks:
			p.notef(document.file, line, "this hook never runs: the rule says `hooks: skip`. If the chart needs it, write it as a step of its own")
		default:
			p.notef(document.file, line, "kindred runs no hook, so a parent whose values turn this one on fails. To leave it out instead, add `hooks: skip`")
		}
		return
	}
	for _, action := range actionPattern.FindAllStringIndex(document.text, -1) {
		code := quoted.ReplaceAllString(document.text[action[0]:action[1]], `""`)
		for _, difference := range differences {
			if match := difference.call.FindStringSubmatch(code); match != nil {
				p.notef(document.file, document.lineAt(action[0]), difference.message, match[1])
			}
		}
	}
	isHelper := strings.HasPrefix(path.Base(document.file), "_") || strings.Contains(document.text, " define ")
	if at := printsValue.FindStringIndex(document.text); !p.scanKinds(document, "") && at != nil && !isHelper {
		p.notef(document.file, document.lineAt(at[0]), "this may print objects of any kind. One that `kinds` does not list fails its parent: add those that you need")
	}
}

// scanKinds adds the kinds whose lines start with a pattern, and reports whether there are such lines.
func (p *plan) scanKinds(document passage, indent string) bool {
	lines := func(key string) [][]int {
		return regexp.MustCompile(`(?m)^(?:\{\{[^}]*\}\})*`+indent+`["']?`+key+`["']?:(.*)$`).FindAllStringSubmatchIndex(document.text, -1)
	}
	kinds, versions := lines("kind"), lines("apiVersion")
	for i, at := range kinds {
		text, line := document.text[at[2]:at[3]], document.lineAt(at[0])
		if item := firstItem.FindStringSubmatch(document.text); indent == "" && item != nil && strings.Contains(text, "List") {
			p.scanKinds(document, item[1]+"[- ] ")
			continue
		}
		// Branches either hold whole objects, or choose among versions of one.
		own := versions
		if len(versions) == len(kinds) {
			own = versions[i : i+1]
		}
		var apiVersions []string
		for _, version := range own {
			apiVersions = append(apiVersions, p.candidates(document.file, document.text[version[2]:version[3]], apiVersionWord)...)
		}
		names := p.candidates(document.file, text, kindWord)
		for _, name := range names {
			p.addCandidates(name, apiVersions, document.file, line)
		}
		if len(names) == 0 && len(versions) > 0 {
			p.notef(document.file, line, "this kind is computed. One that `kinds` does not list fails its parent: add those that you need")
		}
	}
	return len(kinds) > 0
}

var (
	apiVersionWord = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?v\d+((alpha|beta)\d+)?$`)
	kindWord       = regexp.MustCompile(`^[A-Z][A-Za-z0-9]+$`)
	valuesPath     = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	inclusion      = regexp.MustCompile(`\b(?:include|template)\s+("[^"]+")`)
	condition      = regexp.MustCompile(`^\{\{-?\s*(else\s+)?if\b`)
	nextDefinition = regexp.MustCompile(`\{\{-?\s*define\s`)
)

// candidates returns the words of a certain form that the rest of a line may give: its own, those of
// a definition that it includes, and the defaults of the values that they read.
func (p *plan) candidates(file, text string, form *regexp.Regexp) []string {
	text, _, _ = strings.Cut(text, " #")
	for _, match := range inclusion.FindAllStringSubmatch(text, -1) {
		text += " " + p.definition(match[1])
	}
	words := strings.Fields(strings.NewReplacer(`"`, " ", `'`, " ").Replace(actionPattern.ReplaceAllString(commentPattern.ReplaceAllString(text, " "), " ")))
	for _, action := range actionPattern.FindAllString(text, -1) {
		if condition.MatchString(action) {
			continue
		}
		for _, match := range quoted.FindAllStringSubmatch(action, -1) {
			words = append(words, match[1])
		}
		for _, match := range valuesPath.FindAllStringSubmatch(action, -1) {
			values := p.document(templateFile.FindStringSubmatch(file)[1] + "values.yaml")
			words = append(words, values.Text(strings.Split(match[1], ".")[1:]...))
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return !form.MatchString(word) })
}

// definition returns the text from a quoted name's `define` to the next one.
func (p *plan) definition(name string) string {
	for _, file := range p.templates() {
		if _, rest, found := strings.Cut(string(p.files[file]), "define "+name); found {
			_, rest, _ = strings.Cut(rest, "}}")
			return nextDefinition.Split(rest, 2)[0]
		}
	}
	return ""
}
