package election

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// releaseTimeout bounds the last write of a process that is asked to stop.
const releaseTimeout = 3 * time.Second

// Lead runs work after Win, and holds the Lease until work has returned. If the Lease
// is lost, work's context ends, work must stop at once, and Lead says why.
func (c *Candidate) Lead(ctx context.Context, work func(held context.Context)) error {
	held, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	lost := make(chan error, 1)
	go func() {
		lost <- c.hold(held)
		end()
	}()
	work(held)
	end()
	if err := <-lost; err != nil {
		return fmt.Errorf("lost the Lease %s, and stopped so that another process can take over: %w", c.key, err)
	}
	c.release(ctx)
	return nil
}

// hold renews the Lease until ctx ends or the tenure does.
func (c *Candidate) hold(ctx context.Context) error {
	var trouble error
	for {
		until := *c.until.Load()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(beat(c.Duration), time.Until(until))):
		}
		began := time.Now()
		if !began.Before(until) {
			return errors.Join(fmt.Errorf("it was not renewed within %s", tenure(c.Duration)), trouble)
		}
		// Half a tenure leaves room for another attempt if this one hangs.
		attempt, cancel := context.WithTimeout(ctx, min(tenure(c.Duration)/2, time.Until(until)))
		if trouble = c.write(attempt, c.identity); trouble == nil {
			// An answer that comes after the tenure does not revive it: another may have begun.
			if time.Now().Before(until) {
				c.until.Store(new(began.Add(tenure(c.Duration))))
			}
		} else if _, _, err := c.look(attempt); err == nil && holderOf(c.lease) != c.identity {
			cancel()
			c.until.Store(&began)
			return errors.New("it was taken or deleted")
		}
		cancel()
	}
}

// release lets the next process start at once.
func (c *Candidate) release(ctx context.Context) {
	if c.lease == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// A write that was cut short may have been stored.
	_, _, err := c.look(ctx)
	if holderOf(c.lease) != c.identity {
		return
	}
	if err == nil {
		if err = c.write(ctx, ""); err != nil {
			// It may even have been stored after the list.
			if _, _, again := c.look(ctx); again == nil && holderOf(c.lease) == c.identity {
				err = c.write(ctx, "")
			}
		}
	}
	if err != nil {
		c.Log.Warn("the Lease could not be handed over, and will lapse", "lease", c.key.String(), "error", err)
		return
	}
	c.Log.Info("handed over the Lease", "lease", c.key.String())
}

// Fence refuses writes once a tenure is over. A process that was frozen past
// its end would otherwise send some before it noticed.
func (c *Candidate) Fence(next http.RoundTripper) http.RoundTripper { return fence{c, next} }

type fence struct {
	candidate *Candidate
	next      http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if until := f.candidate.until.Load(); until == nil || request.Method == http.MethodGet || time.Now().Before(*until) {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errors.New("not sent, as this process no longer holds its Lease")
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }
