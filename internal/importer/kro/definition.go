package kro

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// convert returns the rule for a definition.
func (c *converter) convert(definition *yaml.Node) *yaml.Node {
	from := get(definition, "spec")
	api := get(from, "schema")
	if !isMap(api) {
		c.refuse(definition, "a definition needs `spec.schema`")
		return nil
	}
	c.onlyKeys(from, "schema", "resources")
	c.onlyKeys(api, "apiVersion", "kind", "group", "scope", "metadata", "spec", "types", "status", "additionalPrinterColumns", "shortNames", "categories")
	c.isClusterScoped = text(get(api, "scope")) == "Cluster"
	c.variables["schema"] = rule.VarSelf

	kind := c.required(api, "kind")
	watch := newMap(yaml.FlowStyle)
	watch.Line = api.Line
	put(watch, "apiVersion", scalar(c.apiVersion(api)))
	put(watch, "kind", scalar(kind))

	spec := newMap(0)
	put(spec, "watch", watch)
	putFor(spec, "schema", c.schema(api), from, "schema")
	putFor(spec, "steps", c.steps(get(from, "resources")), from, "resources")
	putFor(spec, "status", c.status(get(api, "status")), api, "status")
	put(spec, "conditions", c.conditions(get(api, "status", "conditions")))

	out := newMap(0)
	out.HeadComment = definition.HeadComment
	putFor(out, "apiVersion", scalar(rule.APIVersion), definition, "apiVersion")
	put(out, "kind", scalar(rule.Kind))
	put(out, "metadata", c.metadata(get(definition, "metadata"), kind))
	put(out, "spec", spec)
	return out
}

func (c *converter) apiVersion(api *yaml.Node) string {
	version := c.required(api, "apiVersion")
	if strings.Contains(version, "/") {
		c.refuse(get(api, "apiVersion"), "kro takes only a version here, such as v1alpha1: put the group under `group`")
	}
	return cmp.Or(text(get(api, "group")), "kro.run") + "/" + version
}

func (c *converter) metadata(from *yaml.Node, kind string) *yaml.Node {
	name := strings.ReplaceAll(strings.TrimSuffix(text(get(from, "name")), ".kro.run"), ".", "-")
	if len(validation.IsDNS1123Label(name)) > 0 {
		name = strings.ToLower(kind)
	}
	out := newMap(0)
	put(out, "name", scalar(name))
	for _, key := range []string{"labels", "annotations"} {
		if n := get(from, key); n != nil {
			c.note(n, "the definition's own %s are left out", key)
		}
	}
	return out
}

func (c *converter) schema(api *yaml.Node) *yaml.Node {
	out := newMap(0)
	out.Line = api.Line
	for _, key := range []string{"scope", "shortNames", "categories", "types"} {
		putFor(out, key, get(api, key), api, key)
	}
	putFor(out, "spec", cmp.Or(get(api, "spec"), newMap(yaml.FlowStyle)), api, "spec")
	putFor(out, "columns", c.columns(get(api, "additionalPrinterColumns")), api, "additionalPrinterColumns")
	if n := get(api, "metadata"); n != nil {
		c.note(n, "the CRD's labels and annotations are left out: set them with kubectl")
	}
	kind := get(api, "kind")
	mayBeIrregular := func(ending string) bool { return strings.HasSuffix(strings.ToLower(text(kind)), ending) }
	if slices.ContainsFunc([]string{"s", "ex", "ix", "z", "f", "fe", "o", "um", "ion", "ta", "ia", "man", "person", "child"}, mayBeIrregular) && !mayBeIrregular("tion") {
		c.note(kind, "the plural is taken to be %s: if kro's CRD has another, set `schema.plural`", schema.Pluralize(kind.Value))
	}
	return out
}

func (c *converter) columns(from *yaml.Node) *yaml.Node {
	columns := c.items(from)
	if len(columns) == 0 {
		out := newMap(yaml.FlowStyle)
		put(out, "State", scalar(".status.state"))
		return out
	}
	c.note(from, "kubectl shows the columns in the order of their names, between Ready and Age")
	out := newMap(0)
	for _, column := range columns {
		c.onlyKeys(column, "name", "type", "jsonPath", "description", "priority", "format")
		name := c.required(column, "name")
		if c.required(column, "jsonPath") == ".metadata.creationTimestamp" && strings.EqualFold(name, "Age") {
			continue
		}
		put(out, name, get(column, "jsonPath"))
		for _, key := range []string{"description", "priority", "format"} {
			if get(column, key) != nil {
				c.note(column, "the %s of column %s is left out", key, name)
			}
		}
	}
	return out
}
