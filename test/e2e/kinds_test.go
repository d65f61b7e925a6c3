package e2e

import (
	"testing"

	"yamtam.io/kindred/test/harness"
)

func TestAnyCustomKindIsAParentOrAChild(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.Start(harness.Operator{Text: trialRule(`
		  steps:
		    - id: notes
		      apply:
		        apiVersion: v1
		        kind: ConfigMap
		        data: {depth: "${string(self.spec.depth)}"}
		    - id: next
		      when: ${self.spec.depth > 0}
		      apply:
		        apiVersion: lab.example.org/v1
		        kind: Trial
		        metadata: {name: "${self.metadata.name}x"}
		        spec: {depth: "${self.spec.depth - 1}"}
		  status:
		    total: ${1 + next.?status.?total.orValue(0)}
	`)})

	applyTrial(e, "x", `{depth: 2}`)
	e.Wait("Trial", "x", harness.Ready(), harness.Has(`status: {total: 3}`))
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule", "x", "xx", "xxx")

	applyTrial(e, "x", `{depth: 1}`)
	e.Wait("Trial", "x", harness.Ready(), harness.Has(`status: {total: 2}`))
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule", "x", "xx")

	e.Delete("Trial", "x")
	e.WaitNames("Trial", "")
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule")
}

func TestABuiltInKindIsAParent(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: `
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: balancer}
		spec:
		  watch: {apiVersion: v1, kind: Service, selector: balancer=mine}
		  steps:
		    - id: config
		      apply:
		        apiVersion: v1
		        kind: ConfigMap
		        data: {port: "${string(self.spec.ports[0].port)}"}
		  status:
		    loadBalancer:
		      ingress: [{hostname: "${self.metadata.name}.example.com"}]
		  conditions: [{type: Ready}]
	`})
	e.Apply(`
		{apiVersion: v1, kind: Service, metadata: {name: theirs}, spec: {ports: [{port: 80}]}}
		---
		apiVersion: v1
		kind: Service
		metadata: {name: web, labels: {balancer: mine}}
		spec: {type: LoadBalancer, ports: [{port: 80}]}
	`)
	e.Wait("Service", "web", harness.Ready(), harness.Has(`status: {loadBalancer: {ingress: [{hostname: web.example.com}]}}`))
	e.Expect("ConfigMap", "web", harness.Has(`metadata: {ownerReferences: [{kind: Service, name: web, controller: true}]}`))

	// A Service has no generation to tell of a change.
	e.Patch("Service", "web", `spec: {ports: [{port: 81}]}`)
	e.Wait("ConfigMap", "web", harness.Has(`data: {port: "81"}`))
	k.QuietAfterRestart()
	e.WaitNames("ConfigMap", "kindred.yamtam.io/rule", "web")

	e.Delete("Service", "web")
	e.WaitGone("ConfigMap", "web")
}
