package lifecycle

import (
	"fmt"
	"maps"

	"yamtam.io/kindred/test/harness"
)

const (
	clientID     = "kindred"
	clientSecret = "a-client-secret"
	tokenPath    = "/oauth/token"
)

// CreateDashboardClient makes the Secret with which the rule dashboard signs in to a Service.
func CreateDashboardClient(e *harness.Env) {
	e.T.Helper()
	e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: dashboard-client}, stringData: {id: ` + clientID + `, secret: ` + clientSecret + `}}`)
}

func dashboard(s *fixture) {
	const kind, name = "Dashboard", "checkout"
	boards := &s.service.boards
	waitBoard := func(id, title string) {
		s.T.Helper()
		s.Eventually("the board "+id, func() error {
			if titles := boards.Titles(); !maps.Equal(titles, map[string]string{id: title}) {
				return fmt.Errorf("the boards are %v", titles)
			}
			return nil
		})
		s.Wait(kind, name, harness.Ready(), has(`status: {id: %q}`, id))
	}

	CreateDashboardClient(s.Env)
	parent := s.ApplyObjects(s.sample())
	waitBoard("1", "Checkout latency")

	s.service.issuer.Expire()
	s.Patch(kind, name, `spec: {title: Errors}`)
	waitBoard("1", "Errors")

	boards.Edit("1", "Mine now")
	waitBoard("1", "Errors")

	s.whileStopped(func() { boards.Edit("1", "") })
	waitBoard("2", "Errors")

	// The undo waits for credentials that have gone.
	s.Delete("Secret", "dashboard-client")
	s.Delete(kind, name)
	s.Wait(kind, name, harness.NotReady("DELETE /boards/", "dashboard-client"))
	CreateDashboardClient(s.Env)
	s.waitCleanedUp(parent)
	if left := boards.Titles(); len(left) > 0 {
		s.T.Errorf("the boards %v are left", left)
	}
}
