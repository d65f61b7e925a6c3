package http

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"yamtam.io/kindred/internal/action"
)

// maxResends is how often a request is sent again to a URL that never answered it
// and that the rule no longer names. A mistyped URL must not block the deletion of parents for ever.
const maxResends = 10

func undoKey(key string) string { return baseKey(key) + "-undo" }

// cleanUp takes back all that a step has done.
func cleanUp(ctx context.Context, r *action.Run, clients *clients) error {
	st, err := loadState(r)
	if err != nil {
		return err
	}
	st.releaseResource()
	s := session{Run: r, clients: clients, state: st}
	if r.Step != nil {
		if step, ok := r.Step.Action.(*step); ok {
			if s.credentials, err = step.currentCredentials(r); err != nil {
				return err
			}
			s.credentials.renewAll(st)
			step.restoreQuery(r, st.Done)
		}
	}
	defer st.save(r)
	st.abandon(nil)
	st.undoLast()
	return s.sendUndos(ctx)
}

// restoreQuery gives an undo back the parameters that the first release dropped, without which it may delete far more.
func (s *step) restoreQuery(r *action.Run, last *done) {
	if s.undo == nil || last == nil || last.Undo == nil {
		return
	}
	fresh, err := s.renderUndo(r, last.Result)
	if err == nil && same(last.Undo, fresh) && last.Undo.target() != fresh.target() {
		last.Undo.Query = fresh.Query
	}
}

// sendUndos sends the queued undos, oldest first. One that fails holds up no other.
func (s session) sendUndos(ctx context.Context) error {
	if s.Mistake != nil && len(s.state.Undos) > 0 {
		return action.HeldBack("nothing is undone", s.Mistake)
	}
	first := s.resendAll(ctx, func(*request) bool { return true })
	st := s.state
	var left []pendingUndo
	for _, d := range st.Undos {
		awaitsAnswer := func(other pendingUndo) bool { return other.Resend != nil && same(d.Undo, other.Resend.Undo) }
		if d.Resend != nil || slices.ContainsFunc(st.Undos, awaitsAnswer) {
			left = append(left, d)
			continue
		}
		needed, err := s.isStillNeeded(d.Undo)
		if err == nil && !needed {
			err = s.sendUndo(ctx, d.Undo, &d.Key)
		}
		if err != nil {
			first = cmp.Or(first, err)
			left = append(left, d)
		}
	}
	st.Undos = left
	return first
}

// sendUndo sends one undo. If its step has left the rule, it may take the credentials of another step,
// but only once the recorded ones were refused: the other step may act for another account.
func (s session) sendUndo(ctx context.Context, undo *request, key *string) error {
	if s.Step != nil {
		_, err := s.Call(ctx, s.call(undo, key, true))
		return err
	}
	unauthorized, base := s.clients.memory.unauthorized, baseKey(*key)
	var renewed *request
	if _, found := unauthorized.Get(base); found {
		var err error
		if renewed, err = withCurrentCredentials(s.Run, undo); err != nil {
			return err
		}
	}
	call := s.call(cmp.Or(renewed, undo), key, true)
	send := call.Do
	call.Do = func(ctx context.Context) (any, error) {
		reply, err := send(ctx)
		switch code, _ := asObject(reply).Int("status"); {
		case code != http.StatusUnauthorized:
		case renewed == nil:
			unauthorized.Add(base, nil)
		default:
			// The two take turns, as either may come to be accepted.
			unauthorized.Remove(base)
		}
		return reply, err
	}
	_, err := s.Call(ctx, call)
	return err
}

// isStillNeeded reports whether undo would take back what a request still in
// force has made, as after a step was renamed.
func (s session) isStillNeeded(undo *request) (bool, error) {
	has := func(tag string) bool { return s.HasSibling(tag, tagsOf) }
	target := undo.target()
	if s.Step == nil {
		// The credentials of a step that has left the rule are not renewed in the record, and so cannot be compared.
		target = undo.anonymous().target()
	}
	switch {
	case s.state.Done != nil && same(undo, s.state.Done.Undo), has(tagDone + target):
		return true, nil
	case has(tagDamaged):
		return false, errors.New("the record of another step's requests is damaged")
	case has(tagPending + target), has(tagUndoTemplate + withoutUser(undo.Endpoint.URL)):
		// That request may be given up unsent, and then no call's end brings another pass.
		return false, &action.Wait{Message: undo.title() + " waits for another step's request", Retry: true}
	}
	return false, nil
}

// The tags say which undo a state has, or may turn out to have.
const (
	tagDone         = "done "
	tagPending      = "pending "
	tagUndoTemplate = "undoTemplate "
	// tagUnanswered is for a request that may still have an effect.
	tagUnanswered = "unanswered "
	tagDamaged    = "damaged"
)

// tagsFor returns a tag for each way in which another state may know the undo.
func tagsFor(prefix string, undo *request) []string {
	anonymous := undo.anonymous()
	return []string{prefix + undo.target(), prefix + undo.formerTarget(), prefix + anonymous.target(), prefix + anonymous.formerTarget()}
}

func tagsOf(data json.RawMessage) (tags []string) {
	st, err := parseState(data)
	if err != nil {
		return []string{tagDamaged}
	}
	if st.Done != nil && st.Done.Undo != nil {
		tags = append(tags, tagsFor(tagDone, st.Done.Undo)...)
	}
	for _, d := range append(st.Undos, pendingUndo{Resend: st.Pending}) {
		if p := d.Resend; p != nil && p.Undo != nil && !p.Queued && !p.Refused {
			tags = append(tags, tagUnanswered+p.Undo.target())
		}
	}
	switch p := st.Pending; {
	case p == nil:
	case p.Undo != nil:
		tags = append(tags, tagsFor(tagPending, p.Undo)...)
	case p.UndoTemplate != nil && p.Request != nil:
		tags = append(tags, tagUndoTemplate+withoutUser(p.Request.Endpoint.URL))
	}
	return slices.Compact(slices.Sorted(slices.Values(tags)))
}

// resendAll gets answers to the chosen requests that never had one, and queues their undos.
func (s session) resendAll(ctx context.Context, chosen func(*request) bool) error {
	st := s.state
	var first error
	for _, d := range slices.Clone(st.Undos) {
		p := d.Resend
		if p == nil || !chosen(p.Request) {
			continue
		}
		undo, err := s.resend(ctx, p)
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		st.Undos = slices.DeleteFunc(st.Undos, func(other pendingUndo) bool { return other.Resend == p })
		s.credentials.renew(undo, s.credentials.undo)
		st.queueUndo(undo, p.Key)
	}
	return first
}

// resend returns the undo that p turns out to need, if any.
func (s session) resend(ctx context.Context, p *pending) (*request, error) {
	// Other steps do not wait for a refused request, so it must not land after theirs.
	// A state with a pending request of its own does not ask, as two such would wait for each other.
	if p.Refused && p.Undo != nil && s.state.Pending == nil {
		if isReplaced, err := s.isStillNeeded(p.Undo); isReplaced || err != nil {
			return nil, err
		}
	}
	q := p.Request
	// Under a new key, the service would make something only for it to be undone.
	call := s.call(q, new(p.Key), false)
	call.Target = targetOf(p.Undo)
	call.NeedsReply = p.UndoTemplate != nil
	call.Why = "it had no answer, and may need an undo"
	reply, err := s.Call(ctx, call)
	s.clients.memory.noteFailure(p, err)
	failure, failed := errors.AsType[*action.Failure](err)
	switch {
	case err == nil && p.UndoTemplate != nil:
		var undo *request
		undo, err = p.UndoTemplate.render(q, asObject(reply.Value), s.Now)
		if err == nil {
			return undo, nil
		}
	case err == nil:
		return p.Undo, nil
	case s.clients.memory.wasNeverAllowed(p, err):
		return nil, nil
	case !failed, errors.Is(err, action.ErrNotAllowed), lacksCredentials(err):
		return nil, err
	case failure.Retrying:
		// The failure is that of an earlier attempt, and the next one may succeed.
		return nil, err
	case isFinal(err) && p.Refused:
		return nil, nil
	case isFinal(err), isServiceError(err) && failure.Attempts >= s.Rule.Retries:
		if p.Undo != nil {
			return p.Undo, nil
		}
	case failure.Attempts < maxResends || sameService(s.Rule.Endpoints[q.Endpoint.Name].URL, q.Endpoint.URL):
		return nil, err
	}
	why := err.Error()
	if q.Secret {
		why = "it has no usable answer"
	}
	s.Warn("UndoGivenUp", fmt.Sprintf("%s may have had an effect, and cannot be undone: %s", q.title(), why))
	return nil, nil
}
