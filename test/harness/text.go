package harness

import (
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

// Dedent takes the tabs off the start of each line, so that YAML, which nests
// with spaces, can be indented like the Go around it.
func Dedent(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\n")) {
		out.WriteString(strings.TrimLeft(line, "\t"))
	}
	return out.String()
}

// Objects parses a stream of YAML documents.
func (e *Env) Objects(text string) []object.Object {
	e.T.Helper()
	objects, err := plane.Decode([]byte(Dedent(text)))
	if err != nil || len(objects) == 0 {
		e.T.Fatalf("want YAML objects (error: %v) in:\n%s", err, Dedent(text))
	}
	return objects
}

// Object parses one YAML document.
func (e *Env) Object(text string) object.Object {
	e.T.Helper()
	objects := e.Objects(text)
	if len(objects) != 1 {
		e.T.Fatalf("want one YAML document, got %d:\n%s", len(objects), Dedent(text))
	}
	return objects[0]
}
