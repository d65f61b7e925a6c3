package http

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/utils/lru"

	"yamtam.io/kindred/internal/action"
)

// maxRemembered bounds each part of a memory. To forget is the same as to restart.
const maxRemembered = 1 << 16

// memory is what one process knows of requests beyond their records, by their first idempotency key.
type memory struct {
	// identities holds the identity of each request whose fingerprint has none.
	identities *lru.Cache
	// harmless holds the requests of which every attempt is known to have had no effect.
	harmless *lru.Cache
	// unauthorized holds the undos whose recorded credentials were last answered with 401.
	unauthorized *lru.Cache
	// checks holds the lastCheck of each resource, so that a check that passes needs no write.
	checks *lru.Cache
}

func newMemory() *memory {
	return &memory{
		identities: lru.New(maxRemembered), harmless: lru.New(maxRemembered), unauthorized: lru.New(maxRemembered),
		checks: lru.New(maxRemembered),
	}
}

// unsentError is the failure of an attempt that never had a connection.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// hadNoEffect reports whether a status code says that the service did nothing.
func hadNoEffect(code int) bool { return code/100 == 4 && code != http.StatusRequestTimeout }

// noteFailure keeps p.Refused true only while no attempt can have had an effect. A refusal speaks for
// its own attempt alone: a 409 may well be about what an earlier one made.
func (m *memory) noteFailure(p *pending, err error) {
	_, failed := errors.AsType[*action.Failure](err)
	if _, isUnsent := errors.AsType[unsentError](err); isUnsent || !failed {
		return
	}
	key := baseKey(p.Key)
	_, isHarmless := m.harmless.Get(key)
	status, _ := errors.AsType[statusError](err)
	switch {
	case hadNoEffect(status.code) && status.isTransient():
	case hadNoEffect(status.code) && isHarmless:
		p.Refused, p.RefusedWith = true, status.code
	case hadNoEffect(status.code) && p.Refused && (p.RefusedWith == status.code || p.RefusedWith == 0):
		// The last process may have died during an attempt, but the service says what it said before.
	default:
		m.harmless.Remove(key)
		p.Refused, p.RefusedWith = false, 0
	}
}

// wasNeverAllowed reports whether a request that no earlier process can have sent is refused by kindred itself, or lacks
// credentials. Those may come at any time, so then it holds only between attempts.
func (m *memory) wasNeverAllowed(p *pending, err error) bool {
	_, isHarmless := m.harmless.Get(baseKey(p.Key))
	if failure, _ := errors.AsType[*action.Failure](err); lacksCredentials(err) {
		return isHarmless && !failure.Retrying && p.Request != nil
	}
	return isHarmless && errors.Is(err, action.ErrNotAllowed)
}

// baseKey returns the key of a request's first attempt.
func baseKey(key string) string {
	base, _, _ := strings.Cut(key, "_")
	return base
}

// nextKey returns the key that follows one under which the service has stored an error.
func nextKey(key string) string {
	base, suffix, _ := strings.Cut(key, "_")
	count, _ := strconv.Atoi(suffix)
	return base + "_" + strconv.Itoa(count+1)
}
