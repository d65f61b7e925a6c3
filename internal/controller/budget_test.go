package controller

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/rule"
)

func TestOnlySomePassesAreLargeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &Pool{largePasses: make(chan struct{}, maxLargePasses)}
		stop, signal := context.WithCancel(t.Context())
		defer signal()
		finish := make(chan struct{})
		var large, ended atomic.Int64
		for range 16 {
			go func() {
				defer ended.Add(1)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				pass := &Pass{Input: engine.Input{Rule: &rule.Rule{}}}
				defer pool.limitPass(ctx, stop, pass, cancel)()
				pass.Input.OnLarge()
				large.Add(1)
				select {
				case <-finish:
				case <-ctx.Done():
				}
			}()
		}
		expect := func(wantLarge, wantEnded int64) {
			t.Helper()
			synctest.Wait()
			if large.Load() != wantLarge || ended.Load() != wantEnded {
				t.Errorf("%d passes went on and %d ended, want %d and %d", large.Load(), ended.Load(), wantLarge, wantEnded)
			}
		}
		expect(2, 0)
		finish <- struct{}{}
		expect(3, 1)
		signal()
		expect(16, 16)
		if len(pool.largePasses) > 0 {
			t.Error("a turn was not given back")
		}
	})
}

func TestAResponseIsKeptOnlyUntilItsResultIsRecorded(t *testing.T) {
	reply := &action.Reply{Value: "large"}
	for name, c := range map[string]struct {
		call   call
		check  error
		report engine.Report
		isKept bool
	}{
		"recorded":                 {call: call{reply: reply}},
		"the record is unwritten":  {call: call{reply: reply}, report: engine.Report{Retry: true}, isKept: true},
		"refused, with a back-off": {call: call{reply: reply}, check: errors.New("502"), isKept: true},
		"a plug-in's output":       {call: call{reply: reply, pure: true}, isKept: true},
	} {
		client := &client{RuleController: &RuleController{}}
		client.parents.update(client.id.Key, func(p *parentState) { p.calls = map[string]*call{"a": &c.call} })
		client.Poll(t.Context(), action.Call{Slot: "a", Check: func(any) error { return c.check }})
		if isKept := c.call.isNeededAfter(&c.report, true); isKept != c.isKept {
			t.Errorf("%s: kept is %t", name, isKept)
		}
	}
}
