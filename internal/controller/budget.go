package controller

import (
	"context"
	"sync"
	"sync/atomic"
)

// maxLargePasses is how many passes may hold much memory at once. With the budget of one, it bounds the memory of all.
const maxLargePasses = 2

// limitPass has a pass that comes to hold much memory wait for its turn, and cancels one that is large or costly
// when stop ends: it would hold up the exit, and may never come to anything. The caller must call release after the pass.
func (p *Pool) limitPass(ctx, stop context.Context, pass *Pass, cancel func()) (release func()) {
	var hasTurn atomic.Bool
	endWithStop := sync.OnceFunc(func() {
		unregister := context.AfterFunc(stop, cancel)
		context.AfterFunc(ctx, func() { unregister() })
	})
	pass.Input.OnCostly = endWithStop
	pass.Input.OnLarge = func() {
		endWithStop()
		// The rules of a namespace have a small budget, and could keep their turns from everybody else.
		if pass.Input.Rule.Namespace != "" {
			return
		}
		select {
		case p.largePasses <- struct{}{}:
			hasTurn.Store(true)
		case <-ctx.Done():
		}
	}
	return func() {
		if hasTurn.Load() {
			<-p.largePasses
		}
	}
}
