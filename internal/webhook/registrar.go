package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

// watchAfterRemoval is how long what has been unregistered is still watched: a replica with older rules may put it back.
const watchAfterRemoval = 5 * rivalGracePeriod

// target is a configuration or a CRD.
type target struct {
	kind object.Kind
	name string
}

// registrar keeps the API server's idea of the webhooks equal to the rules'.
type registrar struct {
	env         *controller.Env
	site        site
	requestSync func()

	registrations map[target]*registration
	// plurals remembers the custom kinds that rules watch by `kind`.
	plurals map[kschema.GroupVersionKind]object.Kind
}

// sync returns what is not as it should be.
func (g *registrar) sync(ctx context.Context, rules []*rule.Rule, trust func([]byte) []byte, now time.Time) []error {
	kinds, problems, err := g.resolve(ctx, rules)
	if err != nil {
		// What cannot be seen must not be unregistered.
		return []error{err}
	}
	desired, owners, clashes := g.desiredStates(rules, kinds)
	for t := range desired {
		g.open(t, now)
	}
	for t, r := range g.registrations {
		err := r.sync(ctx, desired[t], trust, now)
		problems = append(problems, r.refused.problems()...)
		switch {
		case desired[t] == nil && now.Sub(r.wanted) > watchAfterRemoval:
			r.cache.Close()
			delete(g.registrations, t)
		case err == nil:
		case desired[t] != nil:
			problems = append(problems, &ruleError{owners[t], err})
		case r.met && r.cache.Err() != nil:
			// The permission has gone with the need for it.
		case r.isCRD():
			problems = append(problems, fmt.Errorf("the CRD %s still calls kindred: %w; put the conversions back into the rule, or remove the CRD's spec.conversion", t.name, err))
		default:
			problems = append(problems, fmt.Errorf("%w; to unregister by hand: kubectl delete %s %s", err, t.kind.Resource, t.name))
		}
	}
	return append(problems, clashes...)
}

func (g *registrar) open(t target, now time.Time) {
	if g.registrations[t] == nil {
		g.registrations[t] = newRegistration(g.env, t.kind, t.name, g.requestSync, now)
	}
	g.registrations[t].wanted = now
}

// resolve returns the kind of each rule that has webhooks, but for those that are not served yet.
func (g *registrar) resolve(ctx context.Context, rules []*rule.Rule) (kinds map[*rule.Rule]object.Kind, missing []error, err error) {
	kinds = map[*rule.Rule]object.Kind{}
	for _, r := range rules {
		if !Needed([]*rule.Rule{r}) {
			continue
		}
		gvk := r.Watch.GroupVersion.WithKind(r.Watch.Kind)
		kind, known := watchedKind(r, &schema.Catalog{})
		if !known {
			kind, known = g.plurals[gvk]
		}
		if !known {
			api, err := g.env.Cluster.Discovery.API(ctx, gvk.GroupVersion(), 0, true)
			if r.IsObject && apierrors.IsServiceUnavailable(err) {
				// Nothing of its kind can be written meanwhile, and the other rules' webhooks must not wait for it.
				missing = append(missing, errorOf(r, "the webhooks of rule %s wait until %s can be discovered: %w", r.Name, r.Watch, err))
				continue
			}
			if err != nil {
				return nil, nil, err
			}
			kind, known = api.Find(gvk.Kind, "")
			if !known {
				missing = append(missing, errorOf(r, "the webhooks of rule %s wait until %s is served", r.Name, r.Watch))
				continue
			}
			g.plurals[gvk] = kind
		}
		kinds[r] = kind
	}
	return kinds, missing, nil
}

// desiredStates returns what is to be registered, and for which rules.
func (g *registrar) desiredStates(rules []*rule.Rule, kinds map[*rule.Rule]object.Kind) (desired map[target]desiredState, owners map[target][]string, clashes []error) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r *rule.Rule) bool { return kinds[r].Resource == "" })
	slices.SortFunc(rules, func(a, b *rule.Rule) int { return strings.Compare(a.Name, b.Name) })
	desired, owners = map[target]desiredState{}, map[target][]string{}
	for _, p := range phases() {
		webhooks := func(bundle []byte) (entries []any) {
			for _, r := range rules {
				if entry := g.site.webhook(p, r, kinds[r], bundle); entry != nil && p.has(r) {
					entries = append(entries, entry)
				}
			}
			return entries
		}
		configuration := target{p.kind, ConfigurationName(g.site.stateNamespace)}
		if len(webhooks(nil)) > 0 {
			desired[configuration] = func(bundle []byte) any { return webhooks(bundle) }
		}
		for _, r := range rules {
			if p.has(r) {
				owners[configuration] = append(owners[configuration], r.Name)
			}
		}
	}
	for _, r := range rules {
		switch crd := (target{cluster.CRDs(), kinds[r].GVR().GroupResource().String()}); {
		case !converts(r):
		case !kinds[r].Custom:
			clashes = append(clashes, errorOf(r, "the conversions of rule %s are not used, as %s is built in", r.Name, crd.name))
		case desired[crd] != nil || (r.IsObject && g.isConvertedByAnother(crd, r, kinds)):
			clashes = append(clashes, errorOf(r, "the conversions of rule %s are not used, as another rule converts %s", r.Name, crd.name))
		default:
			desired[crd] = func(bundle []byte) any { return g.site.conversion(r, bundle) }
			owners[crd] = []string{r.Name}
		}
	}
	return desired, owners, clashes
}

// isConvertedByAnother reports whether a CRD calls another rule that still converts it, which a new object must not displace.
func (g *registrar) isConvertedByAnother(crd target, r *rule.Rule, kinds map[*rule.Rule]object.Kind) bool {
	registered := g.registrations[crd]
	if registered == nil {
		return false
	}
	seen := registered.cache.Get(registered.key)
	if seen == nil {
		return false
	}
	for other, kind := range kinds {
		if other != r && converts(other) && kind.GVR().GroupResource().String() == crd.name && isConvertedBy(seen.Object(), other) {
			return true
		}
	}
	return false
}

// sweep finds what an earlier process has registered. It asks before it looks,
// as a process with no webhooks usually has no permission to.
func (g *registrar) sweep(ctx context.Context, rules []*rule.Rule, now time.Time) error {
	selections := []cluster.Selection{{Kind: cluster.CRDs()}}
	for _, p := range phases() {
		selections = append(selections, cluster.Selection{Kind: p.kind, Name: ConfigurationName(g.site.stateNamespace)})
	}
	var problems []error
	for _, s := range selections {
		s.Labels = labelInstallation + "=" + g.site.stateNamespace
		allowed, err := g.env.Cluster.May(ctx, "list", s.Kind, s.Name)
		if allowed {
			err = g.env.Cluster.List(ctx, s, func(o object.Object) {
				// Without its conversions a kind loses data, so only the rule that had them may end them.
				if s.Kind != cluster.CRDs() || slices.ContainsFunc(rules, func(r *rule.Rule) bool { return isConvertedBy(o, r) }) {
					g.open(target{s.Kind, o.Name()}, now)
				} else {
					g.env.Log.Warn("a CRD is converted by a rule that is not loaded; put the rule back, or take spec.conversion out", "crd", o.Name())
				}
			})
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func isConvertedBy(crd object.Object, r *rule.Rule) bool {
	config := crd.Map("spec", "conversion", "webhook", "clientConfig")
	return strings.HasSuffix(config.Text("url")+config.Text("service", "path"), pathConvert+r.Name)
}

func (g *registrar) close() {
	for _, r := range g.registrations {
		r.cache.Close()
	}
	clear(g.registrations)
}
