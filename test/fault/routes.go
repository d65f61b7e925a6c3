package fault

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Routes is an outside service on loopback that stores what is PUT to it until that is DELETEd.
type Routes struct {
	URL string

	mu       sync.Mutex
	byPath   map[string]string
	requests int
}

// NewRoutes serves until the test ends. afterWrite, if set, runs before each answer.
func NewRoutes(t testing.TB, afterWrite func()) *Routes {
	routes := &Routes{byPath: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		routes.mu.Lock()
		routes.requests++
		if r.Method == http.MethodDelete {
			delete(routes.byPath, r.URL.Path)
		} else {
			routes.byPath[r.URL.Path] = string(body)
		}
		routes.mu.Unlock()
		if afterWrite != nil {
			afterWrite()
		}
		answer(w, http.StatusOK, `{"id":"route-1"}`)
	}))
	t.Cleanup(server.Close)
	routes.URL = server.URL
	return routes
}

// Stored returns the bodies by path.
func (r *Routes) Stored() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byPath)
}

// Requests returns how many requests have come.
func (r *Routes) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}
