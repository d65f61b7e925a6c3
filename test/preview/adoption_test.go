package preview

import (
	"testing"

	"yamtam.io/kindred/test/harness"
)

func TestPredictsWhatAnAdoptedChildLoses(t *testing.T) {
	t.Parallel()
	service := func(metadata, port string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: web, " + metadata + "}, spec: {ports: [{name: web, port: " + port + ", targetPort: web}]}}"
	}
	adopting := func(manifest string) string {
		return ruleFor("") + "  steps: [{id: web, adopt: true, apply: " + manifest + "}]"
	}
	b := newFixture(t, adopting(service("labels: {goes: x}", "80")))
	b.Kubectl("create", "-f", b.File("service.yaml", "---\n"+service("labels: {goes: x, theirs: x}", "80")))
	b.Apply(parent("a", "x"))
	b.lacks(b.preview(1, "diff").Stdout, "\n- ")
	b.runOnce()

	b.use(adopting(service("", "81")))
	observed := b.File("observed.yaml", b.Kubectl("get", "service", "web", "-o", "yaml", "--show-managed-fields"))
	given := b.File("parent.yaml", b.Kubectl("get", "crdresources", "a", "-o", "yaml"))
	rendered := b.Exec(b.command("render", "-f", given, "--observed", observed))
	b.has(rendered.String(), "exit code 0", "port: 81")
	b.lacks(rendered.Stdout, "port: 80", "goes")
	b.has(b.predicts(), "-    goes: x", "port: 81")
	b.Expect("Service", "web", harness.Has("{metadata: {labels: {goes: null, theirs: x}}, spec: {ports: [{port: 81}]}}"))
}
