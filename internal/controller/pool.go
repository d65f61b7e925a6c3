package controller

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// DefaultWorkers is the number of parents reconciled at once, unless told otherwise.
const DefaultWorkers = 16

const (
	// DefaultMaxRequests is how many requests the loops of all passes may have under way together.
	DefaultMaxRequests = 64
	// maxLoopRequests is how many one loop may have.
	maxLoopRequests = 16
)

// PoolOptions configures a Pool. The functions are optional, and must be safe for concurrent use.
type PoolOptions struct {
	Env     *Env
	Workers int
	// MaxRequests is divided among the passes under way. Each may always have one request.
	MaxRequests int
	// NewRunner is required.
	NewRunner func(RunnerHooks) Runner

	// Wrap stands between the engine and the cluster.
	Wrap func(Subject, action.Client) action.Client
	// OnPass is called after each pass. The result is nil if there was no parent, or the rule could not run.
	OnPass func(ruleName string, key object.Key, result *Result, took time.Duration)
	// OnError is called for each pass that could not be completed.
	OnError func(ruleName string)
	// OnSchemas is that of Hooks.
	OnSchemas func(context.Context, *RuleController)
}

// Pool runs the rules of a process on one queue and one set of workers.
type Pool struct {
	options    PoolOptions
	queue      *queue
	states     *stateTracker
	notifier   *notifier
	recursions recursionLimiter
	// largePasses holds a token for each pass that has much in memory.
	largePasses chan struct{}

	// changing lets one change of the rules happen at a time, and guards started.
	changing sync.Mutex
	started  bool
	mu       sync.RWMutex
	runners  map[string]Runner
}

// NewPool returns a pool with no rules. The caller must Close it.
func NewPool(options PoolOptions) *Pool {
	return &Pool{
		options: options, queue: newQueue(), states: newStateTracker(), notifier: newNotifier(options.Env.Log),
		runners:     map[string]Runner{},
		largePasses: make(chan struct{}, maxLargePasses),
	}
}

// SetRules starts the caches of the rules that are new or have changed, stops
// those that have gone, and leaves the others alone. It returns the names of all but the last.
func (p *Pool) SetRules(rules []*rule.Rule) (changed []string) {
	p.changing.Lock()
	defer p.changing.Unlock()
	for _, runner := range p.Runners() {
		name := runner.Loaded().Rule.Name
		if slices.ContainsFunc(rules, func(r *rule.Rule) bool { return r.Name == name }) {
			continue
		}
		p.mu.Lock()
		delete(p.runners, name)
		p.mu.Unlock()
		runner.Stop()
		p.queue.scheduler.dropShare(name)
		p.forget(name)
		changed = append(changed, name)
	}
	for _, r := range rules {
		p.queue.scheduler.setShare(r.Name, shareOf(r, p.options.Workers))
		switch runner := p.runner(r.Name); {
		case runner == nil:
			p.add(r)
		case !runner.Loaded().Rule.IsSame(r):
			runner.SetRule(r)
			p.options.Env.loops.forget(r.Name)
		default:
			continue
		}
		changed = append(changed, r.Name)
	}
	return changed
}

func (p *Pool) add(r *rule.Rule) {
	runner := p.options.NewRunner(RunnerHooks{
		Hooks: Hooks{
			Enqueue:   func(key object.Key, priority Priority) { p.queue.enqueue(item{r.Name, key}, priority) },
			OnSchemas: p.options.OnSchemas,
		},
		Forget: func() { p.forget(r.Name) },
	})
	runner.SetRule(r)
	p.mu.Lock()
	p.runners[r.Name] = runner
	p.mu.Unlock()
	if p.started {
		runner.Start(false)
	}
}

func (p *Pool) forget(name string) {
	p.states.forget(name)
	p.notifier.forget(name)
	p.options.Env.loops.forget(name)
}

func (p *Pool) runner(name string) Runner {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.runners[name]
}

// Runners returns the rules as they run, by name.
func (p *Pool) Runners() []Runner {
	p.mu.RLock()
	defer p.mu.RUnlock()
	runners := make([]Runner, 0, len(p.runners))
	for _, name := range slices.Sorted(maps.Keys(p.runners)) {
		runners = append(runners, p.runners[name])
	}
	return runners
}

// Run reconciles until stop ends, then finishes the passes under way that are not costly. When abort
// ends, it cuts them short. Set tookOver after standing by. It may be called once.
func (p *Pool) Run(stop, abort context.Context, tookOver bool) {
	p.changing.Lock()
	p.started = true
	for _, runner := range p.Runners() {
		runner.Start(tookOver)
	}
	p.changing.Unlock()

	events := startEventRecorder(abort, p.options.Env)
	var workers sync.WaitGroup
	for range p.options.Workers {
		workers.Go(func() {
			for {
				i, closed := p.queue.Get()
				if closed || stop.Err() != nil || abort.Err() != nil {
					return
				}
				p.process(abort, stop, i, events)
				p.queue.done(i)
			}
		})
	}
	select {
	case <-stop.Done():
	case <-abort.Done():
	}
	p.queue.ShutDown()
	workers.Wait()
	events.stop()
}

// Close ends the calls and the watches. Nothing is written once Run and Close have returned.
func (p *Pool) Close() {
	p.queue.ShutDown()
	p.SetRules(nil)
}

func (p *Pool) process(ctx, stop context.Context, i item, events *eventRecorder) {
	began := time.Now()
	trace, delay := p.options.Env.loops.begin(i, began)
	if delay > 0 {
		p.states.postpone(i)
		p.queue.AddAfter(i, delay)
		return
	}
	result, err := p.reconcile(ctx, stop, i, trace, events)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		p.options.Env.Log.Warn("a pass could not be completed, and will be tried again", "rule", i.rule, "parent", i.key.String(), "error", err)
		if p.options.OnError != nil {
			p.options.OnError(i.rule)
		}
	}
	p.states.observe(i, result, err)
	p.notifier.notify(i, result, events)
	if p.options.OnPass != nil {
		p.options.OnPass(i.rule, i.key, result, time.Since(began))
	}

	if result != nil && result.Retry {
		p.queue.AddAfter(i, result.RetryAfter)
	}
	if err != nil {
		p.queue.AddAfter(i, p.queue.retries.When(i))
	} else {
		p.queue.retries.Forget(i)
	}
	if result != nil && result.Again {
		p.queue.Add(i)
	}
	if result != nil && !result.WakeAt.IsZero() {
		p.queue.AddAfter(i, time.Until(result.WakeAt))
	}
}

// reconcile makes one pass. It keeps a fault that one parent brings out from ending the work on all others.
func (p *Pool) reconcile(ctx, stop context.Context, i item, trace *tracedPass, events *eventRecorder) (result *Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	runner := p.runner(i.rule)
	if runner == nil {
		return nil, nil
	}
	pass, err := runner.BeginPass(ctx, i.key)
	if pass == nil {
		trace.end(nil, nil, time.Now())
		return nil, err
	}
	defer pass.Close()
	pass.client.trace = trace
	pass.client.recursion = p.newRecursionGuard(pass.Input.Parent)
	changes := &changeReporter{log: p.options.Env.Log, subject: pass.Subject}
	pass.Input.OnChange = changes.add
	pass.Input.MaxRequests = p.requestsPerPass
	pass.Input.CachesItems = true
	if !pass.Input.Gone && !pass.Input.Parent.Deleting {
		defer changes.recordEvents(events)
	}
	if p.options.Wrap != nil {
		pass.Input.Client = p.options.Wrap(pass.Subject, pass.Input.Client)
	}
	passCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(pass.client.ctx, cancel)()
	defer p.limitPass(passCtx, stop, pass, cancel)()
	report := engine.Run(passCtx, pass.Input)
	if pass.client.ctx.Err() != nil || passCtx.Err() != nil {
		// It was cut short, and the rule or the process that takes this one's place begins anew.
		return nil, nil
	}
	pass.client.recursion.finish(pass, report)
	trace.end(pass.Input.Rule, report, time.Now())
	return pass.Finish(report), nil
}

// requestsPerPass gives each busy worker the same part, so a rule's or a team's share of the workers is its share of the requests too.
func (p *Pool) requestsPerPass() int {
	busy, _ := p.Workers()
	return min(max(p.options.MaxRequests/max(busy, 1), 1), maxLoopRequests)
}

// QueueLength returns the number of parents that wait for a worker.
func (p *Pool) QueueLength() int {
	waiting, _ := p.queue.scheduler.count()
	return waiting
}

// Throttled says that a rule object has a very long pass, or parents that have long been waiting for its share of the workers.
func (p *Pool) Throttled(ruleName string) error {
	return p.queue.scheduler.throttled(ruleName, time.Now())
}

// Workers returns how many workers are in a pass, and how many there are.
func (p *Pool) Workers() (busy, all int) {
	_, busy = p.queue.scheduler.count()
	return busy, p.options.Workers
}
