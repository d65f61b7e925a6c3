package cases

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// call is a request that a service has received.
type call struct {
	// line is the method and the URI.
	line, body string
	header     http.Header
	at         time.Time
}

func (c call) key() string { return c.header.Get("Idempotency-Key") }

// service stands for something outside the cluster. Unless told otherwise it
// answers 200, with the number of the call as an id.
type service struct {
	*httptest.Server
	fixture *fixture

	mu      sync.Mutex
	calls   []call
	answers map[string]http.HandlerFunc
}

func (c *fixture) newService() *service {
	s := c.unstartedService()
	s.Start()
	return s
}

func (c *fixture) unstartedService() *service {
	s := &service{fixture: c, answers: map[string]http.HandlerFunc{}}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	c.T.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	line := r.Method + " " + r.RequestURI
	s.mu.Lock()
	s.calls = append(s.calls, call{line: line, body: string(body), header: r.Header, at: time.Now()})
	answer, n := s.answers[line], len(s.calls)
	s.mu.Unlock()
	if answer != nil {
		answer(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id": "id%d", "noise": "not-to-be-kept"}`, n)
}

// on sets the answer to a method and URI; nil restores the usual one.
func (s *service) on(line string, answer http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[line] = answer
}

func code(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// endpoint returns the lines of a rule that name the service api.
func (s *service) endpoint(settings string) string {
	return fmt.Sprintf("endpoints: {api: {url: %q, %s}}\n", s.URL, settings)
}

func (s *service) received() []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// expect waits until the service has had exactly these sends. Retries, which share a key, count once.
func (s *service) expect(lines ...string) (sends []call) {
	s.fixture.T.Helper()
	s.fixture.Eventually(fmt.Sprintf("the sends %q", lines), func() error {
		sends = slices.CompactFunc(s.received(), func(a, b call) bool { return a.key() == b.key() })
		var got []string
		for _, c := range sends {
			got = append(got, c.line)
		}
		if !slices.Equal(got, lines) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
	return sends
}

// await waits for n calls, retries included.
func (s *service) await(n int) (calls []call) {
	s.fixture.T.Helper()
	s.fixture.Eventually(fmt.Sprint(n, " calls"), func() error {
		calls = s.received()
		if len(calls) < n {
			return fmt.Errorf("there are %d", len(calls))
		}
		return nil
	})
	return calls
}
