package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
)

// The marks on what is registered. They are a stored format.
const (
	manager = "kindred-webhooks"
	// labelInstallation holds the state namespace.
	labelInstallation = object.Domain + "/webhooks"
	// annotationDigest tells what another replica has written from what has been tampered with.
	annotationDigest = object.Domain + "/webhooks-hash"
)

// rivalGracePeriod is how long a replica lets another's differing registration stand: they
// differ for as long as a rollout takes, or the kubelets' update of a ConfigMap.
const rivalGracePeriod = 2 * time.Minute

// desiredState returns what is to be registered with a bundle: a configuration's
// webhooks or a CRD's conversion. It is nil if nothing is to be registered.
type desiredState func(bundle []byte) any

// registration keeps one configuration, or one CRD's conversion, in its desired state.
type registration struct {
	env   *controller.Env
	kind  object.Kind
	key   object.Key
	cache *cache.Cache
	// wanted is when there last was a desired state, or the object was found left over.
	wanted time.Time

	// digest is that of the desired state, and met is set once the object has been seen to match it.
	digest string
	met    bool
	// writes counts those in a row; a fight with another writer slows down.
	writes            int
	wrote, rivalSince time.Time
	refused           refusals
}

func newRegistration(env *controller.Env, kind object.Kind, name string, requestSync func(), now time.Time) *registration {
	keep := (&object.Projection{}).Add("webhooks").Add("spec", "conversion").Add("status", "storedVersions").
		Add("metadata", "labels", labelInstallation).Add("metadata", "annotations", annotationDigest)
	key := object.Key{Name: name}
	return &registration{env: env, kind: kind, key: key, cache: follow(env, kind, key, keep, requestSync), wanted: now}
}

func (r *registration) isCRD() bool { return r.kind == cluster.CRDs() }

// errLater says that a write is due, and is being put off.
var errLater = errors.New("not yet")

func (r *registration) sync(ctx context.Context, want desiredState, trust func([]byte) []byte, now time.Time) error {
	unseen := r.cache.Err()
	var stored object.Object
	if seen := r.cache.Get(r.key); seen != nil {
		stored = seen.Object()
	}
	var desired any
	digest := "none"
	if want != nil {
		desired, digest = want(trust(registeredBundle(stored))), object.Digest(want(trust(nil)))
		keepAddedRequirements(desired, stored, r.env.State.Namespace)
	}
	if digest != r.digest {
		r.digest, r.met, r.writes = digest, false, 0
		r.refused = refusals{}
	}
	if now.Sub(r.refused.foundAt) > refusalLifetime {
		r.refused = refusals{}
	}
	if unseen != nil {
		return unseen
	}
	if r.matches(stored, r.refused.without(desired, stored)) {
		r.met, r.rivalSince = true, time.Time{}
		return nil
	}
	if r.mustWait(stored, now) {
		return errLater
	}
	r.writes, r.wrote, r.rivalSince = r.writes+1, now, time.Time{}
	send := func() error {
		_, _, err := r.env.Informers.Write(r.kind, r.key, r.cache, stored.UID(), func() (object.Object, error) {
			return r.write(ctx, r.env.Cluster, stored, r.refused.without(desired, stored))
		})
		return err
	}
	err := send()
	if isRefusal(err) && want != nil && !r.isCRD() {
		r.refused = r.findRefusals(ctx, stored, desired, now)
		if r.matches(stored, r.refused.without(desired, stored)) {
			r.met = true
			return nil
		}
		if len(r.refused.byEntry) > 0 {
			err = send()
		}
	}
	if err == nil {
		r.met = true
		verb := "registered"
		if want == nil {
			verb = "unregistered"
		}
		r.env.Log.Info(verb+" webhooks", "kind", r.kind.Kind, "name", r.key.Name)
	}
	return err
}

func (r *registration) mustWait(stored object.Object, now time.Time) bool {
	if theirs := stored.Text("metadata", "annotations", annotationDigest); r.met && theirs != "" && theirs != r.digest {
		if r.rivalSince.IsZero() {
			r.rivalSince = now
		}
		if now.Sub(r.rivalSince) < rivalGracePeriod {
			return true
		}
		r.env.Log.Warn("another kindred has registered different webhooks; processes with different rules or flags need a --state-namespace each",
			"kind", r.kind.Kind, "name", r.key.Name)
	}
	if now.Sub(r.wrote) > 2*action.MaxBackOff {
		r.writes = 0
	}
	return r.writes > 0 && now.Sub(r.wrote) < action.BackOff(r.writes)
}

func registeredBundle(stored object.Object) []byte {
	webhooks := append(stored.Maps("webhooks"), stored.Map("spec", "conversion", "webhook"))
	return decode(webhooks[0].Text("clientConfig", "caBundle"))
}

func (r *registration) matches(stored object.Object, desired any) bool {
	switch {
	case stored == nil:
		// A CRD is waited for, not made.
		return desired == nil || r.isCRD()
	case desired == nil:
		return stored.Text("metadata", "labels", labelInstallation) != r.env.State.Namespace
	case r.isCRD():
		return object.Equal(stored.Get("spec", "conversion"), desired)
	}
	// A field that we do not set is one that the server has defaulted.
	return slices.EqualFunc(stored.Maps("webhooks"), entriesOf(desired), func(have, want object.Object) bool {
		for key, value := range want {
			if !object.Equal(have[key], value) {
				return false
			}
		}
		return true
	})
}

func (r *registration) write(ctx context.Context, client *cluster.Cluster, stored object.Object, desired any) (object.Object, error) {
	body := object.Object{}
	body.Set(r.env.State.Namespace, "metadata", "labels", labelInstallation)
	body.Set(r.digest, "metadata", "annotations", annotationDigest)
	switch {
	case r.isCRD() && desired == nil:
		if versions := stored.Strings("status", "storedVersions"); len(versions) > 1 {
			return nil, fmt.Errorf("its objects are stored as %s, and would lose fields unconverted", strings.Join(versions, " and "))
		}
		body.Map("metadata", "labels")[labelInstallation], body.Map("metadata", "annotations")[annotationDigest] = nil, nil
		body.Set(map[string]any{"strategy": "None", "webhook": nil}, "spec", "conversion")
	case r.isCRD():
		conversion, _ := desired.(map[string]any)
		body.Set(object.MergePatch(stored.Map("spec", "conversion"), conversion), "spec", "conversion")
	case desired == nil:
		return client.Delete(ctx, r.kind, r.key, stored.UID(), false)
	default:
		body["webhooks"] = desired
	}
	if stored != nil {
		return client.Patch(ctx, r.kind, r.key, body, manager, false)
	}
	body["apiVersion"], body["kind"] = r.kind.APIVersion(), r.kind.Kind
	body.Set(r.key.Name, "metadata", "name")
	return client.Apply(ctx, r.kind, body, manager, true)
}
