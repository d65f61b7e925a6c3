package cache

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/object"
)

// shortWatch is a little over the time within which client-go lists anew when a watch ends without an event.
const shortWatch = 1100 * time.Millisecond

// listSilence is how long a streaming list may send nothing.
const listSilence = 10 * time.Second

// accountWatchSeconds is the longest that a watch of a ServiceAccount lasts. The server checks
// permissions only when one begins, so this bounds how long a right outlives its removal.
const accountWatchSeconds = 60

var (
	errClosed     = errors.New("the connection keeps being closed")
	errUnanswered = errors.New("the server has not answered in time")
)

// informerClient is the dynamic client that an informer is given: it leads to List and Watch below.
type informerClient struct{ *informer }

func (c informerClient) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return c
}

func (c informerClient) Namespace(string) dynamic.ResourceInterface { return c }

// List returns a page with each item cut down, since the pager holds all pages before any is transformed.
func (i *informer) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if i.shared.LastSyncResourceVersion() != "" || i.shared.HasSynced() {
		i.disconnect(errRelist)
		return nil, errRelist
	}
	// What a failed streaming list has brought will never be handled.
	i.last.Store(nil)
	i.listed.Store(true)
	page, err := i.cluster.ListPage(i.connection, i.selection, options)
	if err != nil {
		// When a later page has expired, the pager asks for the whole list at once.
		if options.Continue == "" || !apierrors.IsResourceExpired(err) {
			i.disconnect(err)
		}
		return nil, err
	}
	for n, item := range page.Items {
		e := i.newEntry(item.Object)
		page.Items[n].Object = map[string]any{keyEntry: e, "metadata": map[string]any{"namespace": e.key.Namespace, "name": e.key.Name}}
	}
	return page, nil
}

// Watch starts a streaming list, or resumes watching. Its only error is errRelist:
// the reflector would retry some others for ever, and tell nobody.
func (i *informer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s := i.selection
	isStreamingList := options.SendInitialEvents != nil
	if isStreamingList && i.streamed.Swap(true) {
		// After one attempt, the reflector is to call List.
		return nil, errRelist
	}
	if failure := i.outage.Load(); failure != nil && time.Since(failure.since) > staleAfter {
		i.disconnect(&StaleError{i.errorOf("watch", failure.err)})
		return nil, errRelist
	}
	if i.cluster.Account().Name != "" {
		options.TimeoutSeconds = new(accountWatchSeconds - rand.Int64N(accountWatchSeconds/4)) //nolint:gosec // It only spreads the requests.
	}
	began := time.Now()
	// client-go would wait for ever for a watch to be accepted.
	limit, cause := cluster.RequestTimeout, i.errorOf("watch", errUnanswered)
	if i.isServing.Load() {
		limit, cause = staleAfter, &StaleError{cause}
	}
	timeout := time.AfterFunc(limit, func() { i.disconnect(cause) })
	source, err := i.cluster.Dynamic.Resource(s.Kind.GVR()).Namespace(s.Namespace).Watch(i.connection, options)
	timeout.Stop()
	switch {
	case err == nil:
	case isStreamingList:
		return nil, errRelist
	case i.isServing.Load() && isTransient(err):
		source = watch.NewEmptyWatch()
	default:
		i.disconnect(i.errorOf("watch", err))
		return nil, errRelist
	}
	if !isStreamingList {
		i.markWatching()
	}
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		// A streaming list that fails is no outage: a plain list follows.
		if i.relay(source, events, proxy.StopChan(), isStreamingList) && !isStreamingList {
			i.noteOutage(began, err)
			sleep(i.connection, shortWatch)
		}
	}()
	return proxy, nil
}

func (i *informer) errorOf(verb string, err error) error {
	return cluster.NewError(verb, i.selection.Kind, object.Key{Namespace: i.selection.Namespace}, err)
}

// isTransient reports whether a watch that has failed may be resumed where it was.
func isTransient(err error) bool { return cluster.IsAmbiguous(err) || apierrors.IsTooManyRequests(err) }

// relay passes events on until the watch ends, and reports whether it has failed. The reflector
// lists anew after any error, where resuming costs less and misses no object that came and went.
func (i *informer) relay(source watch.Interface, events chan<- watch.Event, stopped <-chan struct{}, isListing bool) (failed bool) {
	defer source.Stop()
	accepted, count := time.Now(), 0
	// A streaming list has no end of its own. One that falls silent is given up, and a plain list follows.
	silence := time.NewTimer(listSilence)
	defer silence.Stop()
	if !isListing {
		silence.Stop()
	}
	for {
		var event watch.Event
		var open bool
		select {
		case event, open = <-source.ResultChan():
		case <-silence.C:
			return true
		case <-stopped:
			return false
		}
		if open && event.Type == watch.Error && !isTransient(apierrors.FromObject(event.Object)) && i.isServing.Load() {
			i.disconnect(errRelist)
		}
		if !open || event.Type == watch.Error {
			// A server may take some seconds to answer with an error event.
			lasted := time.Since(accepted)
			failed = count == 0 && (lasted < shortWatch || (open && lasted < staleAfter))
			if !failed {
				i.outage.Store(nil)
			}
			return failed
		}
		select {
		case events <- event:
			count++
		case <-stopped:
			return false
		}
		// The server sends its first bookmark after the last object of the list.
		if isListing && event.Type == watch.Bookmark {
			isListing = false
			silence.Stop()
		} else if isListing {
			silence.Reset(listSilence)
		}
	}
}

// outage is a series of watches that have failed.
type outage struct {
	since time.Time
	err   error
}

func (i *informer) noteOutage(began time.Time, err error) {
	if earlier := i.outage.Load(); earlier != nil {
		began = earlier.since
	}
	i.outage.Store(&outage{since: began, err: cmp.Or(err, errClosed)})
}
