// Package crdinstall brings the CRD that a rule's `schema` makes into a cluster, and through each change. It never
// deletes a CRD, changes none that another has made, and drops nothing that it has not seen to be unused.
package crdinstall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/state"
)

// annotationNarrowsTo is on a CRD that still has what an earlier revision needs. It holds the
// digest of the spec that has been accepted, and that is to be all that is left. It is a stored format.
const annotationNarrowsTo = object.Domain + "/narrows-to"

// CRDState is how a cluster's CRD relates to a rule's schema.
type CRDState int

// The states of a CRD.
const (
	// Exact is for one that has just the rule's schema, and Wide for one that has an earlier revision's fields too.
	Exact CRDState = iota
	Wide
	// Foreign is for one that the rule did not make.
	Foreign
	// Denied is for one that has the rule's fields, and may not be read or changed.
	Denied
)

// Installer looks after the CRD of one rule.
type Installer struct {
	Rule *rule.Rule
	// CRD is what the rule's schema makes.
	CRD object.Object
	// Cluster is kindred's own handle. Account is that of the rule's account, which is asked first, or nil.
	Cluster, Account *cluster.Cluster
	State            state.Store
}

// Plan is what must be written before a rule may run.
type Plan struct {
	State CRDState
	// Note says why the CRD is left as it is, for Foreign and Denied.
	Note string
	// Live is nil if there is none, or it may not be read. Next is nil if nothing is to be written.
	Live, Next object.Object
	// Final is the CRD once no earlier revision runs.
	Final object.Object
}

// Plan writes nothing. Its error says why the rule may not run.
func (i Installer) Plan(ctx context.Context) (Plan, error) {
	plan, err := i.plan(ctx)
	return plan, i.place(err)
}

// place says which rule and which CRD an error is about.
func (i Installer) place(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: rule %s, CRD %s: %w", i.Rule.Schema.Pos, i.Rule.Title(), i.CRD.Name(), err)
}

func (i Installer) plan(ctx context.Context) (Plan, error) {
	wanted := i.CRD
	live, err := i.get(ctx, wanted.Name())
	switch owner := crd.MadeBy(live); {
	case cluster.IsDenied(err):
		return i.planDenied(ctx, err)
	case err != nil:
		return Plan{}, err
	case live == nil:
		return Plan{Next: wanted, Final: wanted}, i.checkNew(ctx)
	case !i.Rule.HasName(owner):
		return Plan{State: Foreign, Live: live, Note: fmt.Sprintf(
			"this rule did not make the CRD, and uses it unchanged; to hand it over: kubectl annotate --overwrite crd %s %s=%s",
			live.Name(), crd.AnnotationRule, i.Rule.Name)}, nil
	case live.Get("metadata", "deletionTimestamp") != nil:
		// Its parents may need the rule in order to go.
		return Plan{State: Denied, Live: live, Note: "the CRD is being deleted, and is left as it is"}, nil
	}
	if err := checkFixed(live, wanted); err != nil {
		return Plan{}, err
	}
	isAccepted := live.Text("metadata", "annotations", annotationNarrowsTo) == object.Digest(wanted["spec"])
	if !isAccepted && crd.Narrows(live, wanted, false) {
		if err := i.checkParents(ctx, live, wanted, false); err != nil {
			return Plan{}, fmt.Errorf("the change is refused: %w", err)
		}
	}
	plan := Plan{Live: live, Next: i.with(live, crd.Union(live, wanted), wanted), Final: i.with(live, crd.Exact(live, wanted), wanted)}
	if !object.Equal(plan.Next, plan.Final) {
		plan.State = Wide
	}
	if object.Equal(plan.Next, live) {
		plan.Next = nil
	}
	return plan, nil
}

// with returns a live CRD with another spec, and the marks that go with it.
func (i Installer) with(live, spec, wanted object.Object) object.Object {
	next := live.Clone()
	next["spec"] = map[string]any(spec)
	next.Set(i.Rule.Name, "metadata", "annotations", crd.AnnotationRule)
	delete(next.Map("metadata", "annotations"), annotationNarrowsTo)
	if !object.Equal(spec, crd.Exact(live, wanted)) {
		next.Set(object.Digest(wanted["spec"]), "metadata", "annotations", annotationNarrowsTo)
	}
	return next
}

// planDenied lets the rule run if what is served has a place for each field of its spec.
func (i Installer) planDenied(ctx context.Context, denial error) (Plan, error) {
	command := "kindred manifests"
	if i.Rule.IsObject {
		command += " --objects"
	}
	denial = fmt.Errorf("%w; apply what `%s` prints for this rule, or ask a cluster admin to apply what `kindred crd` prints", denial, command)
	lacking, err := i.lacks(ctx, "spec")
	switch {
	case err != nil:
		return Plan{}, errors.Join(denial, err)
	case lacking != "":
		return Plan{}, fmt.Errorf("the cluster lacks %s, and kindred lacks a permission: %w", lacking, denial)
	}
	return Plan{State: Denied, Note: "the CRD has the rule's fields, and is left as it is because kindred lacks a permission: " + denial.Error()}, nil
}

// lacks says what the served kind lacks of some top-level fields of the rule's, or returns "".
func (i Installer) lacks(ctx context.Context, fields ...string) (string, error) {
	kind := i.kind()
	wanted, err := crd.SchemaOf(i.CRD, i.CRD.Maps("spec", "versions")[0])
	if err != nil {
		return "", err
	}
	api, err := i.Cluster.Discovery.API(ctx, kind.GroupVersion(), 0, true)
	if err != nil {
		return "", err
	}
	if served, _ := api.Find(kind.Kind, ""); served.Resource != kind.Resource || served.Namespaced != kind.Namespaced || api.Schemas[kind.Kind] == nil {
		return fmt.Sprintf("this %s in %s", kind.Kind, kind.APIVersion()), nil
	}
	for _, name := range fields {
		if field := crd.Lacks(api.Schemas[kind.Kind].Type().Field(name), wanted.Type().Field(name), name); field != "" {
			return "the field " + field, nil
		}
	}
	return "", nil
}

func (i Installer) kind() object.Kind { return crd.KindOf(i.CRD, i.CRD.Maps("spec", "versions")[0]) }

// isEstablished is false for a CRD that has never been served, and so has no objects.
func isEstablished(live object.Object) bool {
	return slices.ContainsFunc(live.Maps("status", "conditions"), func(c object.Object) bool {
		return c["type"] == "Established" && c["status"] == "True"
	})
}

// checkFixed refuses what a server lets nobody change, and a CRD whose objects no one version shows whole.
func checkFixed(live, wanted object.Object) error {
	for _, path := range [...][]string{{"spec", "scope"}, {"spec", "names", "kind"}} {
		if was, is := live.Text(path...), wanted.Text(path...); was != is && isEstablished(live) {
			return fmt.Errorf("the change is refused: the %s is %s, and cannot become %s; you would have to delete the CRD with all its objects, which kindred never does",
				path[len(path)-1], was, is)
		}
	}
	if crd.ReadVersion(live, wanted) == nil {
		return fmt.Errorf("the change is refused: a webhook converts between the CRD's versions, and %s is none of them", wanted.Maps("spec", "versions")[0].Text("name"))
	}
	if version := crd.UnreadVersion(live, wanted); version != "" {
		return fmt.Errorf("the change is refused: objects may be stored in %s, whose schema is not that of the storage version; migrate them, and take %[1]s out of the CRD's status.storedVersions", version)
	}
	return nil
}

// checkParents looks at every object of the kind, whatever the rule or the process selects.
func (i Installer) checkParents(ctx context.Context, live, wanted object.Object, withStatus bool) error {
	if !isEstablished(live) {
		return nil
	}
	losses, err := crd.NewLosses(live, wanted, withStatus)
	if err != nil {
		return err
	}
	if err := i.list(ctx, crd.KindOf(live, crd.ReadVersion(live, wanted)), losses.Add); err != nil {
		return fmt.Errorf("it may drop or invalidate fields of existing parents, and kindred cannot list all parents to check: %w", err)
	}
	if err := losses.Err(); err != nil {
		return fmt.Errorf("%w; change those parents first, or keep the schema as it was", err)
	}
	return nil
}

// checkNew refuses a CRD that is to take the place of another.
func (i Installer) checkNew(ctx context.Context) error {
	kind := i.kind()
	served, isServed, err := i.Cluster.Discovery.Preferred(ctx, kind.GroupKind())
	if err != nil {
		return err
	}
	if isServed && served.Resource != kind.Resource {
		return fmt.Errorf("the change is refused: the plural of %s is %s, and cannot become %s; set `plural: %[2]s`", kind.Kind, served.Resource, kind.Resource)
	}
	for _, name := range append([]string{i.Rule.Name}, i.Rule.Formerly...) {
		inventory, _, err := i.State.ReadInventory(ctx, name)
		if err != nil && !cluster.IsDenied(err) {
			return err
		}
		for _, earlier := range inventory.Parents {
			if gk := earlier.GVK().GroupKind(); gk != kind.GroupKind() && !schema.IsBuiltinGroup(gk.Group) {
				if err := i.checkEarlierKind(ctx, gk); err != nil {
					return fmt.Errorf("the change is refused: the kind was %s, %w", gk, err)
				}
			}
		}
	}
	return nil
}

// checkEarlierKind fails if a kind that the rule has made still has objects.
func (i Installer) checkEarlierKind(ctx context.Context, gk kschema.GroupKind) error {
	kind, isServed, err := i.Cluster.Discovery.Preferred(ctx, gk)
	if err == nil && !isServed {
		return nil
	}
	var left object.Object
	if err == nil {
		if live, err := i.get(ctx, kind.GVR().GroupResource().String()); err == nil && !i.Rule.HasName(crd.MadeBy(live)) {
			return nil
		}
		err = i.list(ctx, kind, func(parent object.Object) { left = parent })
	}
	switch {
	case err != nil:
		return fmt.Errorf("and kindred cannot list all parents of that kind: %w; `kindred manifests --previous` keeps that permission", err)
	case left != nil:
		return fmt.Errorf("and %s would be left with no rule; delete those parents first, or give the new kind a rule of its own", left.ID().Key)
	}
	return nil
}

// list goes as the rule's account alone, so that a refusal tells a rule's author nothing that the rule could not read.
func (i Installer) list(ctx context.Context, kind object.Kind, visit func(object.Object)) error {
	c := i.Cluster
	if i.Account != nil {
		c = i.Account
	}
	return c.ExplainDenial(c.List(ctx, cluster.Selection{Kind: kind}, visit))
}

// get returns nil if there is no such CRD. The verb list, which a watch comes with, will do as well as get.
func (i Installer) get(ctx context.Context, name string) (live object.Object, err error) {
	err = i.send(func(c *cluster.Cluster) error {
		err := c.List(ctx, cluster.Selection{Kind: cluster.CRDs(), Name: name}, func(found object.Object) { live = found })
		if cluster.IsDenied(err) {
			live, err = c.Get(ctx, cluster.CRDs(), object.Key{Name: name})
		}
		return err
	})
	return live, err
}

// send makes a request about a CRD as the rule's account, and as kindred if that one may not.
func (i Installer) send(request func(*cluster.Cluster) error) error {
	if i.Account == nil {
		return request(i.Cluster)
	}
	denial := request(i.Account)
	if !cluster.IsDenied(denial) {
		return denial
	}
	if err := request(i.Cluster); !cluster.IsDenied(err) {
		return err
	}
	return denial
}
