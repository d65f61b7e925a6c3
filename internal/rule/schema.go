package rule

import (
	"cmp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simpleschema"
	"yamtam.io/kindred/internal/source"
)

// Schema defines the kind that a rule watches, in place of a CRD.
type Schema struct {
	// Pos is that of the key `schema`.
	Pos source.Pos
	// Spec describes the parents' spec. It must not be changed.
	Spec                   *apiextensionsv1.JSONSchemaProps
	Plural                 string
	Namespaced             bool
	ShortNames, Categories []string
	// Columns is sorted by name, as a cluster object does not keep the order of a map.
	Columns []Column
}

// Column is one column of `kubectl get`.
type Column struct {
	Pos            source.Pos
	Name, JSONPath string
}

// Keys returns the names in the column's path, or nil if it does more than name fields.
func (c Column) Keys() []string {
	if strings.ContainsAny(c.JSONPath, `[*\ `) || strings.Contains(c.JSONPath, "..") {
		return nil
	}
	return strings.Split(c.JSONPath, ".")[1:]
}

func schemaShape() Shape {
	shape := RecordOf(
		Key{Name: "spec", Shape: DictOf(Of(Any)), Doc: "The fields of a parent's spec, each as in `integer | default=1 minimum=0`, or a map of more fields."},
		Key{Name: "types", Shape: DictOf(Of(Any)), Doc: "Named types that fields may use, written as the fields are."},
		Key{Name: "prune", Shape: Of(Bool), Doc: "If false, a parent's spec keeps its nulls and the fields that are not listed. Default: true."},
		Key{Name: "scope", Shape: Of(Word), Doc: "Namespaced or Cluster. Default: Namespaced."},
		Key{Name: "plural", Shape: Of(Word), Doc: "The kind's plural in lower case. Default: its English plural."},
		Key{Name: "shortNames", Shape: ListOf(Of(Word)), Doc: "Other names for the kind in kubectl."},
		Key{Name: "categories", Shape: ListOf(Of(Word)), Doc: "Groups of kinds that kubectl can list together."},
		Key{Name: "columns", Shape: DictOf(Of(Word)), Doc: "Columns for kubectl get, each with a path such as .spec.image."},
	)
	shape.hints = map[string]string{
		"status": "put `status` beside `schema`, with an expression for each field, as in `status: {url: \"${self.spec.host}\"}`; kindred works out the types",
	}
	return shape
}

// compileSchema needs the watch and the status to be compiled.
func (c *compiler) compileSchema(n *source.Node) {
	if n == nil {
		return
	}
	r := c.rule
	pos := keyPos(c.spec, "schema")
	if r.Namespace != "" {
		c.problems.Addf(pos, "a %s cannot have `schema`: a kind is defined for the whole cluster; ask for its CRD to be installed, or make this a %s", NamespacedKind, Kind)
		return
	}
	r.Schema = &Schema{
		Pos:        pos,
		Spec:       simpleschema.Parse(n.Get("spec"), n.Get("types"), c.problems),
		Plural:     cmp.Or(n.Get("plural").Text(), schema.Pluralize(r.Watch.Kind)),
		Namespaced: n.Get("scope").Text() != "Cluster",
		ShortNames: c.resourceNames(n.Get("shortNames").Elements()...),
		Categories: c.resourceNames(n.Get("categories").Elements()...),
		Columns:    c.columns(n.Get("columns")),
	}
	if prune := n.Get("prune"); prune != nil && prune.JSON() == false {
		simpleschema.KeepAll(r.Schema.Spec)
	}
	c.resourceNames(n.Get("plural"))
	c.checkDefinedKind(c.spec.Get("watch"))
	if scope := n.Get("scope"); !slices.Contains([]string{"", "Namespaced", "Cluster"}, scope.Text()) {
		c.problems.Addf(scope.Pos, "`scope` is Namespaced or Cluster")
	}
	if len(r.Conversions) > 0 {
		c.problems.Addf(keyPos(c.spec, "conversions"), "`schema` defines one version, so there is nothing to convert; print the CRD with `kindred crd`, add the other versions to it, and give it in place of `schema`")
	}
	// The CRD has a column for Ready, which would stay empty.
	if r.Status.Field("conditions") == nil && !slices.ContainsFunc(r.Conditions, func(c Condition) bool { return c.Type == "Ready" }) {
		r.Conditions = append(r.Conditions, Condition{Pos: pos, Type: "Ready"})
	}
}

// checkDefinedKind refuses a watch for whose kind the API server would take no CRD.
func (c *compiler) checkDefinedKind(watch *source.Node) {
	w := c.rule.Watch
	if w.Resource != "" && w.Kind == "" {
		c.problems.Addf(keyPos(watch, "resource"), "a rule with `schema` watches by `kind`; its plural goes into `schema.plural`")
	}
	if w.Kind != "" && len(validation.IsDNS1035Label(strings.ToLower(w.Kind)+"list")) > 0 {
		c.problems.Addf(watch.Get("kind").Pos, "a kind is a word of at most 59 letters and digits, such as WebSite")
	}
	if w.GroupVersion.Empty() {
		return
	}
	group := w.GroupVersion.Group
	isUnder := func(domain string) bool { return strings.HasSuffix("."+group, "."+domain) }
	switch pos := watch.Get("apiVersion").Pos; {
	case !strings.Contains(group, ".") || len(validation.IsDNS1123Subdomain(group)) > 0:
		c.problems.Addf(pos, "`schema` defines a new kind, whose group is a domain name with a dot in it, as in web.example.com/v1")
	case isUnder("k8s.io") || isUnder("kubernetes.io") || group == object.Domain:
		c.problems.Addf(pos, "the group %s is reserved, so `schema` cannot define a kind in it; use a domain of your own", group)
	case len(c.rule.Schema.Plural+"."+group) > validation.DNS1123SubdomainMaxLength:
		c.problems.Addf(pos, "the group is too long: with the plural, it may have %d characters", validation.DNS1123SubdomainMaxLength)
	case len(validation.IsDNS1035Label(w.GroupVersion.Version)) > 0:
		c.problems.Addf(pos, "a version is a word in lower case, such as v1 or v1alpha1")
	}
}

func (c *compiler) resourceNames(nodes ...*source.Node) (names []string) {
	for _, n := range nodes {
		switch name := n.Text(); {
		case name == "":
		case len(validation.IsDNS1035Label(name)) > 0:
			c.problems.Addf(n.Pos, "`%s` must be at most 63 lower-case letters, digits and -, and start with a letter", name)
		case slices.Contains(names, name):
			c.problems.Addf(n.Pos, "`%s` is listed twice", name)
		default:
			names = append(names, name)
		}
	}
	return names
}

func (c *compiler) columns(n *source.Node) (columns []Column) {
	for _, entry := range n.Entries() {
		path := entry.Value.Text()
		_, err := jsonpath.Parse(entry.Key, "{"+path+"}")
		switch {
		case path == "" || hasExpression(entry.Value):
		case entry.Key == "":
			c.problems.Addf(entry.Pos, "a column needs a name")
		case path[0] != '.' || err != nil:
			c.problems.Addf(entry.Value.Pos, "a column takes a JSONPath that starts with a dot, such as .status.url")
		default:
			columns = append(columns, Column{Pos: entry.Value.Pos, Name: entry.Key, JSONPath: path})
		}
	}
	slices.SortFunc(columns, func(a, b Column) int { return cmp.Compare(a.Name, b.Name) })
	return columns
}
