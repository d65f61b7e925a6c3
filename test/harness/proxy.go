package harness

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"

	"yamtam.io/kindred/test/plane"
)

// Proxy serves wrap's handler in front of the API server until the test ends,
// and returns its URL. Requests keep their credentials, and watches stream.
func (e *Env) Proxy(wrap func(server http.Handler) http.Handler) string {
	e.T.Helper()
	target, err := url.Parse(e.Plane.URL)
	Must(e.T, err)
	transport, err := rest.TransportFor(e.Plane.Config(plane.User{}))
	Must(e.T, err)
	// Broken connections are what a proxy is put in for.
	silent := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(wrap(withWholeBody(&httputil.ReverseProxy{
		Rewrite:       func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silent,
	})))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{e.Plane.Certificate}}
	server.Config.ErrorLog = silent
	server.StartTLS()
	e.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// withWholeBody reads a request's body before it passes the request on. The API server refuses
// a request without reading its body, and an HTTP/2 client that is refused stops sending. A
// ReverseProxy would wait for the rest of that body for good, and never end its response.
func withWholeBody(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, request)
	})
}
