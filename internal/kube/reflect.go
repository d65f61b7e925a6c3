package kube

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"yamtam.io/kindred/internal/object"
)

func nameSelector(name string) string {
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// feed is one list and watch, which fills a fixed set of views. It is both ends
// of client-go's reflector, so that an object is cut down as soon as it is read.
type feed struct {
	client    *Client
	selection Selection
	views     []*View
}

// entry is an object as each view sees it.
type entry struct {
	resourceVersion string
	// seen is nil for a bookmark, and holds nil for a view that leaves the object out.
	seen []*object.Observed
}

func (*entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (e *entry) DeepCopyObject() runtime.Object { return e }

func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{ResourceVersion: e.resourceVersion}
}

func (f *feed) cut(o object.Object) *entry {
	e := &entry{resourceVersion: o.ResourceVersion(), seen: make([]*object.Observed, len(f.views))}
	key := object.Key{Namespace: o.Namespace(), Name: o.Name()}
	for i, view := range f.views {
		// The echo of a write, and most of a second list, is what the view holds already.
		if held := view.Get(key); held != nil && held.UID == o.UID() && held.ResourceVersion == e.resourceVersion {
			e.seen[i] = held
		} else {
			e.seen[i] = view.observe(o)
		}
	}
	return e
}

func backOff() wait.Backoff {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6, Cap: 4 * time.Second}
}

func (f *feed) run(ctx context.Context) {
	// Views report what matters; the reflector would log each retry.
	ctx = logr.NewContext(ctx, logr.Discard())
	retry := backOff()
	reflector := cache.NewReflectorWithOptions(f, nil, f, cache.ReflectorOptions{Name: f.selection.Kind.Resource, Backoff: &retry})
	for delay := backOff(); ; {
		began := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			for _, view := range f.views {
				view.fail(err)
			}
		}
		if time.Since(began) > time.Minute {
			delay = backOff()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay.Step()):
		}
	}
}

// IsWatchListSemanticsUnSupported asks the reflector for plain lists, which are read as a stream here.
func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) List(options metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), options)
}

func (f *feed) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), options)
}

func (f *feed) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list := &internalversion.List{}
	var err error
	list.ListMeta, err = f.client.page(ctx, f.selection, options.Continue, func(o object.Object) { list.Items = append(list.Items, f.cut(o)) })
	return list, err
}

func (f *feed) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	body, err := f.client.watch(ctx, f.selection, options)
	if err != nil {
		cancel()
		return nil, err
	}
	// A view that can be listed and not watched would go stale unnoticed.
	for _, view := range f.views {
		view.setState(nil)
	}
	return watch.NewStreamWatcherWithLogger(logr.Discard(), &events{f, body, cancel, newEventReader(body)}, f), nil
}

// AsObject implements watch.Reporter.
func (*feed) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
}

// events implements watch.Decoder.
type events struct {
	feed   *feed
	body   io.Closer
	cancel context.CancelFunc
	reader eventReader
}

func (e *events) Decode() (watch.EventType, runtime.Object, error) {
	eventType, o, err := e.reader.next()
	switch t := watch.EventType(eventType); {
	case err != nil:
		// However the stream has ended, the watch resumes after the last whole event.
		return "", nil, io.EOF
	case t == watch.Error:
		status := &metav1.Status{}
		data, _ := json.Marshal(o)
		return t, status, json.Unmarshal(data, status)
	case t == watch.Bookmark:
		return t, &entry{resourceVersion: o.ResourceVersion()}, nil
	default:
		return t, e.feed.cut(o), nil
	}
}

func (e *events) Close() {
	e.cancel()
	_ = e.body.Close()
}

// The methods below implement cache.ReflectorStore, whose arguments are entries.

func (f *feed) Add(item any) error { return f.deliver(item, false) }

func (f *feed) Update(item any) error { return f.deliver(item, false) }

func (f *feed) Delete(item any) error { return f.deliver(item, true) }

func (*feed) Resync() error { return nil }

func (f *feed) deliver(item any, deleted bool) error {
	if e, ok := item.(*entry); ok {
		for i, seen := range e.seen {
			if seen != nil {
				f.views[i].event(seen, deleted)
			}
		}
	}
	return nil
}

func (f *feed) Bookmark(resourceVersion string) error {
	for _, view := range f.views {
		view.bookmark(versionOf(resourceVersion))
	}
	return nil
}

func (f *feed) Replace(items []any, resourceVersion string) error {
	for i, view := range f.views {
		listed := make([]*object.Observed, 0, len(items))
		for _, item := range items {
			if e, ok := item.(*entry); ok && e.seen[i] != nil {
				listed = append(listed, e.seen[i])
			}
		}
		view.replace(listed, versionOf(resourceVersion))
	}
	return nil
}
