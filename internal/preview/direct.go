package preview

import (
	"cmp"
	"context"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

// direct reads a cluster without caches, for a parent whose kind is not installed:
// its controller cannot run, and it has neither children nor a record.
type direct struct {
	// Client is nil. A plan reads through direct, and never writes through it.
	action.Client
	env *controller.Env
	// apis holds what is served in the groups that the rule uses.
	apis map[kschema.GroupVersion]*cluster.API
}

func (p *Planner) api(ctx context.Context, gv kschema.GroupVersion) (*cluster.API, error) {
	return p.env.Cluster.Discovery.API(ctx, gv, time.Minute, false)
}

func (p *Planner) newDirect(ctx context.Context, kinds []kschema.GroupVersionKind) (d direct, err error) {
	d = direct{env: p.env, apis: map[kschema.GroupVersion]*cluster.API{}}
	for _, gvk := range kinds {
		if d.apis[gvk.GroupVersion()], err = p.api(ctx, gvk.GroupVersion()); err != nil {
			break
		}
	}
	return d, err
}

func (d direct) Kind(gvk kschema.GroupVersionKind) (object.Kind, error) {
	api := cmp.Or(d.apis[gvk.GroupVersion()], &cluster.API{})
	kind, served := api.Find(gvk.Kind, "")
	if !served {
		return kind, action.Waitf("%s", &cluster.UnservedError{GroupVersion: gvk.GroupVersion(), Name: gvk.Kind})
	}
	return kind, nil
}

func (d direct) KindOf(ctx context.Context, kind kschema.GroupKind) (object.Kind, bool, error) {
	return d.env.Cluster.Discovery.Preferred(ctx, kind)
}

func (d direct) Capabilities(ctx context.Context) (*schema.Capabilities, error) {
	return d.env.Cluster.Discovery.Capabilities(ctx)
}

func (d direct) Schema(kind object.Kind) *schema.Schema {
	if api := d.apis[kind.GroupVersion()]; api != nil {
		return api.Schemas[kind.Kind]
	}
	return nil
}

func (direct) Child(object.Kind, object.Key) (*object.Observed, error) { return nil, nil }

func (direct) Children() ([]action.Child, map[kschema.GroupKind]error) { return nil, nil }

func (direct) Record() (action.Record, error) { return action.Record{}, nil }

func (d direct) Lookup(ctx context.Context, q action.Query) (found []*object.Observed, err error) {
	selection := cluster.Selection{Kind: q.Kind, Namespace: q.Namespace, Name: q.Name, Labels: q.Selector.String()}
	err = d.env.Cluster.List(ctx, selection, func(o object.Object) { found = append(found, observe(o)) })
	return found, err
}

func (d direct) Read(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	o, err := d.env.Cluster.Get(ctx, kind, key)
	if cluster.IsUnserved(err) {
		// The kind's CRD is among the files, and not installed yet.
		return nil, nil
	}
	return o, err
}
