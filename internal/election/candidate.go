package election

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
)

// releaseTimeout bounds the last write of a process that is asked to stop.
const releaseTimeout = 3 * time.Second

// Options says which Lease to acquire.
type Options struct {
	// Client must not share a rate limit with the work, or a busy leader would lose its Lease.
	Client          *cluster.Cluster
	Namespace, Name string
	Shard           cluster.Shard
	// Duration is in whole seconds.
	Duration time.Duration
	Log      *slog.Logger
}

// Candidate is one process in an election.
type Candidate struct {
	Options
	timing timing
	lock   *leaseLock
	// deadline is when the leader must have stopped, unless it renews. It is nil until the election is won.
	deadline atomic.Pointer[time.Time]
	refusal  atomic.Pointer[error]
}

// New returns a candidate that has sent nothing yet.
func New(options Options) *Candidate {
	host, _ := os.Hostname()
	return &Candidate{Options: options, timing: timingOf(options.Duration), lock: &leaseLock{
		Options:  options,
		identity: host + "_" + strings.ToLower(rand.Text()[:8]),
		key:      object.Key{Namespace: options.Namespace, Name: LeaseName(options.Name, options.Shard)},
		observed: observations{},
	}}
}

// Err says why the candidate cannot take part, if the server refuses it.
func (c *Candidate) Err() error {
	if refusal := c.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// Win waits until no other process can be working on these parents, or until ctx ends.
func (c *Candidate) Win(ctx context.Context) error {
	acquiring, stop := context.WithCancel(ctx)
	defer stop()
	// The elector stretches its period by up to 2.2, and a standby must look at least once in a RetryPeriod.
	err := c.runElector(acquiring, &acquireLock{leaseLock: c.lock, candidate: c, acquired: stop}, c.timing.RetryPeriod/3)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		c.release(ctx)
		return ctx.Err()
	}
	c.Log.Info("leading", "lease", c.lock.Describe(), "identity", c.lock.identity)
	return nil
}

// Lead runs work after Win, and holds the Lease until work has returned. If the Lease
// is lost, work's context ends, work must stop at once, and Lead says why.
func (c *Candidate) Lead(ctx context.Context, work func(held context.Context)) error {
	held, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	notRenewed := fmt.Errorf("it was not renewed within %s", c.timing.RenewDeadline)
	expiry := time.AfterFunc(time.Until(*c.deadline.Load()), func() { stop(notRenewed) })
	defer expiry.Stop()

	lock := &renewLock{leaseLock: c.lock, candidate: c, expiry: expiry, lost: stop}
	done := make(chan error, 1)
	go func() {
		done <- c.runElector(held, lock, c.timing.RetryPeriod)
		stop(notRenewed)
	}()
	work(held)
	stop(nil)
	err := <-done

	cause := context.Cause(held)
	if errors.Is(cause, context.Canceled) {
		c.release(ctx)
		return nil
	}
	if errors.Is(cause, notRenewed) {
		cause = errors.Join(cause, lock.lastError, err)
	}
	return fmt.Errorf("lost the Lease %s, and stopped so that another process can take over: %w", c.lock.key, cause)
}

// runElector returns when ctx ends or the elector gives the Lease up. The locks do the logging.
func (c *Candidate) runElector(ctx context.Context, lock resourcelock.Interface, retryPeriod time.Duration) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		RetryPeriod:   retryPeriod,
		RenewDeadline: c.timing.RenewDeadline,
		LeaseDuration: c.timing.LeaseDuration,
		Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	elector.Run(logr.NewContext(ctx, logr.Discard()))
	return nil
}

// release lets the next process start at once.
func (c *Candidate) release(ctx context.Context) {
	if c.lock.lease == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// A write that was cancelled may have been stored.
	_, err := c.lock.list(ctx)
	if !c.lock.isHeld() {
		return
	}
	if err == nil {
		err = c.lock.clear(ctx)
	}
	if err != nil {
		// It may even have been stored after the list.
		if _, listErr := c.lock.list(ctx); listErr == nil && c.lock.isHeld() {
			err = c.lock.clear(ctx)
		}
	}
	if err != nil {
		c.Log.Warn("cannot release the Lease; another replica takes over when it expires", "lease", c.lock.Describe(), "error", err)
		return
	}
	c.Log.Info("handed over the Lease", "lease", c.lock.Describe())
}
