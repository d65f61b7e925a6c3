package expr_test

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

// addStrings seeds f with every string in n that holds an expression.
func addStrings(f *testing.F, n *source.Node) {
	if strings.Contains(n.Text(), "${") {
		f.Add(n.Text())
	}
	for _, item := range n.Items {
		addStrings(f, item)
	}
	for _, field := range n.Fields {
		addStrings(f, field.Value)
	}
}

func FuzzTemplate(f *testing.F) {
	files, err := source.Read([]string{"../../rules"}, nil, source.RulesLimit)
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range files {
		for _, document := range source.Parse(file, new(source.Problems)) {
			addStrings(f, document)
		}
	}
	for _, seed := range []string{`$$${a} $$ $(b) ${'}'}$${`, `${r'\'}${b"\"}"}${'''}'''}`, "${1 // }\n}", `${{'a': {}}}`, `${`, `${br'\'}`} {
		f.Add(seed)
	}
	vars := testVars(f)
	f.Fuzz(func(t *testing.T, text string) {
		escaped := strings.ReplaceAll(text, "${", "$${")
		if got, _ := compile(t, testEnv(), escaped).Constant(); got != text {
			t.Fatalf("%q gives %q", escaped, got)
		}

		var ps source.Problems
		template := testEnv().Template(node(text), &ps)
		got, err := template.JSON(vars)
		if strings.Contains(fmt.Sprint(err), "internal error in") {
			t.Fatal(err)
		}
		if len(ps) > 0 {
			return
		}
		if template.Parts() != nil && spell(template.Parts()) != text {
			t.Fatalf("its parts spell %q", spell(template.Parts()))
		}
		if err != nil {
			return
		}
		kept := template.Reads()["self"].Apply(decode(t, parentYAML))
		again, err := template.JSON(expr.Bind(vars, "self", expr.Data(kept, "self")))
		if err != nil || encode(t, again) != encode(t, got) {
			t.Fatalf("got %v, and from the fields that it reads %v, %v", got, again, err)
		}
	})
}

func spell(parts []expr.Part) string {
	var b strings.Builder
	for _, part := range parts {
		if part.Expression != nil {
			b.WriteString("${" + part.Expression.Text + "}")
		}
		b.WriteString(strings.ReplaceAll(part.Literal, "${", "$${"))
	}
	return b.String()
}
