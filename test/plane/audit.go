package plane

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"
)

// auditPolicy keeps the RequestReceived stage. It is logged before a request
// takes effect, so whoever has seen an effect will find its request.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: None
    userGroups: [system:masters, system:unauthenticated]
  - level: Metadata
`

// answerTimeout bounds the wait for a request's status code. One that the API
// server was killed over never gets any.
const answerTimeout = 5 * time.Second

type auditEvent struct {
	AuditID, Verb, RequestURI string
	RequestReceivedTimestamp  time.Time
	User                      struct{ Extra map[string][]string }
	ImpersonatedUser          struct{ Username string }
	ObjectRef                 struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus            struct{ Code int }
}

type auditLog struct {
	path string

	mu           sync.Mutex
	offset       int64
	byID         map[string]*Request
	byCredential map[string][]*Request
}

// Requests returns every request made with a user's token, in order of arrival.
// It waits briefly for the answers to those under way.
func (p *Plane) Requests(user User) (Requests, error) {
	if user.credential == "" {
		return nil, errors.New("only users from NewAdmin, NewUser and ServiceAccount are audited")
	}
	requests, err := p.audit.read(user.credential)
	count := len(requests)
	underWay := func(r Request) bool { return r.Code == 0 && time.Since(r.Time) < answerTimeout }
	for err == nil && slices.ContainsFunc(requests[:count], underWay) {
		time.Sleep(5 * time.Millisecond)
		requests, err = p.audit.read(user.credential)
	}
	if err != nil {
		return nil, err
	}
	return requests[:count], nil
}

func (a *auditLog) read(credential string) (Requests, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.catchUp(); err != nil {
		return nil, err
	}
	requests := make(Requests, len(a.byCredential[credential]))
	for i, request := range a.byCredential[credential] {
		requests[i] = *request
	}
	return requests, nil
}

func (a *auditLog) catchUp() error {
	if a.byID == nil {
		a.byID, a.byCredential = map[string]*Request{}, map[string][]*Request{}
	}
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return err
	}
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // A half-written line is read again next time.
		} else if err != nil {
			return err
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		a.offset += int64(len(line))
		a.record(event)
	}
}

// record folds the stages of a request into one entry.
func (a *auditLog) record(event auditEvent) {
	request := a.byID[event.AuditID]
	if request == nil {
		request = &Request{}
		a.byID[event.AuditID] = request
		for _, credential := range event.User.Extra["authentication.kubernetes.io/credential-id"] {
			a.byCredential[credential] = append(a.byCredential[credential], request)
		}
	}
	target := event.ObjectRef
	uri, err := url.ParseRequestURI(event.RequestURI)
	*request = Request{
		Verb: event.Verb, URI: event.RequestURI, Code: event.ResponseStatus.Code, Time: event.RequestReceivedTimestamp,
		Group: target.APIGroup, Resource: target.Resource, Subresource: target.Subresource,
		Namespace: target.Namespace, Name: target.Name, As: event.ImpersonatedUser.Username,
		DryRun: err == nil && uri.Query().Has("dryRun"),
	}
}
