package cases

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

func TestAnOrphaningDeletionIsRememberedWhileTheRuleIsSuspended(t *testing.T) {
	c := prepare(t)
	s, far := c.newService(), c.NewNamespace()
	spec := s.endpoint("") + route + farChild
	c.run(spec, "--reload-delay=200ms")
	c.put("a", "{name: one, far: "+far.Namespace+"}", ready())
	account := far.Get("ServiceAccount", "far")
	c.k.Settle()
	c.k.Mark()
	c.k.SetRules(rule(spec + "\n\tsuspend: true"))
	c.Eventually("the suspended rule to watch its parents", func() error {
		if len(c.k.Requests().To("things").Where(func(r plane.Request) bool { return r.Verb == "watch" })) == 0 {
			return errors.New("it does not yet")
		}
		return nil
	})
	c.k.Settle()
	c.DeleteCascade("Thing", "a", metav1.DeletePropagationOrphan)
	c.Wait("Thing", "a", has("metadata: {finalizers: ["+finalizer+"]}"))
	c.k.SetRules(rule(spec))
	c.WaitGone("Thing", "a")
	s.expectOnly(c, "PUT /one")
	far.Expect("ServiceAccount", "far", sameUID(account))
}

func TestAFinalizerStepGetsNoResultOfAnEarlierParent(t *testing.T) {
	c, s := serve(t, "", `
	steps:
	  - {id: ticket, when: "${has(self.spec.on)}", http: {endpoint: api, method: POST, path: /tickets, result: {id: "${response.body.id}"}}}
	finalizer:
	  steps:
	    - {id: close, when: "${steps.ticket.found}", http: {endpoint: api, method: DELETE, path: "/tickets/${ticket.id}"}}`)
	c.put("a", `{"on": true}`, ready())
	c.vanish("a")
	c.k.Start()
	c.put("a", "{}", ready(), held(true))
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	s.expectOnly(c, "POST /tickets")
}

func TestATypoHoldsUpOnlyARequestThatReplacesAnother(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	c.kind = "Switch"
	spec := harness.Dedent(`
		watch: {apiVersion: cases.test/v1, kind: Switch}
		steps:
		  - id: route
		    http:
		      endpoint: api
		      method: PUT
		      path: /${self.spec.label}
		      undo: {method: DELETE, path: "/${has(self.spec.enabled) ? self.spec.label : 'all'}"}`) + "\n" + harness.Dedent(s.endpoint(""))
	c.run(spec).put("a", "{enabled: true, label: one}", ready())
	c.rewrite(strings.ReplaceAll(spec, "enabled", "enabeld"))
	c.put("b", "{label: new}", ready())
	c.k.Settle()
	c.Expect("Switch", "a", ready())
	c.put("a", "{enabled: true, label: two}", failed("nothing is sent", "enabeld"))
	c.Delete("Switch", "a")
	c.WaitGone("Switch", "a")
	s.expectOnly(c, "PUT /one", "PUT /new", "DELETE /one")
}

func TestTheLogSaysWhyAnObjectWasAdopted(t *testing.T) {
	c := prepare(t)
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, annotations: {kindred.yamtam.io/adopt: Thing/a}}}")
	c.run(shared).put("a", "{data: {a: b}}", ready())
	c.k.WaitLog("msg=adopted", "its adopt annotation names this parent")
	c.k.WaitLog("msg=patched", "its adopt annotation has served")
	c.vanish("a")
	c.k.Start()
	c.put("a", "{data: {a: b}}", ready())
	c.k.WaitLog("msg=adopted", "restored or orphaned")
}
