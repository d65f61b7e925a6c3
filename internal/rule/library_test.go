package rule_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

func library(name, templates string) string {
	return "---\napiVersion: kindred.yamtam.io/v1\nkind: Library\nmetadata: {name: " + name + "}\nspec:\n  templates:\n    " +
		strings.ReplaceAll(templates, "\n", "\n    ") + "\n"
}

const (
	stdTemplates = "name: {args: [owner], value: '${owner.metadata.name}'}\nlabels: {args: [owner], value: {app: '${std.name(owner)}'}}"
	usesStd      = "imports: [std]\nstatus: {labels: '${std.labels(self)}'}"
)

func loadWithStd(t *testing.T, spec, templates string) *rule.Rule {
	t.Helper()
	set, err := load(document(spec) + library("std", templates))
	if err != nil {
		t.Fatal(err)
	}
	return set.Rules[0]
}

func TestMistakesInALibrary(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ templates, want string }{
		{"a: {value: '${§self.kind}'}", "`self` is not an argument of `std.a`, and a template sees nothing else; add it to `args`"},
		{"a: {value: '${§params.x}'}", "`params` is not an argument"},
		{"a: {value: '${§now}'}", "`now` is not an argument"},
		{"a: {args: [owner], value: '${§onwer}'}", "did you mean `owner`?"},
		{"a: {value: '${std.b§()}'}\nb: {value: 1}", "the template `b` comes later, at line 15; move it above `a`"},
		{"a: {value: '${std.b()}'}\nb: {value: '${a§()}'}", "form a cycle: a -> b -> a"},
		{"a: {value: '${std.a§()}'}", "form a cycle: a -> a"},
		{"b: {value: 1}\na: {value: '${§b}'}", "`b` is a template; call it, as in std.b()"},
		{"a: {value: '${§other.b()}'}", "only the templates of its own library"},
		{"a: {value: '${1 §+ true}'}", "cannot be applied"},
		{"a: §{args: []}", "`a` needs `value`"},
		{"a: {value: 1, §arg: [x]}", "did you mean `args`?"},
		{"a: {value: 1}\n§pod-labels: {value: 1}", "not a CEL identifier"},
		{"a: {value: 1}\n§filter: {value: 1}", "reserved in CEL"},
		{"a: {value: 1}\nb: {args: [x, §x], value: 1}", "listed twice"},
		{"a: {value: 1}\nb: {args: [§namespace], value: 1}", "reserved in CEL"},
		{"a: {value: 1}\nb: {args: [§std], value: 1}", "the library's own name"},
	} {
		use := "${std.a()}"
		if strings.Contains(c.templates, "[owner]") {
			use = "${std.a(self)}"
		}
		text := document("imports: [std]\nstatus: {a: '"+use+"'}") + library("std", c.templates)
		refused(t, text, c.want)
		if set, _ := load(strings.ReplaceAll(text, "§", "")); len(set.Rules) > 0 {
			t.Errorf("%s: the rule that imports it counts as sound", c.templates)
		}
	}
	for name, want := range map[string]string{"math": "reserved in CEL", "self": "a built-in variable", "My.lib": "lower-case letters", "3d": "starts with a letter"} {
		refused(t, document("")+library("§"+name, "a: {value: 1}"), want)
	}
	refused(t, document("")+library("std", stdTemplates)+library("§std", stdTemplates), "the library name `std` is already used at dir/rule.yaml:8:1")
	refused(t, document("")+strings.Replace(library("std", stdTemplates), "Library", "§Librarry", 1), "the kind of a library is Library")
}

func TestMistakesInUsingALibrary(t *testing.T) {
	t.Parallel()
	libraries := library("std", stdTemplates) + library("web-common", "port: {value: 80}") + library("item", "a: {value: 1}")
	for _, c := range []struct{ spec, want string }{
		{"imports: [§sdt]\nstatus: {a: '${sdt.labels(self)}'}", "there is no library `sdt`; did you mean `std`?"},
		{"imports: [§other]", "give the file that holds it"},
		{"imports: [std, §std]", "imported twice"},
		{"status: {a: '${§std.labels(self)}'}", "the library `std` is not imported; add it to `imports`"},
		{"imports: [std]\nstatus: {a: '${§sdt.labels(self)}'}", "unknown library `sdt`; did you mean `std`?"},
		{"imports: [std]\nstatus: {a: '${std.lables§(self)}'}", "has no template `lables`; did you mean `labels`?"},
		{"imports: [std]\nstatus: {a: '${std.labels§()}'}", "`std.labels` at dir/rule.yaml:15:5 takes 1 argument, and is given 0; write std.labels(owner)"},
		{"imports: [std]\nstatus: {a: '${§std.labels}'}", "`std` is a library; call one of its templates"},
		{"imports: [std]\nstatus: {a: '${std.labels(§slef)}'}", "did you mean `self`?"},
		{"imports: [web-common]\nstatus: {a: '${§web-common.port()}'}", "write web_common"},
		{"imports: [§std]\nsteps: [{id: std, value: 1}]", "has the name of the step at dir/rule.yaml:7:16"},
		{"imports: [§std]\nsteps: [{id: a, forEach: [1], as: std, value: 1}]", "the name of the item of step `a`"},
		{"imports: [§item]\nsteps: [{id: a, forEach: [1], value: 1}]", "the name of the item of step `a`"},
		{"imports: [std]\nendpoints: {a: {url: 'https://a.example.com', auth: {bearer: §'${std.name(params)}'}}}", "`auth` cannot use a library"},
	} {
		refused(t, document(c.spec)+libraries, c.want)
	}
	for _, spec := range []string{
		"imports: [web-common]\nstatus: {a: '${web_common.port()}', b: \"${'web-common.example.com'}\"}",
		"steps: [{id: std, value: ab}]\nstatus: {a: '${std.size()}'}",
	} {
		if _, err := load(document(spec) + libraries); err != nil {
			t.Error(err)
		}
	}
}

func TestARevisionFollowsTheMeaningOfItsLibraries(t *testing.T) {
	t.Parallel()
	first := loadWithStd(t, usesStd, stdTemplates)
	relaid := loadWithStd(t, usesStd, "# A comment.\n"+strings.Replace(stdTemplates, "{app:", "{gone: null,   app:", 1))
	changed := loadWithStd(t, usesStd, strings.Replace(stdTemplates, "app:", "name:", 1))
	if first.Revision != relaid.Revision || !first.IsSame(relaid) || first.Revision == changed.Revision || first.IsSame(changed) {
		t.Errorf("the revisions are %s, %s with another layout and %s with another meaning", first.Revision, relaid.Revision, changed.Revision)
	}
	if loadWithStd(t, "retries: 1", stdTemplates).Revision != mustLoad(t, "retries: 1").Revision {
		t.Error("a library changes the revision of a rule that does not import it")
	}
	set, err := rule.Load([]source.File{changed.Source}, rule.Options{Actions: builtin.Actions().Syntax(), Attachments: first.Attachments})
	if err != nil || set.Rules[0].Revision != first.Revision {
		t.Errorf("the attachment does not go before the file: %v", err)
	}
}

func TestTheOrderOfALibraryObjectDoesNotMatter(t *testing.T) {
	t.Parallel()
	asObject := func(templates string) source.File {
		data, _ := source.Marshal(source.Parse(source.File{Data: []byte(library("std", templates))}, &source.Problems{})[0].JSON())
		return source.File{Name: "Library std", Data: data, IsObject: true}
	}
	importing := func(attachment rule.Attachment) (*rule.Set, error) {
		return rule.Load([]source.File{{Data: []byte(document(usesStd))}}, rule.Options{Attachments: []rule.Attachment{attachment}})
	}
	sorted, err := rule.LoadLibrary(asObject(stdTemplates))
	if err != nil {
		t.Fatal(err)
	}
	if set, err := importing(sorted.Attachment); err != nil || set.Rules[0].Revision != loadWithStd(t, usesStd, stdTemplates).Revision {
		t.Errorf("the object gives another revision than the file: %v", err)
	}
	cyclic := asObject("labels: {args: [o], value: '${std.name(o)}'}\nname: {args: [o], value: '${std.labels(o)}'}")
	const want = "spec.templates.name.value: these templates form a cycle: labels -> name -> labels"
	if _, err := rule.LoadLibrary(cyclic); !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v", err)
	}
	sorted.Attachment.Data = cyclic.Data
	if _, err := importing(sorted.Attachment); !strings.Contains(fmt.Sprint(err), "the library `std` has a mistake at "+want) {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAndStepsAreFollowedThroughAUse(t *testing.T) {
	t.Parallel()
	r := loadWithStd(t, `imports: [std]
steps:
  - {id: login, get: {apiVersion: v1, kind: Secret, name: a}}
  - {id: named, value: '${std.labels(login)}'}
  - {id: opened, value: '${std.password(login)}'}`, stdTemplates+"\npassword: {args: [s], value: 'p=${s.data.password}'}")
	if r.Step("named").ReadsSecret || !r.Step("opened").ReadsSecret {
		t.Errorf("named reads a Secret: %t; opened does: %t", r.Step("named").ReadsSecret, r.Step("opened").ReadsSecret)
	}
	if reads := r.Reads("login"); !slices.Equal(reads.Keys(), []string{"data", "metadata"}) || reads.At("metadata", "labels") != nil {
		t.Errorf("the rule reads %v of the step", reads.Keys())
	}
}

func TestImportsAreKnownOfARuleThatDoesNotCompile(t *testing.T) {
	t.Parallel()
	got := rule.ImportsOf(object.Object{"spec": map[string]any{"imports": []any{"std", int64(1), "web", "std"}}})
	if !slices.Equal(got, []string{"std", "web"}) {
		t.Errorf("got %q", got)
	}
}
