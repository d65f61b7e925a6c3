package manager

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// maxRetryInterval is the longest that a refused object waits for another try.
const maxRetryInterval = time.Minute

// version names the inputs of a load. An object is loaded again whenever they differ.
type version struct {
	uid        types.UID
	generation int64
	// libraries stands for those that it imports.
	libraries string
}

// loadResult is what came of loading one version of an object.
type loadResult struct {
	version version
	// rule is nil if there is an error.
	rule *rule.Rule
	err  error
	// schema is the CRD of the rule's schema, or nil.
	schema *schemaCRD
	// stored is the last good revision, if it was asked for and there is one.
	stored *rule.Rule
	// retryAt is set if the cluster may answer differently later. backoff is the wait that led to it.
	retryAt time.Time
	backoff time.Duration
}

func (r loadResult) isDue() bool { return !r.retryAt.IsZero() && time.Now().After(r.retryAt) }

// startLoad loads an object on a goroutine of its own, so that a huge one holds up no other. The caller holds mu.
func (o *objects) startLoad(ctx context.Context, e *entry) {
	observed, wanted, needsStored := e.observed, e.version(), e.lastGood == nil
	namespace := observed.ID.Namespace
	libraries := e.imported
	backoff := retryInterval
	if e.loaded.version == wanted {
		backoff = min(2*e.loaded.backoff, maxRetryInterval)
	}
	e.isLoading = true
	if namespace != "" {
		o.loadingIn[namespace] = true
	}
	go func() {
		o.loaders <- struct{}{}
		result, mayPass := o.load(ctx, observed, libraries, needsStored)
		<-o.loaders
		result.version = wanted
		result.backoff = backoff
		if mayPass {
			result.retryAt = time.Now().Add(backoff)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		if e.refusal == nil {
			e.loaded = result
		}
		e.isLoading = false
		delete(o.loadingIn, namespace)
		o.isDirty = true
		o.wake()
	}()
}

// load compiles an object. It also reports whether its failure may pass with no change of the object.
func (o *objects) load(ctx context.Context, observed *object.Observed, libraries imported, needsStored bool) (result loadResult, mayPass bool) {
	defer func() {
		if cause := recover(); cause != nil {
			o.Log.Error("internal error, please report it", "object", observed.ID.Key.String(), "error", cause, "stack", string(debug.Stack()))
			result.rule, result.err = nil, fmt.Errorf("internal error, please report it: %v", cause)
		}
	}()
	if err := o.dropEarlierState(ctx, observed, rule.StoredName(observed.ID.Namespace, observed.ID.Name)); err != nil {
		return loadResult{err: fmt.Errorf("metadata.name: %w", err)}, true
	}
	result.rule, result.err = libraries.load(observed.Object(), o.RuleOptions)
	if result.err == nil && o.CheckObject != nil {
		if err := o.CheckObject(ctx, o.env.Cluster.Discovery, result.rule); err != nil {
			result.rule, result.err = nil, err
			mayPass = true
		}
	}
	if result.err == nil {
		if err := o.dropEarlierState(ctx, observed, result.rule.Formerly...); err != nil {
			result.rule, result.err = nil, fmt.Errorf("spec.formerly: %w", err)
			mayPass = true
		}
	}
	if result.err == nil {
		result.schema, result.err = o.planSchema(ctx, result.rule)
		if result.err != nil {
			result.rule, mayPass = nil, true
		}
	}
	if !needsStored {
		return result, mayPass
	}
	var err error
	result.stored, err = o.lastGood(ctx, observed.ID.Key, result.rule)
	if err != nil && result.err != nil && ctx.Err() == nil {
		o.Log.Warn("the last good revision of a rule object cannot be used", "object", observed.ID.Key.String(), "error", errorText(err))
		mayPass = true
	}
	return result, mayPass
}

// lastGood returns the revision that last ran for the object of that name, or nil. written may be nil.
func (o *objects) lastGood(ctx context.Context, key object.Key, written *rule.Rule) (*rule.Rule, error) {
	stored, err := o.env.State.ReadRollout(ctx, rule.StoredName(key.Namespace, key.Name))
	if stored.Rollout == nil {
		return nil, err
	}
	revision := stored.LastLoaded()
	if !revision.IsObject {
		return nil, nil
	}
	if written != nil && revision.Name == written.Name && revision.Digest == written.Digest {
		return written, nil
	}
	r, err := revision.Load(o.RuleOptions)
	// A Rule with an invalid name could spell the stored name of a NamespacedRule.
	if err != nil || r.Namespace != key.Namespace || r.ObjectName != key.Name {
		return nil, err
	}
	return r, nil
}
