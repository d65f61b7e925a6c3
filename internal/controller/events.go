package controller

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record/util"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const (
	maxEventReason  = 128
	maxEventMessage = 1024
	// eventBacklog is how many Events may wait for the eventWriters.
	eventBacklog = 8192
	eventWriters = 2
	// flushTimeout is how long the last Events may take when the process stops.
	flushTimeout = 2 * time.Second
)

var errBacklogFull = errors.New("too many Events are waiting for the API server")

// eventRecorder records Events off the workers. It does not use client-go's broadcaster, which
// silently drops what comes in a burst of more than a thousand: one fault may fail more parents than that.
type eventRecorder struct {
	env     *Env
	backlog chan *queuedEvent
	cancel  context.CancelFunc
	writers sync.WaitGroup
	// warned holds the rules of which the log has said that their Events are lost.
	warned sync.Map
}

type queuedEvent struct {
	about Subject
	event action.Event
}

func startEventRecorder(ctx context.Context, env *Env) *eventRecorder {
	r := &eventRecorder{env: env, backlog: make(chan *queuedEvent, eventBacklog)}
	ctx, r.cancel = context.WithCancel(ctx)
	for range eventWriters {
		r.writers.Go(func() { r.write(ctx) })
	}
	return r
}

// record never blocks, so a slow server holds up no pass.
func (r *eventRecorder) record(about Subject, event action.Event) {
	select {
	case r.backlog <- &queuedEvent{about, event}:
	default:
		r.warnOfLoss(about.Rule, errBacklogFull)
	}
}

// write stores the Events of the backlog until it is closed.
func (r *eventRecorder) write(ctx context.Context) {
	for queued := range r.backlog {
		sender := r.env.Cluster
		if queued.about.account.Name != "" {
			sender = sender.As(queued.about.account)
		}
		err := createEvent(ctx, sender, queued.about, queued.event)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.warnOfLoss(queued.about.Rule, err)
		}
	}
}

func (r *eventRecorder) warnOfLoss(ruleName string, err error) {
	if _, hasWarned := r.warned.LoadOrStore(ruleName, true); !hasWarned {
		r.env.Log.Warn("an Event could not be recorded", "rule", ruleName, "error", err)
	}
}

// stop gives the Events of the backlog a moment. Nothing may be recorded after it.
func (r *eventRecorder) stop() {
	defer r.cancel()
	defer time.AfterFunc(flushTimeout, r.cancel).Stop()
	close(r.backlog)
	r.writers.Wait()
}

// Event does not use the backlog, as a step must know whether its Event was stored.
func (c *client) Event(ctx context.Context, event action.Event) error {
	err := createEvent(ctx, c.env.Cluster, c.subject(), event)
	c.noteDenial(err)
	return err
}

func (s Subject) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: s.Kind.APIVersion(), Kind: s.Kind.Kind, Namespace: s.Key.Namespace, Name: s.Key.Name, UID: s.UID}
}

// createEvent stores an Event. Those of a cluster-scoped parent go to the namespace default, as Kubernetes requires.
func createEvent(ctx context.Context, c *cluster.Cluster, about Subject, event action.Event) error {
	now, component := metav1.Now(), object.RuleManager(about.Rule)
	o, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Name: util.GenerateEventName(about.Key.Name, now.UnixNano()), Namespace: cmp.Or(about.Key.Namespace, metav1.NamespaceDefault)},
		InvolvedObject: about.reference(),
		Source:         corev1.EventSource{Component: component}, ReportingController: component,
		Type:    event.Type,
		Reason:  truncate(source.Printable(event.Reason), maxEventReason),
		Message: truncate(source.PrintableLines(event.Message), maxEventMessage),
		Count:   1, FirstTimestamp: now, LastTimestamp: now,
	})
	if err == nil {
		_, err = c.Create(ctx, cluster.Events(), o, cluster.Manager)
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.IsNotFound(err) {
		// The parent is going with its namespace.
		return nil
	}
	return err
}

func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
