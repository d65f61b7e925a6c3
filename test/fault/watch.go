package fault

import (
	"context"
	"net/http"
)

func (p *Proxy) watch(server http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	p.mu.Lock()
	if p.watches == nil {
		p.watches = map[*http.Request]context.CancelFunc{}
	}
	p.watches[r] = cancel
	p.mu.Unlock()
	defer func() {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}()
	server.ServeHTTP(&freezer{ResponseWriter: w, proxy: p, cut: ctx.Done()}, r.WithContext(ctx))
}

// freezer blocks the writes of a watch while the proxy is frozen.
type freezer struct {
	http.ResponseWriter
	proxy *Proxy
	cut   <-chan struct{}
}

func (f *freezer) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (f *freezer) Write(data []byte) (int, error) {
	f.proxy.mu.Lock()
	thawed := f.proxy.thawed
	f.proxy.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-f.cut:
			return 0, context.Canceled
		}
	}
	return f.ResponseWriter.Write(data)
}
