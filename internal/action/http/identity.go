package http

import (
	"encoding/json"
	"maps"

	"yamtam.io/kindred/internal/object"
)

// fingerprint says which request was sent. It is a stored format.
type fingerprint struct {
	// Digest is the first release's, so that it can take over again. It covers credentials, and the former path and query.
	Digest string `json:"digest,omitempty"`
	// Identity covers the request as it is sent, without credentials. It is left out if it equals Digest.
	Identity string `json:"identity,omitempty"`
}

// digest covers all that goes over the wire. Records store it: it may never change.
func (q *request) digest() string {
	headers := map[string]any{}
	for name, value := range q.Headers {
		headers[name] = value
	}
	parts := []any{q.Endpoint.URL, q.Method, q.Path, q.Query, headers, string(q.Body)}
	if q.Encoding != "" {
		parts = append(parts, q.Encoding)
	}
	return object.Digest(parts)
}

// former returns a freshly rendered request as the first release rendered it.
func (q *request) former() *request {
	former := *q
	former.Path, former.Query = formerPath(q.Path), q.formerQuery
	return &former
}

// without returns the request without the user in its URL, and without the chosen headers.
func (q *request) without(chosen func(name string) bool) *request {
	bare := *q
	bare.Endpoint.URL = withoutUser(q.Endpoint.URL)
	bare.Headers = maps.Clone(q.Headers)
	maps.DeleteFunc(bare.Headers, func(name, _ string) bool { return chosen(name) })
	return &bare
}

// rendering is the request that a step wants now.
type rendering struct {
	*request
	credentials map[string]string
	identity    string
}

func newRendering(q *request, credentials map[string]string) rendering {
	bare := q.without(func(name string) bool {
		_, found := credentials[name]
		return found
	})
	return rendering{q, credentials, bare.digest()}
}

func (w rendering) fingerprint() fingerprint {
	f := fingerprint{Digest: w.former().digest()}
	if w.identity != f.Digest {
		f.Identity = w.identity
	}
	return f
}

// recognize reports whether f, which was stored under key, is that of the wanted request. A fingerprint of
// the first release gets its Identity only when the credentials change, so that an upgrade writes nothing.
// Until then the process remembers it. The witness is a request that was stored along with f, or nil.
func (m *memory) recognize(f *fingerprint, key string, w rendering, witness *request) bool {
	switch {
	case f.Digest == "":
		return false
	case f.Identity != "":
		return f.Identity == w.identity
	}
	known, isKnown := m.identities.Get(baseKey(key))
	switch {
	case isKnown && known != w.identity:
		return false
	case f.Digest == w.identity, f.Digest == w.former().digest():
		m.identities.Add(baseKey(key), w.identity)
		return true
	case isKnown, witness != nil && f.Digest == w.withCredentialsOf(witness).digest():
		f.Identity = w.identity
		return true
	}
	return false
}

// withCredentialsOf returns what the first release rendered while the credentials were those of witness.
func (w rendering) withCredentialsOf(witness *request) *request {
	former := w.former()
	if sameService(witness.Endpoint.URL, former.Endpoint.URL) {
		former.Endpoint.URL = witness.Endpoint.URL
	}
	former.Headers = maps.Clone(former.Headers)
	if former.Headers == nil {
		former.Headers = map[string]string{}
	}
	for name, value := range witness.Headers {
		// An `auth` may have taken the place of the header.
		if _, found := w.credentials[name]; found || (w.Endpoint.Auth != nil && isCredential(name, witness.Secret)) {
			former.Headers[name] = value
		}
	}
	return former
}

// keepForm returns the stored undo if the first release would have stored just that for the fresh one.
func keepForm(stored, fresh *request) *request {
	if stored == nil || fresh == nil {
		return fresh
	}
	// Nothing in a request fails to encode.
	was, _ := json.Marshal(stored)
	now, _ := json.Marshal(fresh.former())
	if string(was) == string(now) {
		return stored
	}
	return fresh
}

// target identifies what an undo takes back, however its path and query are spelt. Credentials count, as
// two accounts may have a resource each at one path, so stored ones are renewed before they are compared.
func (q *request) target() string {
	plain := q.without(func(string) bool { return false })
	plain.Path, plain.Query = formerPath(q.Path), parseQuery(q.Query).Encode()
	return plain.digest()
}

// formerTarget is the target that the first release would have stored.
func (q *request) formerTarget() string {
	former := *q
	former.Query = formerQuery(q.Query)
	return former.target()
}

// anonymous returns a stored request without what may be its credentials.
func (q *request) anonymous() *request {
	return q.without(func(name string) bool { return isCredential(name, q.Secret) })
}

// targetOf returns the action.Call.Target of a request with that undo. Its successor may have other credentials.
func targetOf(undo *request) string {
	if undo == nil {
		return ""
	}
	return undo.anonymous().target()
}

// same reports whether two undos take back the same.
func same(older, newer *request) bool {
	if older == nil || newer == nil {
		return false
	}
	target := older.target()
	return target == newer.target() || target == newer.formerTarget()
}
