package lifecycle

import (
	"fmt"

	"yamtam.io/kindred/test/harness"
)

func crdResource(s *fixture) {
	const kind, name = "CRDResource", "example"
	post := func(foo string) string {
		return fmt.Sprintf(`POST / {"foo":%q,"name":%q,"namespace":%q}`, foo, name, s.Namespace)
	}

	parent := s.ApplyObjects(s.sample())
	s.Wait(kind, name, harness.Ready(), has(`status: {bar: hello}`))
	s.WaitEvent(parent, "Normal FooChanged", `"hello"`)
	s.service.WaitAccepted(s.Env, post("hello"))

	expectRepaired(s.Env, "ConfigMap", name, `data: {foo: edited}`, `data: {foo: hello}`)
	expectRecreated(s.Env, "ConfigMap", name, has(`data: {foo: hello}`))

	// A listener that is down holds up nothing else, and gets the change later.
	s.service.SetDown(true)
	s.Patch(kind, name, `spec: {foo: second}`)
	s.Wait("ConfigMap", name, has(`data: {foo: second}`))
	s.Wait(kind, name, harness.NotReady("503"), has(`status: {bar: second}`))
	s.whileStopped(func() { s.service.SetDown(false) })
	s.service.WaitAccepted(s.Env, post("hello"), post("second"))
	s.WaitEvent(parent, "Normal FooChanged", `"second"`)

	// Going back to an earlier value is a change too.
	s.Patch(kind, name, `spec: {foo: hello}`)
	s.service.WaitAccepted(s.Env, post("hello"), post("second"), post("hello"))
	s.Wait(kind, name, harness.Ready(), has(`status: {bar: hello}`))
	s.kindred.QuietAfterRestart()

	s.deleteParent(parent)
}
