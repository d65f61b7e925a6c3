package scaffold

import "fmt"

// These files are not made with text/template: calling it keeps the linker from
// dropping unused methods, which every running controller pays for in memory.

const ruleText = `# For completion in an editor, see %s.
apiVersion: %s
kind: Rule
metadata:
  name: %s
spec:
  watch:
    apiVersion: %s
    resource: %s
%s  steps:
    # A first child, named after its parent. Put your own in its place.
    - id: config
      apply:
        apiVersion: v1
        kind: ConfigMap
%s        data:
`

func (p plan) ruleFile() []byte {
	var params, metadata string
	if !p.Namespaced {
		params = "  params:\n    namespace: default # the parents have none to hand down\n"
		metadata = "        metadata:\n          namespace: ${params.namespace}\n"
	}
	out := fmt.Appendf(nil, ruleText, "`kindred schema --help`", p.RuleVersion, Scalar(p.Name), p.APIVersion(), Scalar(p.Resource), params, metadata)
	for _, d := range p.Data {
		out = fmt.Appendf(out, "          %s: ${%s}\n", Scalar(d.Key), d.Expression)
	}
	if p.Generation {
		out = append(out, "  status:\n    observedGeneration: ${self.metadata.generation}\n"...)
	}
	if p.Conditions {
		out = append(out, "  conditions:\n    - type: Ready # true once every step is ready\n"...)
	}
	return out
}

const testText = TestComment + `
apiVersion: %s
kind: RuleTest
rules: rule.yaml
crds:
  - %s
tests:
  - name: the sample gets its children
    parent: sample.yaml
    expect:
      state: ready
      children:
        ConfigMap/%s:
          data:
%s    then:
      - delete: true
        expect:
          state: gone
          children: {}
`

func (p plan) testFile() []byte {
	child := p.Parent
	if !p.Namespaced {
		child = "default/" + child
	}
	var data []byte
	for _, d := range p.Data {
		data = fmt.Appendf(data, "            %s: %s\n", Scalar(d.Key), Scalar(d.Value))
	}
	return fmt.Appendf(nil, testText, p.RuleVersion, Scalar(p.CRDPath), child, data)
}
