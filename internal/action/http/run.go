package http

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
)

// session is the work on one state in one pass.
type session struct {
	*action.Run
	clients     *clients
	state       *state
	credentials credentials
}

func (s *step) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	if s.endpoint.URL == "" {
		return action.Result{}, action.Mistakef(s.request.node.Pos, "the url of endpoint `%s` is empty; set it, or skip the step with `when`", s.endpoint.Name)
	}
	s, err := s.forParent(r)
	if err != nil {
		return action.Result{}, err
	}
	q, err := s.request.render(r.Vars, s.endpoint, r.Step.Secret)
	if err != nil {
		return action.Result{}, err
	}
	st, err := loadState(r)
	if err != nil {
		return action.Result{}, err
	}
	current, err := s.currentCredentials(r)
	if err != nil {
		return action.Result{}, err
	}
	q.isMaskable = s.request.hasSecretsOnlyInCredentials(r)
	session := session{r, s.clients, st, current}
	wanted := newRendering(q, current.request)
	if s.update != nil || s.check != nil {
		return s.keepResource(ctx, session, wanted)
	}
	st.dropResource()
	return s.send(ctx, session, wanted)
}

// send sends the step's own request unless it has succeeded already, and then the undos that are owed.
func (s *step) send(ctx context.Context, session session, wanted rendering) (action.Result, error) {
	r, st := session.Run, session.state
	q, isSent, err := s.plan(ctx, session, wanted)
	if err != nil {
		return action.Result{}, err
	}
	defer st.save(r)
	if st.Pending != nil {
		err = s.deliver(ctx, session, q, false)
	}
	if st.Done == nil || st.Done.Digest == "" || (st.Pending != nil && !isSent) {
		return action.Result{}, err
	}
	result := action.Ready(expr.Data(valueOf(st.Done.Result), r.Step.ID))
	if err == nil {
		err = session.sendUndos(ctx)
	} else {
		result.Health = healthAfter(r, err)
	}
	if err != nil {
		r.RecordError(err)
	}
	if s.every > 0 && st.Pending == nil {
		r.WakeAt(st.Done.At.Add(s.every))
	}
	return result, nil
}

// healthAfter returns the health of a step whose last success still stands, while a later request has this error.
func healthAfter(r *action.Run, err error) object.Health {
	if failure, ok := errors.AsType[*action.Failure](err); ok && (failure.Terminal || failure.Attempts >= r.Rule.Retries) {
		return object.Health{Failed: true, Message: failure.Error()}
	}
	return object.Health{Ready: true}
}

// plan brings the state up to date with the rendering. It returns the request
// to send if one is pending, and whether the last success was of that request.
func (s *step) plan(ctx context.Context, session session, wanted rendering) (q *request, isSent bool, err error) {
	r, st, memory := session.Run, session.state, s.clients.memory
	q = wanted.request
	isPending := st.Pending != nil && memory.recognize(&st.Pending.fingerprint, st.Pending.Key, wanted, st.Pending.Request)
	if p := st.Pending; isPending && p.Identity == "" && p.Digest != wanted.identity && q.former().digest() != q.digest() {
		// A key stays with the form in which the first release sent it, unless that form was refused.
		isPending = !p.Refused
		if isPending {
			q = q.former()
		}
	}
	isSent = st.Done != nil && memory.recognize(&st.Done.fingerprint, st.Done.Key, wanted, st.Done.Undo) && (st.Pending == nil || isPending)
	hasUndo := st.Done != nil && st.Done.Undo != nil
	if r.Mistake != nil && ((hasUndo && !isSent) || (st.Pending.needsUndo() && !isPending)) {
		// The new request would have the last one undone.
		return nil, false, action.HeldBack("nothing is sent", r.Mistake)
	}
	session.credentials.renewAll(st)
	var undo *request
	if r.Mistake != nil && hasUndo {
		// The error may be in the undo.
		undo = st.Done.Undo
	} else if s.undo != nil && (isSent || !s.undoReadsResult) {
		var result json.RawMessage
		if isSent {
			result = st.Done.Result
		}
		if undo, err = s.renderUndo(r, result); err != nil {
			return nil, false, err
		}
	}
	if s.undo != nil {
		if err := r.AddFinalizer(ctx); err != nil {
			return nil, false, err
		}
	}
	if !isPending {
		st.abandon(undo)
	}
	if isSent && (st.Done.Undo == nil || undo == nil || !s.undoReadsNow) {
		st.Done.Undo = keepForm(st.Done.Undo, undo)
	}
	if st.Pending == nil && (!isSent || (s.every > 0 && !r.Now.Before(st.Done.At.Add(s.every)))) {
		st.Pending = &pending{fingerprint: wanted.fingerprint(), Key: rand.Text(), Queued: true}
	}
	switch p := st.Pending; {
	case p == nil:
	case s.undo == nil && s.update != nil:
		p.Request, p.Undo, p.UndoTemplate = q, nil, nil
	case s.undo == nil:
		p.Request, p.Undo, p.UndoTemplate = nil, nil, nil
	case s.undoReadsResult:
		p.Request, p.Undo, p.UndoTemplate = q, nil, s.newUndoTemplate(r.Vars)
	case p.Undo == nil || !s.undoReadsNow:
		p.Request, p.Undo, p.UndoTemplate = q, keepForm(p.Undo, undo), nil
	}
	return q, isSent, nil
}

func (s *step) renderUndo(r *action.Run, result json.RawMessage) (*request, error) {
	undo, err := s.undo.render(withResult(r.Vars, result), s.endpoint, r.Step.Secret)
	if missing, ok := errors.AsType[*expr.MissingError](err); ok && missing.Origin == varResult {
		return nil, action.Mistakef(s.undo.node.Pos, "the undo cannot be rendered: %s", missing.Error())
	}
	return undo, err
}

// deliver sends the pending request, and records its result once it has succeeded.
// isOutdated says that the step renders another request by now.
func (s *step) deliver(ctx context.Context, session session, q *request, isOutdated bool) error {
	st, p := session.state, session.state.Pending
	// An older request that is still unanswered must not land after this one.
	if err := session.resendAll(ctx, func(older *request) bool { return sameService(older.Endpoint.URL, q.Endpoint.URL) }); err != nil {
		return err
	}
	// After a rename, the step's own request is under another id, and must not land after this one.
	hasSibling := func(tag string) bool { return session.HasSibling(tag, tagsOf) }
	if p.Queued && p.Undo != nil && slices.ContainsFunc(tagsFor(tagUnanswered, p.Undo), hasSibling) {
		return &action.Wait{Message: q.title() + " waits for an earlier request with the same undo", Working: true, Retry: true}
	}
	if p.Queued {
		s.clients.memory.harmless.Add(baseKey(p.Key), nil)
	}
	p.Queued = false
	next := &done{fingerprint: p.fingerprint, Key: p.Key, At: session.Now.UTC(), Undo: p.Undo}
	call := session.call(q, &p.Key, false)
	// A refused request holds up no other, as it may be refused for ever. An attempt at it that is under way does.
	call.Target = targetOf(p.Undo)
	call.TakesOver = p.Undo != nil && !p.Refused
	call.NeedsReply = s.result != nil
	if st.Done != nil && st.Done.Digest == p.Digest {
		call.Why = "it is due again under `every`"
		call.Period = s.every
	}
	if st.Resource != nil && st.Resource.Missing != "" {
		call.Why = "its " + st.Resource.Missing + " found that the resource has gone"
	}
	checkStatus := call.Check
	call.Check = func(reply any) (err error) {
		if err = checkStatus(reply); err != nil {
			return err
		}
		next.Result, err = resultOf(s.result, session.Vars, asObject(reply))
		if err == nil && isOutdated && p.UndoTemplate != nil {
			next.Undo, err = p.UndoTemplate.render(q, asObject(reply), session.Now)
		} else if err == nil && s.undoReadsResult {
			next.Undo, err = s.renderUndo(session.Run, next.Result)
		}
		return err
	}
	if _, err := session.Call(ctx, call); err != nil {
		s.clients.memory.noteFailure(p, err)
		// Nothing has come of it and nothing is under way, so it leaves nothing to undo.
		p.Queued = s.clients.memory.wasNeverAllowed(p, err)
		return err
	}
	if st.Done != nil && !same(st.Done.Undo, next.Undo) {
		st.undoLast()
	}
	s.clients.memory.harmless.Remove(baseKey(p.Key))
	st.Done, st.Pending = next, nil
	st.noteCreated(q)
	return nil
}

// call describes the sending of q. If the rule still has the endpoint at that URL, its current settings apply.
// An answer that calls for a new idempotency key replaces the stored one.
func (s session) call(q *request, storedKey *string, isUndo bool) action.Call {
	endpoint := currentEndpoint(s.Run, q.Endpoint)
	clients, sender := s.clients, senderOf(s.Run)
	key := *storedKey
	return action.Call{
		Key: baseKey(key), Title: q.title(), Details: q.details(), Secret: q.Secret, Undo: isUndo,
		Do: func(ctx context.Context) (any, error) { return clients.attempt(ctx, sender, endpoint, q, key) },
		Check: func(reply any) error {
			err := q.checkStatus(asObject(reply), isUndo, s.Run)
			if status, ok := errors.AsType[statusError](err); ok && slices.Contains(q.NewKeyAfter, status.code) {
				*storedKey = nextKey(key)
			}
			return err
		},
	}
}

// Recall implements action.Recaller.
func (s *step) Recall(data json.RawMessage) any {
	if st, err := parseState(data); err == nil && st.Done != nil {
		return valueOf(st.Done.Result)
	}
	return nil
}
