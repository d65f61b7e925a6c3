package addon

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/webhook"
)

// ObjectOptions says how rules become objects.
type ObjectOptions struct {
	Actions []rule.Syntax
	// Namespaced makes a NamespacedRule of each rule, in each of Input.Confined or else in the
	// namespace that its file names, and sets apart what a namespace's admin may not apply.
	Namespaced bool
}

// NewObjects derives the rules as cluster objects, each with its account and roles, for a kindred that the chart has
// installed in in.Namespace. Rules that cannot be objects are reported as source.Problems.
func NewObjects(in Input, options ObjectOptions) (*Addon, error) {
	p := &planner{Input: in}
	p.Rules, p.Previous = nil, nil
	libraries := p.libraryObjects(in.Rules)
	attachments, err := ruleobject.Attachments(libraries)
	if err := cmp.Or(p.problems.Err(), err); err != nil {
		return nil, err
	}
	var rules []object.Object
	for _, r := range in.Rules {
		for _, namespace := range p.namespacesOf(r, options) {
			placed := place(r, namespace)
			if slices.ContainsFunc(p.Rules, func(other *rule.Rule) bool { return other.Name == placed.Name }) {
				p.problems.Addf(r.Node.Pos, "another rule would be %s too", placed.Title())
			}
			p.Rules = append(p.Rules, placed)
			rules = append(rules, p.ruleObject(placed, rule.Options{Actions: options.Actions, Attachments: attachments}))
		}
	}
	for _, r := range in.Previous {
		for _, namespace := range p.namespacesOf(r, options) {
			p.Previous = append(p.Previous, place(r, namespace))
		}
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}

	result := &Addon{Objects: p.crds()}
	if options.Namespaced {
		result = &Addon{ForClusterAdmin: p.crds()}
	}
	for _, h := range p.histories() {
		a := p.objectAccount(h)
		if options.Namespaced {
			result.ForClusterAdmin = append(result.ForClusterAdmin, p.roles(a.grants.takeBeyondAdmin(), a.roleName+":granted", a.subject)...)
		}
		result.Objects = append(result.Objects, p.accountObjects(a)...)
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	if options.Namespaced {
		result.ForClusterAdmin = append(result.ForClusterAdmin, libraries...)
	} else {
		result.Objects = append(result.Objects, libraries...)
		p.noteNamespaces()
	}
	// Permissions and libraries come before the rules, which kindred picks up at once.
	result.Objects = append(result.Objects, rules...)
	result.Notes = p.notes
	return result, nil
}

// namespacesOf returns where a rule's objects go. The empty namespace stands for a Rule.
func (p *planner) namespacesOf(r *rule.Rule, options ObjectOptions) []string {
	namespaces := []string{r.Namespace}
	switch {
	case len(p.Confined) > 0:
		namespaces = p.Confined
	case options.Namespaced && r.Namespace == "":
		p.problems.Addf(r.Node.Pos, "rule %s names no namespace: give the one that it is for with --namespace", r.Title())
		return nil
	}
	if slices.Contains(namespaces, p.Namespace) {
		p.problems.Addf(r.Node.Pos, "a %s cannot be in %s, where kindred keeps its state; if kindred runs elsewhere, give --state-namespace", rule.NamespacedKind, p.Namespace)
	}
	return namespaces
}

// place returns a rule with the names that its object has in a namespace. Its positions are still those of its file.
func place(r *rule.Rule, namespace string) *rule.Rule {
	placed := *r
	placed.Namespace = namespace
	placed.Name = rule.StoredName(namespace, r.ObjectName)
	placed.ServiceAccount = accountName(r)
	placed.Formerly = nil
	for _, former := range r.Node.Get("spec").Get("formerly").Elements() {
		placed.Formerly = append(placed.Formerly, rule.StoredName(namespace, former.Text()))
	}
	return &placed
}

// ruleObject loads the object as kindred will, so that it prints none that would be refused.
func (p *planner) ruleObject(r *rule.Rule, options rule.Options) object.Object {
	o := ruleobject.Of(r)
	o["kind"] = kindOf(r)
	o.Set(r.ServiceAccount, "spec", "serviceAccountName")
	if r.Namespace != "" {
		o.Set(r.Namespace, "metadata", "namespace")
	}
	p.noteNulls(r, "params", r.Params)
	_, err := ruleobject.Load(o, options)
	p.addProblemsOf(r.Node, err)
	return o
}

// noteNulls tells of the parameters that the object will lack, although an expression of the file could read them.
func (p *planner) noteNulls(r *rule.Rule, path string, values map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values[key].(type) {
		case nil:
			p.notef("rule %s: %s.%s is null, and `kubectl apply` drops such a key: read it as %[2]s.?%[3]s, or give it a value", r.Title(), path, key)
		case map[string]any:
			p.noteNulls(r, path+"."+key, value)
		}
	}
}

// positionOf returns where a field path, such as spec.steps[0].exec, leads in a file, as far as it can be followed.
func positionOf(n *source.Node, path string) source.Pos {
	pos := n.Pos
	for _, segment := range strings.FieldsFunc(path, func(c rune) bool { return strings.ContainsRune(".[]", c) }) {
		if i, err := strconv.Atoi(segment); err == nil && i >= 0 && i < len(n.Items) {
			n = n.Items[i]
			pos = n.Pos
			continue
		}
		i := slices.IndexFunc(n.Fields, func(f source.Field) bool { return f.Key == segment })
		if i < 0 {
			break
		}
		pos = n.Fields[i].Pos
		n = n.Fields[i].Value
	}
	return pos
}

// objectAccount leaves out stored state, the rule's status and the registration of admission webhooks, which the chart grants.
func (p *planner) objectAccount(h history) account {
	a := p.newAccount(h)
	if h.Namespace != "" {
		p.grantHistory(h, a.grants, []string{h.Namespace})
		p.noteEndpoints(h.Rule)
		return a
	}
	p.grantHistory(h, a.grants, nil)
	for _, g := range webhook.Permissions(h.revisions, p.Catalog, p.Namespace) {
		if resource := (kschema.GroupResource{Group: g.Group, Resource: g.Resource}); resource == resourceOf(cluster.CRDs(), "") {
			a.forKindred.addNamed(allNamespaces(), resource, g.ResourceNames, g.Verbs)
		}
	}
	return a
}

func (p *planner) noteEndpoints(r *rule.Rule) {
	for _, key := range slices.Sorted(maps.Keys(r.Endpoints)) {
		e := r.Endpoints[key]
		addresses := []string{e.URL}
		if e.Auth != nil {
			tokenURL, _ := r.Fixed(e.Auth.Templates[rule.AuthTokenURL])
			addresses = append(addresses, fmt.Sprint(tokenURL))
		}
		if e.Auth.HasSecretURL() {
			p.notef("rule %s calls a host that a Secret names: ask a cluster admin to run kindred with --allow-endpoint for it", r.Title())
			addresses = addresses[1:]
		}
		for _, text := range addresses {
			if address, err := url.Parse(text); err == nil && address.Host != "" {
				p.notef("rule %s calls %s: ask a cluster admin to run kindred with --allow-endpoint=%[2]s", r.Title(), address.Host)
			}
		}
	}
}
