package chart

import (
	"testing"

	"yamtam.io/kindred/internal/simpleschema"
	"yamtam.io/kindred/internal/source"
)

// Whatever a chart holds, the rule is YAML, and its schema is sound.
func FuzzRuleFile(f *testing.F) {
	f.Add("my-app", "{a: {b: 1}, 'c: d': []}", `{"properties": {"a": {"$ref": "#/properties/a"}, "e": {"type": "string", "enum": ["x"], "description": "\\"}}}`, "apiVersion: v1\nkind: List\nitems:\n- kind: {{ .Values.a }}")
	f.Add("9-list", "", "[]", "{{ define \"a\" }}\nkind: {{ include \"a\" }}\n---\nhelm.sh/hook: x")
	f.Fuzz(func(t *testing.T, name, values, schema, template string) {
		p := &plan{reference: "chart", files: map[string][]byte{"values.yaml": []byte(values), "values.schema.json": []byte(schema), "templates/a.yaml": []byte(template)}}
		p.name, p.kind = namesOf(name)
		p.describeValues()
		p.scanTemplates()
		p.chooseKinds()
		var problems source.Problems
		for _, document := range source.Parse(source.File{Name: "rule.yaml", Data: p.ruleFile()}, &problems) {
			simpleschema.Parse(document.Get("spec").Get("schema").Get("spec"), nil, &problems)
		}
		if len(problems) > 0 {
			t.Errorf("%v\n%s", problems, p.ruleFile())
		}
	})
}
