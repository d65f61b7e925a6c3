package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/internal/cache"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
)

// secretSource manages the authority in the Secret. It serves only from what the
// server has stored, and each write names the version that it replaces, so of
// replicas that race one wins and the others follow.
type secretSource struct {
	env         *controller.Env
	host        string
	requestSync func()

	cache     *cache.Cache
	authority *authority
	served    *tls.Certificate
	// version is that of the Secret which authority was read from.
	version string
}

func (k *secretSource) key() object.Key {
	return object.Key{Namespace: k.env.State.Namespace, Name: SecretName}
}

func (k *secretSource) refresh(ctx context.Context, now time.Time) (*tls.Certificate, error) {
	if k.cache == nil {
		k.cache = follow(k.env, cluster.Secrets(), k.key(), (&object.Projection{}).Add("data"), k.requestSync)
	}
	err := k.cache.Err()
	if err == nil {
		err = k.ensureAuthority(ctx, now)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// The winner's Secret is on its way.
		err = cache.ErrSyncing
	}
	return k.served, err
}

func (k *secretSource) ensureAuthority(ctx context.Context, now time.Time) error {
	stored := k.cache.Get(k.key())
	var damage error
	if stored != nil && stored.ResourceVersion != k.version {
		damage = k.adopt(stored)
	}
	var next *authority
	var err error
	switch {
	case errors.Is(damage, errNotAuthority):
		return fmt.Errorf("the Secret %s is not kindred's, as %w; delete it, or mount it and give --tls-cert-dir", k.key(), damage)
	case stored == nil || damage != nil:
		// The former authority drops out of the bundle: this is how one is revoked.
		next, err = newAuthority(k.authority, now)
	case k.authority.isDue(now):
		next, err = k.authority.rotated(now)
	default:
		return nil
	}
	if err == nil {
		stored, err = k.store(ctx, stored, next)
	}
	if err != nil {
		return err
	}
	k.env.Log.Info("made a new CA for the webhooks", "secret", k.key().String(), "expires", next.certificate.NotAfter)
	return k.adopt(stored)
}

func (k *secretSource) adopt(stored *object.Observed) error {
	a, err := parseAuthority(stored.Object().Map("data"))
	if err != nil {
		return err
	}
	served, err := a.issue(k.host)
	if err == nil {
		k.authority, k.served, k.version = a, served, stored.ResourceVersion
	}
	return err
}

func (k *secretSource) store(ctx context.Context, old *object.Observed, a *authority) (*object.Observed, error) {
	data, err := a.data()
	if err != nil {
		return nil, err
	}
	client, kind, key := k.env.Cluster, cluster.Secrets(), k.key()
	_, stored, err := k.env.Informers.Write(kind, key, k.cache, "", func() (object.Object, error) {
		if old != nil {
			patch := object.Object{"metadata": map[string]any{"resourceVersion": old.ResourceVersion}, "data": data}
			return client.Patch(ctx, kind, key, patch, manager, false)
		}
		return client.ApplyNew(ctx, kind, object.Object{
			"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "data": data,
			"metadata": map[string]any{"namespace": key.Namespace, "name": key.Name},
		}, manager, false)
	})
	if refusal, ok := errors.AsType[*cluster.Error](err); ok && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return nil, errors.New(refusal.Discreet())
	}
	if err == nil && stored == nil {
		err = cache.ErrSyncing
	}
	return stored, err
}

func (k *secretSource) bundle([]byte) []byte {
	if k.authority == nil {
		return nil
	}
	return k.authority.bundle
}

func (k *secretSource) close() {
	if k.cache != nil {
		k.cache.Close()
		k.cache = nil
	}
}

// follow watches one object, which RBAC can grant by name.
func follow(env *controller.Env, kind object.Kind, key object.Key, keep *object.Projection, requestSync func()) *cache.Cache {
	return env.Informers.Open(cluster.Selection{Kind: kind, Namespace: key.Namespace, Name: key.Name}, cache.Options{
		Transform: object.Transform{Keep: keep}, OnChange: func(cache.Change) { requestSync() }, OnState: requestSync,
	})
}
