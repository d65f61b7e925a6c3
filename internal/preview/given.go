package preview

import (
	"context"
	"fmt"
	"slices"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/source"
)

// manifest is an object from a file.
type manifest struct {
	pos    source.Pos
	kind   object.Kind
	object object.Object
}

// Given plans for the parents among some objects, as if all had been applied.
// Those that need a namespace and name none go into the one given.
func (p *Planner) Given(ctx context.Context, rules []*rule.Rule, documents []source.Document, namespace string, progress Progress) *Survey {
	s := &Survey{}
	var manifests []manifest
	for _, document := range documents {
		m, err := p.place(ctx, document, namespace)
		if err != nil {
			s.Errors = append(s.Errors, fmt.Errorf("%s: %w", document.Pos, err))
			continue
		}
		manifests, p.given[m.object.ID()] = append(manifests, m), asNew(m.object.Clone(), time.Now())
	}
	used := slices.DeleteFunc(slices.Clone(rules), func(r *rule.Rule) bool {
		return !slices.ContainsFunc(manifests, func(m manifest) bool { return p.isParentOf(r, m) })
	})
	if len(used) == 0 && len(s.Errors) == 0 {
		s.Errors = append(s.Errors, fmt.Errorf("-f holds no parent: rule %s watches %s", rules[0].Title(), rules[0].Watch))
	}
	controllers, stop := p.startControllers(used)
	defer stop()
	var tasks []task
	for _, c := range controllers {
		err := c.await(ctx)
		if err != nil && !lacksCRD(err) {
			s.Errors = append(s.Errors, err)
			continue
		}
		p.noteProblems(s, c.RuleController)
		for _, m := range manifests {
			if !p.isParentOf(c.Rule, m) {
				continue
			}
			if err != nil && p.unsettled[m.kind.GroupKind()] == "" {
				p.unsettled[m.kind.GroupKind()] = localNoCRD
				s.Notes = append(s.Notes, fmt.Sprintf("the cluster does not serve %s, so its defaults are unknown; give its CRD with --crd", m.kind.Kind))
			}
			tasks = append(tasks, func() (*Plan, error) { return p.planGiven(ctx, c, m, err == nil) })
		}
	}
	s.carryOut(ctx, tasks, progress)
	return s
}

func (p *Planner) place(ctx context.Context, document source.Document, namespace string) (manifest, error) {
	m := manifest{pos: document.Pos, object: authored(document.Object)}
	if m.object.Name() == "" {
		return m, fmt.Errorf("the %s has no metadata.name", m.object.Text("kind"))
	}
	gvk := m.object.GVK()
	api, err := p.api(ctx, gvk.GroupVersion())
	if err != nil {
		return m, err
	}
	var known bool
	m.kind, known = api.Find(gvk.Kind, "")
	if !known {
		m.kind, known = p.catalog.Kind(gvk)
	}
	if !known {
		m.kind = schema.Guess(gvk)
		m.kind.HasStatus = true
	}
	if !m.kind.Namespaced {
		delete(m.object.Map("metadata"), "namespace")
	} else if m.object.Namespace() == "" {
		m.object.Set(namespace, "metadata", "namespace")
	}
	return m, nil
}

// isParentOf goes by the kind and the namespace. The plan tells whether the rule selects the object.
func (p *Planner) isParentOf(r *rule.Rule, m manifest) bool {
	return p.watches(r, m.kind) && (r.Namespace == "" || r.Namespace == m.object.Namespace())
}

func (p *Planner) watches(r *rule.Rule, kind object.Kind) bool {
	w := r.Watch
	return w.GroupVersion == kind.GroupVersion() && (w.Kind == kind.Kind || w.Resource == kind.Resource ||
		(w.Resource != "" && p.catalog.Matches(w.GroupVersion.WithResource(w.Resource), kind.GroupVersionKind)))
}

func (p *Planner) planGiven(ctx context.Context, c *ruleWatch, m manifest, isServed bool) (plan *Plan, err error) {
	reader, err := p.newDirect(ctx, []kschema.GroupVersionKind{m.kind.GroupVersionKind})
	if err != nil {
		return nil, err
	}
	j := job{key: m.object.ID().Key}
	if j.standIn, err = p.standInFor(ctx, m.kind, reader.Schema(m.kind), m.object); err != nil {
		return nil, fmt.Errorf("%s: %w", m.pos, err)
	}
	if isServed {
		plan, err = p.plan(ctx, c.RuleController, j)
	} else {
		plan, err = p.planUnserved(ctx, c.Rule, m.kind, j)
	}
	if plan == nil {
		return nil, err
	}
	plan.given = j.standIn
	if plan.State == engine.Unmatched {
		plan.Warnings = append(plan.Warnings, unmatched)
	}
	return plan, err
}
