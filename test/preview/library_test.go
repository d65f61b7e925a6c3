package preview

import (
	"strings"
	"testing"
)

func TestPreviewsUseALibraryInAFileAndKeepItsSecrets(t *testing.T) {
	t.Parallel()
	const library = `{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {
  loud: {args: [text], value: "${text.upperAscii()}"},
  greeting: {args: [owner], value: "hello ${loud(owner.spec.foo)}"},
  token: {args: [secret], value: "${loud(secret.data.token)}"}}}}
`
	rule := ruleFor(`
		  imports: [std]
		  steps:
		    - {id: key, get: {apiVersion: v1, kind: Secret, name: key}}
		    - {id: page, apply: {apiVersion: v1, kind: ConfigMap, data: {open: "${std.greeting(self)}", closed: "${std.token(key)}"}}}`)
	b := newFixture(t, rule)
	b.use(rule, "--rules", b.File("std.yaml", library))
	b.Apply("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: hunter22}}")
	b.Apply(parent("one", "you"))
	watch := b.Launch(b.command("watch"))
	output := b.preview(1, "diff").String()
	b.has(output, "open: hello YOU", "closed: '***'")
	watch.WaitOutput("create ConfigMap")
	b.runOnce()
	b.noDiff()
	b.has(b.preview(0, "tree", "crdresource/one").Stdout, "ConfigMap one  ready")

	b.use(rule, "--rules", b.File("next.yaml", strings.Replace(library, "upperAscii", "lowerAscii", 1)))
	output += b.preview(1, "diff").String()
	b.has(output, "-  open: hello YOU\n", "+  open: hello you\n", "*** (after)")

	// Only the library reads this field.
	b.Patch("CRDResource", "one", "spec: {foo: them}")
	watch.WaitOutput("hello THEM")
	b.lacks(strings.ToLower(output+watch.Output()), "hunter22", strings.ToLower("aHVudGVyMjI"))
}
