package rule

import (
	"path/filepath"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// foreignAdvice says what to do with a document that describes another tool's operator, and is "" for any other.
func foreignAdvice(file source.File, doc *source.Node) string {
	apiVersion, kind := doc.Get("apiVersion").Text(), doc.Get("kind").Text()
	isWatch := func(n *source.Node) bool { return n.Get("chart") != nil && n.Get("kind") != nil }
	switch {
	case kind == "ResourceGraphDefinition" && strings.HasPrefix(apiVersion, "kro.run/"):
		return "this is a kro definition, and no rule; make one of it with `kindred import " + file.Name + "`, and see docs/migrating.md"
	case (kind == "CompositeController" || kind == "DecoratorController") && strings.HasPrefix(apiVersion, "metacontroller."):
		return "this is Metacontroller's " + kind + ", and no rule; docs/migrating.md shows how to write its hooks as steps"
	case len(doc.Elements()) > 0 && isWatch(doc.Items[0]):
		return "this is a Helm operator's list of watches, and no rule; make one of each chart with `kindred import " + doc.Items[0].Get("chart").Text() + "`, and see docs/migrating.md"
	case kind == "" && (apiVersion == "v1" || apiVersion == "v2") && doc.Get("name") != nil && doc.Get("version") != nil:
		return "this is a Helm chart, and no rule; make one of it with `kindred import " + filepath.Dir(file.Name) + "`, and see docs/migrating.md"
	}
	return ""
}
