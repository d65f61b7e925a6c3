package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

var (
	separator  = regexp.MustCompile(`(?m)^---(\s|$)`)
	sourceLine = regexp.MustCompile(`^\s*# Source: (.+)`)
	crdFile    = regexp.MustCompile(`^[^/]+/(charts/[^/]+/)*crds/`)
)

// parseOutput returns the manifests that Helm printed, and names the hooks that are not tests.
// It reads YAML as Helm and kubectl do, which is more lenient than a rules file.
func parseOutput(output []byte) (manifests []object.Object, hooks []string, err error) {
	var file string
	var early []object.Object
	for _, text := range separator.Split(string(output), -1) {
		// A file in crds/ may hold several documents under one heading.
		if match := sourceLine.FindStringSubmatch(text); match != nil {
			file = match[1]
		}
		var o map[string]any
		data, err := yaml.YAMLToJSON([]byte(text))
		if err == nil {
			err = json.Unmarshal(data, &o)
		}
		if err != nil {
			return nil, nil, action.Quote(file+" does not give a manifest", err.Error())
		}
		dropNulls(o)
		if events := object.Object(o).Text("metadata", "annotations", "helm.sh/hook"); events != "" && !crdFile.MatchString(file) {
			if !isTest(events) {
				hooks = append(hooks, title(o)+" ("+events+")")
			}
			continue
		}
		for _, item := range itemsOf(o) {
			if item.Text("apiVersion") == "" || item.Text("kind") == "" || item.Name() == "" {
				return nil, nil, Refusal(file + " gives an object that lacks apiVersion, kind or metadata.name")
			}
			if crdFile.MatchString(file) {
				// Helm never deletes these, as all objects of their kinds would go with them.
				item.Set("keep", "metadata", "annotations", object.AnnotationHelmPolicy)
			}
			// Helm sorts a List last, whatever it holds.
			isNeeded := item["kind"] == "Namespace" || item["kind"] == "CustomResourceDefinition"
			if crdFile.MatchString(file) || (isNeeded && isList(o)) {
				early = append(early, item)
			} else {
				manifests = append(manifests, item)
			}
		}
	}
	return append(early, manifests...), hooks, nil
}

func title(o object.Object) string { return o.Text("kind") + " " + o.Name() }

func isTest(events string) bool {
	return !slices.ContainsFunc(strings.Split(strings.ToLower(events), ","), func(event string) bool {
		return !slices.Contains([]string{"test", "test-success", "test-failure"}, strings.TrimSpace(event))
	})
}

func isList(o object.Object) bool {
	return strings.HasSuffix(o.Text("kind"), "List") && (o["items"] != nil || o.Name() == "")
}

// itemsOf returns the objects that a document stands for.
func itemsOf(o object.Object) (items []object.Object) {
	if len(o) == 0 {
		return nil
	}
	if !isList(o) {
		return []object.Object{o}
	}
	for _, item := range o.Maps("items") {
		items = append(items, itemsOf(item)...)
	}
	return items
}

// dropNulls removes the fields that a template left empty, as the API server does when Helm creates an object.
func dropNulls(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, item any) bool { return item == nil })
		for _, item := range v {
			dropNulls(item)
		}
	}
}
