package schema

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/object"
)

// Guess describes a custom kind whose CRD is not at hand, as most are served.
func Guess(gvk schema.GroupVersionKind) object.Kind {
	return object.Kind{GroupVersionKind: gvk, Resource: Pluralize(gvk.Kind), Namespaced: true, Custom: true}
}

// Pluralize returns the resource name that a kind most likely has.
func Pluralize(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case hasEnding(name, "ss", "us", "is", "as", "os", "dns", "x", "z", "ch", "sh"):
		return name + "es"
	case name == "" || hasEnding(name, "s"):
		return name
	case hasEnding(name, "y") && !hasEnding(name, "ay", "ey", "oy", "uy"):
		return name[:len(name)-1] + "ies"
	}
	return name + "s"
}

func hasEnding(name string, endings ...string) bool {
	for _, ending := range endings {
		if strings.HasSuffix(name, ending) {
			return true
		}
	}
	return false
}

func isPluralOf(resource, kind string) bool {
	name := strings.ToLower(kind)
	for _, change := range [][2]string{
		{"", ""}, {"", "s"}, {"", "es"}, {"y", "ies"}, {"z", "zzes"}, {"f", "ves"}, {"fe", "ves"}, {"is", "es"},
		{"ex", "ices"}, {"ix", "ices"}, {"us", "i"}, {"um", "a"}, {"on", "a"}, {"a", "ae"},
		{"man", "men"}, {"person", "people"}, {"child", "children"}, {"mouse", "mice"},
	} {
		if stem, ok := strings.CutSuffix(name, change[0]); ok && resource == stem+change[1] {
			return true
		}
	}
	return false
}
