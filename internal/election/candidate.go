package election

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/live"
	"yamtam.io/kindred/internal/object"
)

// Options says which Lease to stand for.
type Options struct {
	// Client must not share a rate limit with the work, or a busy leader would lose its Lease.
	Client          *kube.Client
	Namespace, Name string
	Shard           live.Shard
	// Duration is in whole seconds.
	Duration time.Duration
	Log      *slog.Logger
}

// Candidate is one process in an election.
type Candidate struct {
	Options
	identity string
	key      object.Key
	seen     sightings
	// lease is the Lease as last read or written, or nil if there is none.
	lease object.Object
	// until is the end of the tenure. It is nil until the election is won.
	until   atomic.Pointer[time.Time]
	problem atomic.Pointer[error]
}

// New returns a candidate that has sent nothing yet.
func New(options Options) *Candidate {
	host, _ := os.Hostname()
	return &Candidate{
		Options: options, identity: host + "_" + strings.ToLower(rand.Text()[:8]), seen: sightings{},
		key: object.Key{Namespace: options.Namespace, Name: LeaseName(options.Name, options.Shard)},
	}
}

// Err says why the candidate cannot stand, if the server refuses it.
func (c *Candidate) Err() error {
	if problem := c.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// Win waits until no other process can be working on these parents. It fails only when ctx ends.
func (c *Candidate) Win(ctx context.Context) error {
	for told := ""; ; {
		rivals, err := c.try(ctx)
		var problem error
		switch news := fmt.Sprint(rivals, apierrors.ReasonForError(err), err == nil); {
		case ctx.Err() != nil:
			c.release(ctx)
			return ctx.Err()
		case err == nil && len(rivals) == 0:
			c.problem.Store(nil)
			c.Log.Info("leading", "lease", c.key.String(), "identity", c.identity)
			return nil
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), news == told:
		case err != nil:
			told = news
			c.Log.Warn("cannot stand for election, and will keep trying", "lease", c.key.String(), "error", err)
		default:
			told = news
			c.Log.Info("standing by", "lease", c.key.String(), "until", strings.Join(rivals, ", ")+" stops")
		}
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			problem = err
		}
		c.problem.Store(&problem)
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(beat(c.Duration)/2, 0.5)):
		}
	}
}

// try wins, or returns those who are in the way.
func (c *Candidate) try(ctx context.Context) (rivals []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, tenure(c.Duration))
	defer cancel()
	rivals, lapsed, err := c.look(ctx)
	if err == nil && len(rivals) == 0 {
		until := time.Now().Add(tenure(c.Duration))
		if err = c.claim(ctx, lapsed); err == nil {
			rivals, _, err = c.look(ctx)
		}
		if err == nil && len(rivals) == 0 && holderOf(c.lease) == c.identity {
			c.until.Store(&until)
			return nil, nil
		}
		if err == nil && len(rivals) == 0 {
			err = fmt.Errorf("the Lease %s was cleared as soon as it was taken", c.key)
		}
	}
	if holderOf(c.lease) == c.identity {
		// Should this fail, the next try does it, or the Lease lapses.
		_ = c.write(ctx, "")
	}
	return rivals, err
}

// look reads all the installation's Leases at one moment.
func (c *Candidate) look(ctx context.Context) (rivals, lapsed []string, err error) {
	// Only a Lease that is unchanged in a list begun after its time has lapsed.
	began := time.Now()
	var listed []object.Object
	var own object.Object
	err = c.Client.List(ctx, kube.Selection{Kind: leases(), Namespace: c.Namespace}, func(lease object.Object) {
		if lease.Name() == c.key.Name {
			own = lease
		} else if lease.Text("metadata", "labels", labelElection) != c.Name {
			return
		}
		listed = append(listed, lease)
	})
	if err != nil {
		return nil, nil, err
	}
	c.lease = own
	c.seen.note(listed, time.Now())
	rivals, lapsed = c.seen.holders(began, func(lease, holder string) bool {
		return holder != c.identity && overlap(c.Shard, shardOf(c.Name, lease))
	})
	return rivals, lapsed, nil
}

// claim takes the Lease, and spares later candidates the wait for those that have lapsed.
func (c *Candidate) claim(ctx context.Context, lapsed []string) error {
	transitions, known := c.lease.Int("spec", "leaseTransitions")
	if known {
		transitions++
	}
	if c.lease == nil {
		c.lease = object.Object{"apiVersion": leases().APIVersion(), "kind": leases().Kind, "metadata": map[string]any{"name": c.key.Name, "namespace": c.key.Namespace}}
	}
	lapsed = slices.DeleteFunc(lapsed, func(version string) bool { return strings.HasPrefix(version, c.key.Name+"@") })
	if delete(c.lease.Map("metadata", "annotations"), annotationLapsed); len(lapsed) > 0 {
		c.lease.Set(strings.Join(lapsed, " "), "metadata", "annotations", annotationLapsed)
	}
	c.lease.Set(c.Name, "metadata", "labels", labelElection)
	c.lease.Set(transitions, "spec", "leaseTransitions")
	c.lease.Set(stamp(), "spec", "acquireTime")
	return c.write(ctx, c.identity)
}

// write succeeds only over the version that was last read.
func (c *Candidate) write(ctx context.Context, holder string) error {
	lease, send := c.lease.Clone(), c.Client.Update
	if lease.ResourceVersion() == "" {
		send = c.Client.Create
	}
	lease.Set(holder, "spec", "holderIdentity")
	lease.Set(stamp(), "spec", "renewTime")
	lease.Set(int64(c.Duration/time.Second), "spec", "leaseDurationSeconds")
	written, err := send(ctx, leases(), lease, kube.Manager)
	if err == nil {
		c.lease = written
	}
	return err
}

func stamp() string { return time.Now().UTC().Format(metav1.RFC3339Micro) }
