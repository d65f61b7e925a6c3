// Package addon derives the manifests that run some rules in a cluster, from files or as objects, with the
// least RBAC that those rules need. It uses no client, network or clock.
package addon

import (
	"bytes"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/webhook"
)

const (
	// DefaultNamespace is the add-on's own namespace.
	DefaultNamespace = "kindred-system"

	name = "kindred"
	// labelName is on what an uninstall may delete, so never on a CRD or the Namespace.
	labelName     = "app.kubernetes.io/name"
	labelInstance = "app.kubernetes.io/instance"
)

// Input is what an add-on is made of.
type Input struct {
	Rules []*rule.Rule
	// Previous are earlier rules, whose permissions are kept so that they can be cleaned up after.
	Previous []*rule.Rule
	// Files are those that the rules were compiled from.
	Files   []source.File
	CRDs    []source.Document
	Catalog *schema.Catalog
	// Settings are the values of --set.
	Settings  []string
	AllowExec bool
	Suspend   bool
	Strict    bool
	// MaxDeletions is nil for no limit.
	MaxDeletions *int

	Image, Namespace string
	// Confined, if not empty, lists the only namespaces to look after, with Roles alone.
	Confined []string
	// Replicas counts the pods of each shard.
	Replicas, Shards int
	Memory           resource.Quantity
}

// Addon is a whole installation.
type Addon struct {
	// Objects are in the order in which to apply them.
	Objects []object.Object
	// Notes say what the manifests cannot provide, or had to guess.
	Notes []string
	// ForClusterAdmin is what Objects leaves out because a namespace's admin may not apply it.
	ForClusterAdmin []object.Object
}

// New derives an add-on. Rules that it cannot run are reported as source.Problems.
func New(in Input) (*Addon, error) {
	p := &planner{Input: in, grants: grants{}}
	p.grantOwn()
	var accounts []object.Object
	for _, h := range p.histories() {
		if h.Namespace != "" {
			p.problems.Addf(h.Node.Pos, "rule %s is a %s, which runs only as an object: add --objects", h.Title(), rule.NamespacedKind)
			continue
		}
		for _, r := range h.revisions {
			p.grantState(r)
		}
		if h.ServiceAccount == "" {
			p.grantHistory(h, p.grants, p.Confined)
			continue
		}
		a := p.newAccount(h)
		p.grantHistory(h, a.grants, p.Confined)
		accounts = append(accounts, p.accountObjects(a)...)
	}
	for _, r := range in.Rules {
		p.noteFiles(r)
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	rules, err := p.configMap()
	if err != nil {
		return nil, err
	}
	p.carryCharts(rules)
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	// Permissions come before the rules, which a running process picks up at once.
	objects := slices.Concat([]object.Object{p.namespace()}, p.crds(), []object.Object{p.own("v1", "ServiceAccount", name)}, p.ownRoles(), accounts)
	p.noteNamespaces()
	objects = append(objects, rules, p.service(webhook.Needed(p.Rules)))
	for shard := range in.Shards {
		objects = append(objects, p.deployment(shard), p.disruptionBudget(shard))
	}
	return &Addon{Objects: objects, Notes: p.notes}, nil
}

// YAML returns the objects as one stream.
func (a *Addon) YAML() ([]byte, error) { return Marshal(a.Objects) }

// Marshal returns objects as one stream of YAML.
func Marshal(objects []object.Object) ([]byte, error) {
	documents := make([][]byte, len(objects))
	for i, o := range objects {
		var err error
		if documents[i], err = source.Marshal(map[string]any(o)); err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

type planner struct {
	Input
	// grants are those of kindred's own account.
	grants grants
	// accounts holds the rules' ServiceAccounts that are printed already, and foreign the namespaces of others that get a Role.
	accounts []subject
	foreign  []string
	layout   volumeLayout
	notes    []string
	problems source.Problems
}

// fields is a JSON object.
type fields = map[string]any

func (p *planner) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

// own returns an object of the add-on, in its namespace.
func (p *planner) own(apiVersion, kind, objectName string) object.Object {
	return object.Object{"apiVersion": apiVersion, "kind": kind, "metadata": fields{"name": objectName, "namespace": p.Namespace, "labels": p.labels()}}
}

func (p *planner) labels() fields { return fields{labelName: name, labelInstance: p.Namespace} }

func (p *planner) namespace() object.Object {
	o := object.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{"name": p.Namespace}}
	// Any other namespace may hold other people's pods, which the level would stop.
	if p.Namespace == DefaultNamespace && !slices.Contains(p.Confined, p.Namespace) {
		o.Set("restricted", "metadata", "labels", "pod-security.kubernetes.io/enforce")
	}
	return o
}

// crds returns each CRD once, without what a server has added to it. Those of the rules' schemas are left to kindred.
func (p *planner) crds() (crds []object.Object) {
	for _, document := range crd.Given(p.CRDs, p.Rules) {
		given := object.Object(document.Object).Clone()
		if slices.ContainsFunc(crds, func(o object.Object) bool { return o.Name() == given.Name() }) {
			continue
		}
		delete(given.Map("metadata", "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
		crd := object.Object{"apiVersion": given["apiVersion"], "kind": given["kind"], "spec": given["spec"]}
		for _, field := range [...]string{"name", "labels", "annotations"} {
			if value := given.Get("metadata", field); value != nil {
				crd.Set(value, "metadata", field)
			}
		}
		// Without this, a new version would be served unconverted until kindred has registered.
		conversion := webhook.Conversion(p.Rules, p.Catalog, crd.Name(), p.Namespace)
		if conversion != nil && crd.Text("spec", "conversion", "strategy") != "Webhook" {
			crd.Set(conversion, "spec", "conversion")
		}
		crds = append(crds, crd)
	}
	return crds
}
