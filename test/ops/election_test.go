package ops

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"yamtam.io/kindred/test/harness"
)

const (
	// shortLease is for tests that wait for a Lease to lapse, and endlessLease for those where none may.
	shortLease   = "--leader-elect-lease-duration=6s"
	endlessLease = "--leader-elect-lease-duration=1h"
)

// pair starts a leader, has it converge on the Widget a, and starts a standby.
func pair(e *harness.Env, lease string, proxy func(http.Handler) http.Handler) (leader, standby *harness.Kindred) {
	e.T.Helper()
	operator := harness.Operator{Text: echo(), Flags: []string{"--leader-elect", lease}, Probes: true, Metrics: true, Proxy: proxy}
	leader = e.Start(operator)
	widget(e, "a", "one")
	waitEcho(e, "a", "one")
	operator.StateNamespace, operator.Proxy = leader.StateNamespace, nil
	standby = e.Start(operator)
	standby.WaitLog("standing by")
	standby.WaitReady()
	return leader, standby
}

func TestLeaderDrainsThenHandsOver(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	arrived, proceed := make(chan struct{}, 1), make(chan struct{})
	leader, standby := pair(e, endlessLease, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/slow-copy") {
				arrived <- struct{}{}
				select {
				case <-proceed:
				case <-t.Context().Done():
				}
			}
			server.ServeHTTP(w, r)
		})
	})
	leader.WaitSample(`kindred_leader{shard="0/1"}`, 1)
	standby.WaitSample(`kindred_leader{shard="0/1"}`, 0)
	state := e.In(leader.StateNamespace)
	held := harness.Has(`spec: {holderIdentity: ` + state.Get("Lease", "kindred").Text("spec", "holderIdentity") + `}`)

	widget(e, "slow", "two")
	e.Eventually("the leader's write", func() error {
		if len(arrived) == 0 {
			return errors.New("it has not come")
		}
		return nil
	})
	standby.Mark()
	leader.Process().Signal(syscall.SIGTERM)
	e.Consistently("the Lease to be held during the pass", func() error { return held(state.Get("Lease", "kindred")) })
	close(proceed)
	began := time.Now()
	if result := leader.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	e.Expect("Widget", "slow", harness.Has(`status: {text: two}`))

	standby.WaitSample(`kindred_parents{rule="echo",state="ready"}`, 2)
	t.Logf("the standby had passed over all parents %s after the leader's last pass", time.Since(began))
	standby.StaysQuiet()
	if lists := standby.Requests().To("configmaps").Where(isList); len(lists) > 0 {
		t.Errorf("the standby's cache was not warm:%s", lists)
	}
	state.Expect("Lease", "kindred", harness.Has(`spec: {leaseTransitions: 1}`))
	widget(e, "a", "three")
	waitEcho(e, "a", "three")
}

func TestStandbyReplacesAKilledLeader(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	leader, standby := pair(e, shortLease, nil)
	leader.Kill()
	began := time.Now()
	standby.WaitSample(`kindred_parents{rule="echo",state="ready"}`, 1)
	t.Logf("the standby had passed over all parents %s after the kill, with %s", time.Since(began), shortLease)
	wroteNothing(t, standby)
	widget(e, "a", "two")
	waitEcho(e, "a", "two")
}

// stopsFirst checks that the leader has ended, saying why, by the time the standby holds the Lease.
func stopsFirst(t *testing.T, e *harness.Env, leader, standby *harness.Kindred, why string) {
	t.Helper()
	result := leader.Wait()
	if result.Code != 1 || !strings.Contains(result.Stderr, "lost the Lease") || !strings.Contains(result.Stderr, why) {
		t.Fatal(result)
	}
	stopped, led := timeOf(t, lineWith(result.Stderr, "msg=stopped")), timeOf(t, standby.WaitLog("msg=leading"))
	if !stopped.Before(led) {
		t.Errorf("the leader stopped at %s, and the standby began at %s", stopped, led)
	}
	widget(e, "a", "two")
	waitEcho(e, "a", "two")
}

func lineWith(log, text string) string {
	for line := range strings.Lines(log) {
		if strings.Contains(line, text) {
			return line
		}
	}
	return ""
}

func timeOf(t *testing.T, logLine string) time.Time {
	t.Helper()
	stamp, _, _ := strings.Cut(strings.TrimPrefix(logLine, "time="), " ")
	at, err := time.Parse(time.RFC3339, stamp)
	harness.Must(t, err)
	return at
}

func TestLeaderThatIsCutOffStopsFirst(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	var cut atomic.Bool
	// The leader has a fifth of the Lease to stop in, which must be enough on a busy machine.
	leader, standby := pair(e, "--leader-elect-lease-duration=15s", func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cut.Load() {
				<-r.Context().Done()
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	cut.Store(true)
	// This pass hangs, and must be cut short rather than drained.
	widget(e, "b", "one")
	stopsFirst(t, e, leader, standby, "not renewed")
	waitEcho(e, "b", "one")
}

func TestLeaderWhoseLeaseIsDeletedStopsFirst(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	leader, standby := pair(e, shortLease, nil)
	e.In(leader.StateNamespace).Delete("Lease", "kindred")
	stopsFirst(t, e, leader, standby, "taken or deleted")
}

func TestLeaderThatWasFrozenWritesNoMore(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	leader, standby := pair(e, shortLease, nil)
	// It is frozen just after a renewal, so that none is half sent.
	state := e.In(leader.StateNamespace)
	state.Wait("Lease", "kindred", harness.Changed(state.Get("Lease", "kindred")))
	leader.Process().Signal(syscall.SIGSTOP)
	// The frozen leader's watch has this waiting for it.
	widget(e, "a", "two")
	waitEcho(e, "a", "two")
	standby.WaitLog("msg=leading")
	leader.Mark()
	leader.Process().Signal(syscall.SIGCONT)
	if result := leader.Wait(); result.Code != 1 {
		t.Fatal(result)
	}
	if writes := leader.Requests().Writes(); len(writes) > 0 {
		t.Errorf("it wrote:%s", writes)
	}
}

func TestStandbyStopsWithoutTouchingTheLease(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	_, standby := pair(e, endlessLease, nil)
	standby.Stop()
	if writes := standby.Requests().Writes(); len(writes) > 0 {
		t.Errorf("it wrote:%s", writes)
	}
}
