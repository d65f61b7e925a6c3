package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"yamtam.io/kindred/test/plane"
)

// settlePeriod is how long kindred must send nothing to count as settled.
const settlePeriod = 500 * time.Millisecond

// Requests returns what the process's user has asked of the API server since
// Mark, or else ever, across restarts.
func (k *Kindred) Requests() plane.Requests {
	k.env.T.Helper()
	return k.allRequests()[k.mark:]
}

// Mark makes Requests start from now.
func (k *Kindred) Mark() {
	k.env.T.Helper()
	k.mark = len(k.allRequests())
}

func (k *Kindred) allRequests() plane.Requests {
	k.env.T.Helper()
	requests, err := k.env.Plane.Requests(k.User)
	Must(k.env.T, err)
	return requests
}

// Settle waits until the process watches something and has then sent nothing
// for half a second, apart from keeping its Lease. Silence before the call does
// not count, as the process may not have heard of the test's latest change yet.
func (k *Kindred) Settle() {
	k.env.T.Helper()
	seen, silentSince := -1, time.Time{}
	k.env.Eventually("kindred to settle", func() error {
		// allRequests waits for the answer to a slow request, and that wait is no silence.
		asked := time.Now()
		requests := k.allRequests()[k.startMark:].Except("leases")
		if len(requests) != seen {
			seen, silentSince = len(requests), time.Now()
		}
		if !slices.ContainsFunc(requests, func(r plane.Request) bool { return r.Verb == "watch" }) {
			return errors.New("it watches nothing yet")
		}
		if asked.Sub(silentSince) < settlePeriod {
			return fmt.Errorf("its latest requests are:%s", requests[max(0, len(requests)-10):])
		}
		return nil
	})
}

// Quiet lets the process settle, then fails the test if it writes or reads an
// object in the next second. Call it once the objects are as they should be.
// It moves the Mark.
func (k *Kindred) Quiet() {
	k.env.T.Helper()
	k.Settle()
	k.Mark()
	k.StaysQuiet()
}

// QuietAfterRestart restarts the process, with probes on, and fails the test if
// it writes or reads an object from its start until a second after it is ready.
// It moves the Mark.
func (k *Kindred) QuietAfterRestart() {
	k.env.T.Helper()
	k.Settle()
	k.Stop()
	k.Mark()
	if k.probes == "" {
		k.probes = k.env.FreeAddress()
		k.Args = append(k.Args, "--health-probe-bind-address="+k.probes)
	}
	k.Start()
	k.WaitReady()
	k.StaysQuiet()
}

// StaysQuiet fails the test if the process has written or read an object since
// Mark, or does in the next second.
func (k *Kindred) StaysQuiet() {
	k.env.T.Helper()
	k.env.Consistently("quiet", func() error {
		requests := k.Requests().Except("leases").Except(k.Delayed...)
		// Kindred's own few records are no cost per object.
		reads := requests.Reads().Where(func(r plane.Request) bool { return r.Namespace != k.StateNamespace })
		if noise := append(requests.Writes(), reads...); len(noise) > 0 {
			return fmt.Errorf("kindred sent:%s", noise)
		}
		return nil
	})
}
