package http_test

import (
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/test/fault"
)

func TestAProxyThatFindsNothingCausesNoSecondResource(t *testing.T) {
	const doubt = "may exist after all"
	lostRoute := map[string]fault.Override{"GET": {Status: 404}, "PUT": {Status: 404}, "POST": {Status: 404}}
	for name, c := range map[string]struct{ step, v, ask, post string }{
		"check":        {wholeBoard, "a", get, postA},
		"check alone":  {createBoard + undoBoard + `, check: {path: "/boards/${result.id}"}`, "a", get, postA},
		"update":       {wholeBoard, "b", putB, postB},
		"update alone": {createBoard + undoBoard + updateBoard, "b", putB, postB},
	} {
		for _, heals := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				k := newKeeping(t, c.step)
				k.ready("a", postA)
				k.runFor(5*time.Minute, "GET")
				k.boards.Answer(lostRoute)
				k.later()
				for range 2 {
					k.fails(doubt, c.v, c.ask, c.post)
					k.restart()
					k.fails(doubt, c.v)
					k.now = k.now.Add(time.Minute)
				}
				if heals {
					k.boards.Answer(nil)
					k.ready(c.v, c.ask)
					k.ready(c.v)
				}
				k.ends("DELETE /boards/1")
			})
		}
	}
}

func TestAMissingResourceKeepsItsUndoUntilAnotherIsMade(t *testing.T) {
	k := newKeeping(t, wholeBoard)
	k.ready("a", postA)
	k.runFor(5*time.Minute, "GET")
	k.boards.Answer(map[string]fault.Override{"GET": {Status: 404}, "POST": {Status: 503}})
	k.later()
	k.fails("503", "a", get, postA)
	k.ends(postA, "DELETE /boards/1", "DELETE /boards/2")
}

func TestCorrectingAWrongPathLosesNoUndo(t *testing.T) {
	k := newKeeping(t, strings.Replace(wholeBoard, `check: {path: "/boards`, `check: {path: "/bords`, 1))
	k.ready("a", postA)
	k.later()
	k.ready("a", "GET /bords/1", postA)
	k.become(wholeBoard)
	k.ready("a")
	k.later()
	k.ready("a", "GET /boards/2")
	k.ends("DELETE /boards/1", "DELETE /boards/2")

	k = newKeeping(t, createBoard+undoBoard+`, update: {path: "/bords/${result.id}"}`)
	k.ready("a", postA)
	k.ready("b", `PUT /bords/1 {"title":"b"}`, postB)
	k.become(createBoard + undoBoard + updateBoard)
	k.ready("b", `PUT /boards/2 {"title":"b"}`)
	k.ends("DELETE /boards/1", "DELETE /boards/2")
}

func TestAnUpdateThatMissesANewNameUndoesTheOldOne(t *testing.T) {
	k := newKeeping(t, `path: /boards, body: {title: "${self.v}"}, update: {path: "/boards/${self.v}"}, undo: {method: DELETE, path: "/boards/${self.v}"}`)
	k.ready("1", `POST /boards {"title":"1"}`)
	for _, names := range []string{"12", "23", "34", "45", "56"} {
		old, name := names[:1], names[1:]
		body := ` {"title":"` + name + `"}`
		k.ready(name, "PUT /boards/"+name+body, "POST /boards"+body, "DELETE /boards/"+old)
	}
	k.ends("DELETE /boards/6")
}

func TestAnUpdateWithTheStepsPathHasItsQuery(t *testing.T) {
	k := newKeeping(t, `path: "/boards?name=x", query: {v: 2}, body: {title: "${self.v}"}, update: {method: POST}`)
	k.ready("a", `POST /boards?name=x&v=2 {"title":"a"}`)
	k.ready("b", `POST /boards?name=x&v=2 {"title":"b"}`)
}
