package http

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// updateIfChanged sends the update if the step's request, or the update itself, is not what it was at the last success.
func (k keeper) updateIfChanged(ctx context.Context) error {
	if k.step.update == nil || !k.isInPlace() {
		return nil
	}
	isSent := k.isSent() && k.state.Pending == nil
	if k.Mistake != nil {
		if isSent {
			return nil
		}
		return action.HeldBack("nothing is sent", k.Mistake)
	}
	digest, err := k.updateDigest(k.state.Done)
	if err != nil || (isSent && (k.resource.UpdateDigest == "" || k.resource.UpdateDigest == digest)) {
		return err
	}
	k.resource.Address = k.wanted.address()
	k.state.abandon(nil)
	// From here on the resource may be in either state, so a change back is a change too.
	k.state.Done.fingerprint = fingerprint{}
	k.resource.Differs, k.resource.Repairs = false, 0
	return k.sendUpdate(ctx, "the request has changed")
}

// noteUpToDate records what later changes are told from. For a step that has just got its update, that sends nothing.
func (k keeper) noteUpToDate() (err error) {
	if k.step.update != nil {
		k.resource.Address = k.wanted.address()
		k.resource.UpdateDigest, err = k.updateDigest(k.state.Done)
	}
	return err
}

// updateDigest covers what the update says itself, but for its credentials and the time.
func (k keeper) updateDigest(last *done) (string, error) {
	run := *k.Run
	run.Vars = expr.Bind(k.step.resourceVars(k.Vars, last), rule.VarNow, expr.Time(time.Unix(0, 0)))
	q, err := k.step.renderOwn(&run, k.step.update.requestTemplate, run.Vars)
	if err != nil {
		return "", err
	}
	credentials, err := k.step.update.credentials(&run)
	return newRendering(q, credentials).identity, err
}

func (k keeper) renderUpdate() (*request, error) {
	u := k.step.update
	q, err := k.step.renderOwn(k.Run, u.requestTemplate, k.step.resourceVars(k.Vars, k.state.Done))
	if err != nil {
		return nil, err
	}
	u.inherit(q, k.wanted.request)
	if u.method == nil {
		q.Method = http.MethodPut
	}
	if !u.hasBody() {
		q.Body, q.Encoding = k.wanted.Body, k.wanted.Encoding
	}
	return q, nil
}

// planUpdate records the update before it is sent. It returns the request, and the last success as it stands if the answer says nothing.
func (k keeper) planUpdate(ctx context.Context) (*request, *done, error) {
	last := k.state.Done
	k.credentials.renewAll(k.state)
	q, err := k.renderUpdate()
	if err != nil {
		return nil, nil, err
	}
	own, err := k.updateDigest(last)
	if err != nil {
		return nil, nil, err
	}
	// The key stays that of the request which made the resource, as the key of its undo follows from it.
	next := &done{fingerprint: k.wanted.fingerprint(), Key: last.Key, At: k.Now.UTC(), Result: last.Result}
	if k.step.undo != nil {
		if next.Undo, err = k.step.renderUndo(k.Run, last.Result); err != nil {
			return nil, nil, err
		}
		if err := k.AddFinalizer(ctx); err != nil {
			return nil, nil, err
		}
	}
	res := k.resource
	if digest := object.Digest([]any{k.wanted.identity, own}); res.Update == nil || res.Update.Digest != digest {
		res.Update = &pending{fingerprint: fingerprint{Digest: digest}, Key: rand.Text(), Queued: true}
		res.Missing = ""
		if next.Undo != nil && !same(last.Undo, next.Undo) {
			res.Update.Request, res.Update.Undo = q, next.Undo
		}
	}
	return q, next, nil
}

// sendUpdate sends the update, and records its success or that the resource is missing.
func (k keeper) sendUpdate(ctx context.Context, why string) error {
	q, next, err := k.planUpdate(ctx)
	res, memory := k.resource, k.clients.memory
	if err != nil || res.Missing == keyUpdate {
		return err
	}
	// An older request that is still unanswered must not land after this one.
	if err := k.resendAll(ctx, func(older *request) bool { return sameService(older.Endpoint.URL, q.Endpoint.URL) }); err != nil {
		return err
	}
	p := res.Update
	if p.Queued {
		memory.harmless.Add(baseKey(p.Key), nil)
	}
	p.Queued = false
	call := k.call(q, &p.Key, false)
	call.Target = targetOf(next.Undo)
	call.Why, call.NeedsReply = why, k.step.update.result != nil
	if every := k.step.update.every; k.Now.Sub(k.state.Done.At) >= every {
		call.Period = every
	}
	checkStatus := call.Check
	call.Check = func(reply any) error {
		if q.findsNothing(reply) {
			return nil
		}
		if err := checkStatus(reply); err != nil {
			return err
		}
		return k.readUpdated(next, asObject(reply))
	}
	reply, err := k.Call(ctx, call)
	if err != nil {
		memory.noteFailure(p, err)
		p.Queued = memory.wasNeverAllowed(p, err)
		return err
	}
	memory.harmless.Remove(baseKey(p.Key))
	asked := k.step.update.lookupDigest(k.Vars)
	res.AskAt = time.Time{}
	if q.findsNothing(reply.Value) {
		res.Missing, res.Asked = keyUpdate, asked
		if last := k.state.Done; p.Undo != nil && last.Undo != nil && formerPath(p.Undo.Path) != formerPath(last.Undo.Path) {
			// The update may have asked for a new name, which says nothing of the old one. That is undone once the new one is made.
			k.state.queueUndo(last.Undo, last.Key)
			last.Undo = nil
		}
		p.Request, p.Undo = nil, nil
		return nil
	}
	if res.Differs {
		res.Repairs++
	}
	res.Update, res.Differs = nil, false
	res.trust(keyUpdate, asked)
	k.state.Done = next
	memory.identities.Remove(baseKey(next.Key))
	return k.noteUpToDate()
}

// findsNothing reports whether a reply says that the resource does not exist.
func (q *request) findsNothing(reply any) bool {
	code, _ := asObject(reply).Int("status")
	return (code == http.StatusNotFound || code == http.StatusGone) && !slices.Contains(q.Accept, int(code))
}

// readUpdated takes the result and the undo from the answer to an update. Many services answer with less than they
// did at first, so what the answer lacks stays as it was. Only the update's own result must fit a body that is there.
func (k keeper) readUpdated(next *done, reply object.Object) error {
	template, vars := k.step.result, k.Vars
	if own := k.step.update.result; own != nil {
		template, vars = own, k.step.resourceVars(k.Vars, k.state.Done)
	}
	text, isText := reply["body"].(string)
	isBlank := strings.TrimSpace(text) == "" && (isText || reply["body"] == nil)
	if template == nil || (isBlank && template.Reads()[varResponse].At("body") != nil) {
		return nil
	}
	result, err := resultOf(template, vars, reply)
	if err != nil && k.step.update.result == nil && action.IsTerminal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	next.Result = overlay(k.state.Done.Result, result)
	if k.step.undoReadsResult {
		next.Undo, err = k.step.renderUndo(k.Run, next.Result)
	}
	return err
}

// overlay returns the newer result, with the values of the older one where it has none.
func overlay(older, newer json.RawMessage) json.RawMessage {
	// What was read from JSON always encodes.
	data, _ := json.Marshal(fillIn(decode(older), decode(newer)))
	return data
}

func fillIn(older, newer any) any {
	if newer == nil {
		return older
	}
	if fields, isMap := newer.(map[string]any); isMap {
		for name, value := range asObject(older) {
			fields[name] = fillIn(value, fields[name])
		}
	}
	return newer
}
