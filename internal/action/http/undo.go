package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"yamtam.io/kindred/internal/action"
)

// patience is how often a request is sent again to a URL that never answered it
// and that the rule no longer names. A mistyped URL must not hold parents for ever.
const patience = 10

func undoKey(key string) string { return key + "-undo" }

// forget takes back all that a step has done.
func forget(r *action.Run, clients *clients) error {
	m, err := recall(r)
	if err != nil {
		return err
	}
	defer m.store(r)
	m.abandon(nil)
	m.retire()
	return session{r, clients, m}.payDebts()
}

func (s session) payDebts() error {
	if err := s.resendAll(func(*request) bool { return true }); err != nil {
		return err
	}
	for m := s.memory; len(m.Owed) > 0; m.Owed = m.Owed[1:] {
		d := m.Owed[0]
		needed, err := s.isStillNeeded(d.Undo)
		if err == nil && !needed {
			_, err = s.Call(s.call(d.Undo, d.Key, true))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isStillNeeded reports whether undo would take back what a request still in
// force has made, as after a step was renamed.
func (s session) isStillNeeded(undo *request) (bool, error) {
	has := func(tag string) bool { return s.HasSibling(tag, tagsOf) }
	switch digest := undo.digest(); {
	case s.memory.Done != nil && same(s.memory.Done.Undo, undo), has(tagDone + digest):
		return true, nil
	case has(tagDamaged):
		return false, errors.New("the record of another step's requests is damaged")
	case has(tagPending + digest), has(tagRecipe + undo.Endpoint.URL):
		// That request may be given up unsent, and then no call's end brings another pass.
		return false, &action.Wait{Message: undo.title() + " waits for another step's request", Retry: true}
	}
	return false, nil
}

// The tags say which undo a memory has, or may turn out to have.
const (
	tagDone    = "done "
	tagPending = "pending "
	tagRecipe  = "recipe "
	// tagUnanswered is for a request that may still have an effect.
	tagUnanswered = "unanswered "
	tagDamaged    = "damaged"
)

func tagsOf(data json.RawMessage) (tags []string) {
	m, err := parseMemory(data)
	if err != nil {
		return []string{tagDamaged}
	}
	if m.Done != nil && m.Done.Undo != nil {
		tags = append(tags, tagDone+m.Done.Undo.digest())
	}
	for _, d := range append(m.Owed, debt{Resend: m.Pending}) {
		if p := d.Resend; p != nil && p.Undo != nil && !p.Queued && !p.Refused {
			tags = append(tags, tagUnanswered+p.Undo.digest())
		}
	}
	switch p := m.Pending; {
	case p == nil:
	case p.Undo != nil:
		tags = append(tags, tagPending+p.Undo.digest())
	case p.Recipe != nil && p.Request != nil:
		tags = append(tags, tagRecipe+p.Request.Endpoint.URL)
	}
	return slices.Compact(slices.Sorted(slices.Values(tags)))
}

// resendAll gets answers to the chosen requests that never had one, and leaves their undos owed.
func (s session) resendAll(chosen func(*request) bool) error {
	m := s.memory
	for {
		i := slices.IndexFunc(m.Owed, func(d debt) bool { return d.Resend != nil && chosen(d.Resend.Request) })
		if i < 0 {
			return nil
		}
		p := m.Owed[i].Resend
		undo, err := s.resend(p)
		if err != nil {
			return err
		}
		m.Owed = slices.Delete(m.Owed, i, i+1)
		m.owe(undo, p.Key)
	}
}

// resend returns the undo that p turns out to need, if any.
func (s session) resend(p *pending) (*request, error) {
	q := p.Request
	call := s.call(q, p.Key, false)
	call.NeedsReply = p.Recipe != nil
	reply, err := s.Call(call)
	failure, failed := errors.AsType[*action.Failure](err)
	switch {
	case err == nil && p.Recipe != nil:
		var undo *request
		if undo, err = p.Recipe.cook(q, asObject(reply.Value), s.Now); err == nil {
			return undo, nil
		}
	case err == nil:
		return p.Undo, nil
	case !failed:
		return nil, err
	case isRefusal(err) && p.Refused:
		return nil, nil
	case isRefusal(err), isOwnFault(err) && failure.Attempts >= s.Rule.Retries:
		if p.Undo != nil {
			return p.Undo, nil
		}
	case failure.Attempts < patience || s.Rule.Endpoints[q.Endpoint.Name].URL == q.Endpoint.URL:
		return nil, err
	}
	why := err.Error()
	if q.Secret {
		why = "it has no usable answer"
	}
	s.Warn("UndoGivenUp", fmt.Sprintf("%s may have had an effect, and cannot be undone: %s", q.title(), why))
	return nil, nil
}
