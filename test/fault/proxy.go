// Package fault is a proxy that makes a real API server misbehave: it delays and
// cuts watches and lists, answers with errors, and drops the answers to writes that succeeded.
// It also has two outside services for rules to call, Routes and Boards.
package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Kind is one way to fail a request.
type Kind string

// The kinds of fault.
const (
	// Throttled answers 429, and Broken 500, without asking the server.
	Throttled Kind = "429"
	Broken    Kind = "500"
	// Expired answers a watch with 410, as after a compaction. A streaming
	// list first gets its initial events, as it is a list and then a watch.
	Expired Kind = "410"
	// Unanswered passes a write on, and breaks the connection in place of its answer.
	Unanswered Kind = "unanswered"
	// Slow holds a request up before passing it on.
	Slow Kind = "slow"
)

const slowDelay = 300 * time.Millisecond

// Kinds returns every kind of fault.
func Kinds() []Kind { return []Kind{Throttled, Broken, Expired, Unanswered, Slow} }

// Proxy holds the faults in force. The zero value passes everything on.
type Proxy struct {
	mu sync.Mutex
	// next holds faults for the next requests that they fit; chance, the odds of one for any other.
	next   []Kind
	chance float64
	random *rand.Rand
	// thawed is open while watches are frozen.
	thawed     chan struct{}
	watches    map[*http.Request]context.CancelFunc
	afterWrite func()
	counts     map[Kind]int
	readFaults []*ReadFault
	// pageSize overrides the limit of lists, and pages holds the page that each continue token leads to.
	pageSize int
	pages    map[string]int
}

// Inject has each fault hit the next request that it fits.
func (p *Proxy) Inject(kinds ...Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = append(p.next, kinds...)
}

// Chaos gives every request that chance of a fault.
func (p *Proxy) Chaos(seed uint64, chance float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.random, p.chance = rand.New(rand.NewPCG(seed, 0)), chance
}

// Freeze holds back all that watches bring, so that caches go stale.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Thaw ends Freeze.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

// Heal ends all faults.
func (p *Proxy) Heal() {
	p.Thaw()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = nil
	p.chance = 0
	p.readFaults = nil
}

// Cut breaks every watch, losing what it has not delivered, and returns how many there were.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel()
	}
	return len(p.watches)
}

// AfterWrite has hook run once the server has taken a write, before the answer is passed on.
func (p *Proxy) AfterWrite(hook func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.afterWrite = hook
}

// Count returns how many requests a fault has hit.
func (p *Proxy) Count(kind Kind) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[kind]
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func isWrite(r *http.Request) bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") }

func (k Kind) fits(r *http.Request) bool {
	// kindred gives up at once on a cluster that does not even tell its version.
	return r.URL.Path != "/version" && (k != Expired || isWatch(r)) && (k != Unanswered || isWrite(r))
}

func (p *Proxy) choose(r *http.Request) (chosen Kind, afterWrite func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, kind := range p.next {
		if kind.fits(r) {
			chosen = kind
			p.next = slices.Delete(p.next, i, i+1)
			break
		}
	}
	if chosen == "" && p.chance > 0 && p.random.Float64() < p.chance {
		if kind := Kinds()[p.random.IntN(len(Kinds()))]; kind.fits(r) {
			chosen = kind
		}
	}
	if p.counts == nil {
		p.counts = map[Kind]int{}
	}
	p.counts[chosen]++
	return chosen, p.afterWrite
}

// Wrap is for harness.Operator.Proxy.
func (p *Proxy) Wrap(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, afterWrite := p.choose(r)
		if kind == Slow {
			time.Sleep(slowDelay)
		}
		switch {
		case kind == Throttled:
			w.Header().Set("Retry-After", "0")
			answer(w, http.StatusTooManyRequests, status(http.StatusTooManyRequests))
		case kind == Broken:
			answer(w, http.StatusInternalServerError, status(http.StatusInternalServerError))
		case kind == Expired && isStreamingList(r):
			p.watch(server, &stream{ResponseWriter: w, expire: true}, r)
		case kind == Expired:
			answer(w, http.StatusOK, errorEvent(http.StatusGone))
		case isWatch(r):
			p.serveWatch(server, w, r)
		case isList(r):
			p.serveList(server, w, r)
		case isWrite(r):
			recorded := httptest.NewRecorder()
			server.ServeHTTP(recorded, r)
			if afterWrite != nil && recorded.Code < http.StatusMultipleChoices {
				afterWrite()
			}
			if kind == Unanswered {
				panic(http.ErrAbortHandler)
			}
			answer(w, recorded.Code, recorded.Body.String())
		default:
			server.ServeHTTP(w, r)
		}
	})
}

func errorEvent(code int) string { return `{"type":"ERROR","object":` + status(code) + "}\n" }

func status(code int) string {
	reason := map[int]string{
		http.StatusUnauthorized:        "Unauthorized",
		http.StatusForbidden:           "Forbidden",
		http.StatusGone:                "Expired",
		http.StatusUnprocessableEntity: "Invalid",
		http.StatusTooManyRequests:     "TooManyRequests",
		http.StatusInternalServerError: "InternalError",
	}[code]
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"an injected fault"}`, code, reason)
}

func answer(w http.ResponseWriter, code int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write([]byte(body))
}
