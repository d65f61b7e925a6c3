package controller

import (
	"sync"

	"k8s.io/client-go/util/workqueue"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

// item is one parent of one rule.
type item struct {
	rule string
	key  object.Key
}

// freshShare is how many fresh items go before one of the backlog, so that it too comes to an end.
const freshShare = 7

// queue is client-go's work queue with two lanes, and the pace of retries.
type queue struct {
	workqueue.TypedDelayingInterface[item]
	lanes   *lanes
	retries workqueue.TypedRateLimiter[item]
}

func newQueue() *queue {
	l := &lanes{isFresh: map[item]bool{}, waiting: map[item]bool{}}
	return &queue{
		TypedDelayingInterface: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[item]{
			Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[item]{Queue: l}),
		}),
		lanes:   l,
		retries: workqueue.NewTypedItemExponentialFailureRateLimiter[item](action.BackOff(1), action.MaxBackOff),
	}
}

func (q *queue) wake(i item, fresh bool) {
	if fresh {
		q.lanes.mu.Lock()
		q.lanes.isFresh[i] = true
		q.lanes.mu.Unlock()
	}
	q.Add(i)
}

func (q *queue) done(i item) {
	q.Done(i)
	q.lanes.mu.Lock()
	defer q.lanes.mu.Unlock()
	q.lanes.busy--
}

func (q *queue) busy() int {
	q.lanes.mu.Lock()
	defer q.lanes.mu.Unlock()
	return q.lanes.busy
}

// isIdle reports whether no item waits and none is being worked on.
func (q *queue) isIdle() bool {
	q.lanes.mu.Lock()
	defer q.lanes.mu.Unlock()
	return len(q.lanes.waiting) == 0 && q.lanes.busy == 0
}

// lanes is a workqueue.Queue that serves fresh changes ahead of the backlog.
type lanes struct {
	mu             sync.Mutex
	fresh, backlog []item
	// isFresh holds the items that are to go into the fresh lane.
	isFresh map[item]bool
	// waiting holds each queued item, and whether it is in the fresh lane. A lane may hold stale entries.
	waiting      map[item]bool
	streak, busy int
}

func (l *lanes) Push(i item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting[i] = false; !l.promote(i) {
		l.backlog = append(l.backlog, i)
	}
}

func (l *lanes) Touch(i item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promote(i)
}

func (l *lanes) promote(i item) bool {
	inFresh, queued := l.waiting[i]
	promoted := queued && !inFresh && l.isFresh[i]
	if delete(l.isFresh, i); promoted {
		l.fresh, l.waiting[i] = append(l.fresh, i), true
	}
	return promoted
}

func (l *lanes) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting)
}

func (l *lanes) Pop() item {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		lane, fromFresh := &l.backlog, len(l.fresh) > 0 && (l.streak < freshShare || len(l.backlog) == 0)
		if fromFresh {
			lane = &l.fresh
		}
		i := (*lane)[0]
		*lane = (*lane)[1:]
		if inFresh, queued := l.waiting[i]; !queued || inFresh != fromFresh {
			continue
		}
		if l.streak++; !fromFresh {
			l.streak = 0
		}
		if delete(l.waiting, i); len(l.waiting) == 0 {
			l.fresh, l.backlog = nil, nil
		}
		l.busy++
		return i
	}
}
