package cases

import (
	"strings"
	"testing"
	"unicode/utf16"

	"yamtam.io/kindred/test/harness"
)

func TestTextAndNumbersArriveInTheChildUnchanged(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: child
		    apply:
		      apiVersion: cases.test/v1
		      kind: Plain
		      spec:
		        script: echo $${HOME} $(date) $$ $USER
		        braces: ${'}' + "${" + {'a':'}'}.a}
		        text: ${self.spec.text}
		        inside: <${self.spec.text}>
		        big: ${self.spec.big}
		        next: ${self.spec.big + 1}
		        digits: n${self.spec.big}
		        doubled: ${self.spec.ratio * 2.0}
		status: {big: "${child.spec.big}"}`)
	const text = `${self} \"a\" 'b'\nc: d`
	c.put("a", `{big: 9007199254740993, ratio: 1, text: "`+text+`"}`, ready(), has("status: {big: 9007199254740993}"))
	c.Expect("Plain", "a", has(`
		spec:
		  script: echo ${HOME} $(date) $$ $USER
		  braces: "}${}"
		  text: "`+text+`"
		  inside: "<`+text+`>"
		  big: 9007199254740993
		  next: 9007199254740994
		  digits: n9007199254740993
		  doubled: 2`))
	c.put("a", "{big: 9007199254740995, ratio: 1.5, text: x}", ready())
	c.Expect("Plain", "a", has("spec: {doubled: 3, big: 9007199254740995}"))
	c.k.QuietAfterRestart()
}

func TestAnUnsetFieldFailsTheStepByNameAndChildrenStay(t *testing.T) {
	c := begin(t, `steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {a: "${self.spec.colour}"}}}]`)
	c.put("a", "{colour: red}", ready())
	child := c.Get("ConfigMap", "a")
	parent := c.put("a", "{other: 1}", failed("self.spec.colour", ".?"))
	c.WaitEvent(parent, "Warning TemplateError", "self.spec.colour")
	c.k.WaitLog("ERROR", "self.spec.colour")
	c.spares("configmaps")
	c.Expect("ConfigMap", "a", harness.Unchanged(child))
}

func TestUntypedAndPreservedFieldsOfAChildAreDynamic(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: child
		    apply:
		      apiVersion: cases.test/v1
		      kind: Plain
		      spec: {untyped: "${self.spec.any}", port: http, unknown: {deep: [1, two, {three: 3.5}]}}
		status: {echo: "${child.spec.untyped}", deep: "${child.spec.unknown.deep[2].three}"}`)
	for _, value := range []string{"{a: [1]}", "text", "[1, b]", "7"} {
		c.put("a", "{any: "+value+"}", ready(), has("status: {deep: 3.5, echo: "+value+"}"))
	}
	if c.linesWith("WARN")+c.linesWith("ERROR") > 0 {
		t.Errorf("kindred complained:\n%s", c.k.Logs())
	}
	c.k.QuietAfterRestart()
}

func TestEveryFormOfARulesFileMeansTheSame(t *testing.T) {
	const spec = `steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {a: "é", b: "one\ntwo\n"}}}]`
	c := begin(t, spec)
	c.put("a", "{}", ready())
	c.k.Stop()

	fancy := "---\n# nothing\n---\n" + rule(`
		params: &base {a: é} # shared
		steps:
		  - id: config
		    apply:
		      apiVersion: v1
		      kind: ConfigMap
		      data:
		        <<: *base
		        b: |
		          one
		          two`) + "---\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(fancy)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	once := func(text string) harness.Result {
		c.k.SetRules(text)
		return c.Exec(harness.Command{Args: append(c.k.Args, "--once")})
	}
	for name, text := range map[string]string{"a mark and CRLF": "\ufeff" + strings.ReplaceAll(fancy, "\n", "\r\n"), "UTF-16": string(wide)} {
		if result := once(text); result.Code != 0 || len(result.Requests.Writes()) > 0 {
			t.Errorf("%s: %s\nwrites:%s", name, result, result.Requests.Writes())
		}
	}
	if result := once(strings.Replace(rule(spec), "  steps", "\tsteps", 1)); result.Code == 0 || !strings.Contains(result.Stderr, "tab") {
		t.Errorf("a tab: %s", result)
	}
}
