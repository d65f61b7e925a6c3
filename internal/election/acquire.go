package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"yamtam.io/kindred/internal/object"
)

// errNotAcquired makes the elector try again later. The reason has been reported.
var errNotAcquired = errors.New("the Lease is not acquired")

// acquireLock is the resourcelock.Interface of a standby.
type acquireLock struct {
	*leaseLock
	candidate *Candidate
	// acquired stops the elector, so that Lead can start one at a leader's pace.
	acquired func()
	// logged is the last outcome in the log, which is not repeated.
	logged string
}

// Get fails while another process may be working, and otherwise shows the Lease as free.
func (l *acquireLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	attempt, cancel := context.WithTimeout(ctx, l.candidate.timing.RenewDeadline)
	defer cancel()
	others, err := l.list(attempt)
	if err != nil || len(others) > 0 {
		l.standBy(ctx, others, err)
		return nil, nil, errNotAcquired
	}
	if l.lease == nil {
		return nil, nil, apierrors.NewNotFound(schema.GroupResource{Group: leases().Group, Resource: leases().Resource}, l.key.Name)
	}
	return l.record(""), []byte(l.lease.ResourceVersion()), nil
}

func (l *acquireLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.lease = object.Object{"apiVersion": leases().APIVersion(), "kind": leases().Kind, "metadata": map[string]any{"name": l.key.Name, "namespace": l.key.Namespace}}
	return l.Update(ctx, record)
}

// Update takes the Lease, and keeps it only if no overlapping Lease was taken meanwhile.
func (l *acquireLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	deadline := time.Now().Add(l.candidate.timing.RenewDeadline)
	attempt, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	l.setMetadata()
	var others []string
	err := l.write(attempt, record)
	if err == nil {
		others, err = l.list(attempt)
	}
	if err == nil && len(others) == 0 && !l.isHeld() {
		err = fmt.Errorf("the Lease %s was cleared as soon as it was taken", l.key)
	}
	if err != nil || len(others) > 0 {
		l.standBy(ctx, others, err)
		return errNotAcquired
	}
	l.candidate.deadline.Store(&deadline)
	l.candidate.refusal.Store(nil)
	l.acquired()
	return nil
}

// setMetadata labels the Lease, and spares later candidates the wait for other Leases that have lapsed.
func (l *acquireLock) setMetadata() {
	l.lease.Set(l.Name, "metadata", "labels", labelElection)
	delete(l.lease.Map("metadata", "annotations"), annotationLapsed)
	lapsed := slices.DeleteFunc(slices.Clone(l.lapsed), func(version string) bool { return strings.HasPrefix(version, l.key.Name+"@") })
	if len(lapsed) > 0 {
		l.lease.Set(strings.Join(lapsed, " "), "metadata", "annotations", annotationLapsed)
	}
}

// standBy ends a failed attempt: it lets go of the Lease and reports the reason.
func (l *acquireLock) standBy(ctx context.Context, others []string, err error) {
	if ctx.Err() != nil {
		return
	}
	if l.isHeld() {
		ctx, cancel := context.WithTimeout(ctx, l.candidate.timing.RenewDeadline)
		defer cancel()
		// Should this fail, the next attempt does it, or the Lease lapses.
		_ = l.clear(ctx)
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		l.candidate.refusal.Store(&err)
	} else {
		l.candidate.refusal.Store(nil)
	}
	outcome := fmt.Sprint(others, apierrors.ReasonForError(err), err == nil)
	if outcome == l.logged || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return
	}
	l.logged = outcome
	if err != nil {
		l.Log.Warn("cannot take part in the leader election; will retry", "lease", l.Describe(), "error", err)
		return
	}
	l.Log.Info("standing by", "lease", l.Describe(), "until", strings.Join(others, ", ")+" stops")
}
