package cases

import (
	"testing"

	"yamtam.io/kindred/test/harness"
)

// cleanedUp is steps that leave a child, a route and, in the end, a farewell.
const cleanedUp = `
	steps:
	  - {id: config, apply: {apiVersion: v1, kind: ConfigMap}}
	  - {id: route, http: {endpoint: api, method: PUT, path: /route, undo: {method: DELETE, path: /route}}}
	finalizer:
	  steps: [{id: farewell, http: {endpoint: api, method: POST, path: /farewell}}]`

func TestAParentThatStopsMatchingIsCleanedUpWithoutFinalizerSteps(t *testing.T) {
	const selector, when = `selector: "tier=${params.tier}"`, `when: "${self.metadata.labels.tier == params.tier}"`
	for name, test := range map[string]struct {
		narrowing string
		down      bool
	}{"selector": {selector, false}, "selector while down": {selector, true}, "when": {when, false}} {
		t.Run(name, func(t *testing.T) {
			c := prepare(t)
			s := c.newService()
			c.run(s.endpoint("")+"params: {tier: none}\nwatch: {apiVersion: cases.test/v1, kind: Thing, "+test.narrowing+"}"+cleanedUp, "--set=case.tier=gold")
			other := c.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: other, labels: {tier: none}}}")
			c.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a, labels: {tier: gold}}}")
			c.Wait("Thing", "a", ready(), held(true))
			if test.down {
				c.k.Stop()
			}
			c.Patch("Thing", "a", "metadata: {labels: {tier: tin}}")
			if test.down {
				c.k.Start()
			}
			c.Wait("Thing", "a", held(false))
			c.WaitGone("ConfigMap", "a")
			c.In(c.k.StateNamespace).WaitNames("Secret", "")
			s.expect("PUT /route", "DELETE /route")

			c.Patch("Thing", "a", "metadata: {labels: {tier: gold}}")
			c.Wait("ConfigMap", "a")
			s.expect("PUT /route", "DELETE /route", "PUT /route")
			c.Expect("Thing", "other", harness.Unchanged(other))
		})
	}
}

func TestAnErrorInWatchWhenRemovesNothing(t *testing.T) {
	c := begin(t, `
		watch: {apiVersion: cases.test/v1, kind: Thing, when: "${self.spec.size > 0}"}
		steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]`)
	c.put("a", "{size: 1}", ready())
	c.WaitEvent(c.put("a", "{size: large}"), "Warning", "watch.when")
	c.spares("configmaps")
	c.put("a", "{size: 0}")
	c.WaitGone("ConfigMap", "a")
}

func TestWatchNamespacesLimitsARule(t *testing.T) {
	c := prepare(t)
	other := c.NewNamespace()
	within := func(namespace string) string {
		return "watch: {apiVersion: cases.test/v1, kind: Thing, namespaces: [" + namespace + "]}\nsteps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap}}]"
	}
	outside := other.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}}")
	c.run(within(c.Namespace), "-n", other.Namespace).put("a", "{}", ready())
	c.k.Settle()
	other.Expect("Thing", "a", harness.Unchanged(outside))
	c.rewrite(within(other.Namespace))
	other.Wait("ConfigMap", "a")
	c.WaitGone("ConfigMap", "a")
}

func TestPausingStopsAllWorkButDeletion(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	c.run(s.endpoint("")+cleanedUp).put("a", "{}", ready())
	pause := func(value string) {
		c.Patch("Thing", "a", "metadata: {annotations: {kindred.yamtam.io/paused: "+value+"}}")
	}
	pause(`"true"`)
	c.k.Settle()
	c.k.Mark()
	c.put("a", "{changed: true}")
	c.k.Settle()
	c.Delete("ConfigMap", "a")
	c.k.StaysQuiet()
	pause("null")
	c.Wait("ConfigMap", "a")
	c.Wait("Thing", "a", ready())
	pause(`"true"`)
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	s.expect("PUT /route", "POST /farewell", "DELETE /route")
}

func TestAPausedParentThatLeavesTheSelectorCanStillBeDeleted(t *testing.T) {
	c := prepare(t)
	s := c.newService()
	c.run(s.endpoint("") + "watch: {apiVersion: cases.test/v1, kind: Thing, selector: tier=gold}" + cleanedUp)
	c.Apply("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a, labels: {tier: gold}}}")
	c.Wait("Thing", "a", ready(), held(true))
	c.Patch("Thing", "a", `metadata: {labels: {tier: tin}, annotations: {kindred.yamtam.io/paused: "true"}}`)
	c.spares("configmaps")
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	s.expect("PUT /route", "DELETE /route")
}
