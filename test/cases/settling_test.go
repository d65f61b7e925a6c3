package cases

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// deployment is a step, open for more options.
const deployment = `
	steps:
	  - id: web
	    apply:
	      apiVersion: apps/v1
	      kind: Deployment
	      spec:
	        replicas: 1
	        selector: {matchLabels: {app: web}}
	        template:
	          metadata: {labels: {app: web}}
	          spec: {containers: [{name: web, image: "${self.spec.image}"}]}`

func image(name string) harness.Check {
	return has("spec: {template: {spec: {containers: [{image: " + name + "}]}}}")
}

func TestValuesThatTheServerNormalisesAreQuiet(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: web
		    apply:
		      apiVersion: apps/v1
		      kind: Deployment
		      metadata: {labels: {}, annotations: {}, finalizers: []}
		      spec:
		        paused: false
		        strategy: {}
		        selector: {matchLabels: {app: web}, matchExpressions: []}
		        template:
		          metadata: {labels: {app: web}, annotations: {}}
		          spec:
		            nodeSelector: {}
		            tolerations: []
		            securityContext: {}
		            volumes: [{name: scratch, emptyDir: {}}]
		            containers:
		              - name: web
		                image: web
		                args: []
		                env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
		                ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP}]
		                resources: {requests: {cpu: 1000m, memory: 1024Mi}, limits: {}}
		  - id: service
		    apply: {apiVersion: v1, kind: Service, spec: {selector: {app: web}, ports: [{port: 80}]}}
		  - id: secret
		    apply: {apiVersion: v1, kind: Secret, stringData: {word: plain, none: ""}}
		  - id: empty
		    apply: {apiVersion: v1, kind: ConfigMap, data: {}}
		  - id: policy
		    apply: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, ingress: [{}], egress: []}}
		  - id: role
		    apply: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: []}`)
	c.put("a", "{}", ready())
	c.Expect("Secret", "a", has("data: {word: cGxhaW4=}"))
	c.k.Quiet()
	c.k.QuietAfterRestart()
}

func TestAMutatingWebhookCausesNoLoop(t *testing.T) {
	c := prepare(t)
	c.admit("deployments", `
		apiVersion: apps/v1
		kind: Deployment
		spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`,
		func(o object.Object) object.Object {
			first := o.Maps("spec", "template", "spec", "containers")[0]
			first["image"] = "mirror/" + strings.TrimPrefix(first.Text("image"), "mirror/")
			return object.Object{"allowed": true, "patchType": "JSONPatch", "patch": fmt.Appendf(nil,
				`[{"op": "replace", "path": "/spec/template/spec/containers", "value": [{"name": "web", "image": %q}, {"name": "sidecar", "image": "proxy"}]}]`, first["image"])}
		})
	c.run(deployment).put("a", "{image: one}", ready())
	c.put("a", "{image: two}", ready())
	c.Expect("Deployment", "a", has("spec: {template: {spec: {containers: [{image: mirror/two}, {name: sidecar}]}}}"))
	c.k.Quiet()
	c.k.QuietAfterRestart()
}

func TestAFightSlowsRepairsNamesTheOtherWriterAndLosesNoChange(t *testing.T) {
	c := begin(t, `steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {a: ours, b: "${self.spec.b}"}}}]`)
	parent := c.put("a", "{b: one}", ready())
	undo := func() { c.Patch("ConfigMap", "a", "data: {a: theirs}") }
	c.Eventually("a Warning that names the other writer", func() error {
		undo()
		if events := strings.Join(c.Events(parent), "\n"); !strings.Contains(events, "Warning RepairFight") {
			return fmt.Errorf("the Events are: %s", events)
		}
		return nil
	})
	c.WaitEvent(parent, "RepairFight", "changed by "+plane.FieldManager)

	c.k.Mark()
	c.Consistently("few repairs", func() error {
		undo()
		return nil
	})
	// Twenty edits were made; a slow machine stretches the second, not their number.
	if repairs := c.k.Requests().To("configmaps").Writes(); len(repairs) > 4 {
		t.Errorf("the repairs did not slow down:%s", repairs)
	}
	c.put("a", "{b: two}")
	c.Wait("ConfigMap", "a", has("data: {b: two}"))
	undo()
	c.Wait("ConfigMap", "a", has("data: {a: ours, b: two}"))
}

func TestIgnoredFieldsStayAsTheClusterHoldsThem(t *testing.T) {
	c := begin(t, deployment+`
		    ignore: [spec.replicas]
		  - id: service
		    ignore: ['metadata.annotations["a.b/c"]', 'spec.ports[name=web].targetPort']
		    apply:
		      apiVersion: v1
		      kind: Service
		      metadata: {annotations: {a.b/c: "${self.spec.image}", follows: "${self.spec.image}"}}
		      spec: {ports: [{name: web, port: 80, targetPort: 8080}]}`)
	c.put("a", "{image: one}", ready())
	c.Expect("Service", "a", has("{metadata: {annotations: {a.b/c: one}}, spec: {ports: [{targetPort: 8080}]}}"))
	c.k.Mark()
	c.Patch("Deployment", "a", "spec: {replicas: 2}", "scale")
	c.Patch("Service", "a", "spec: {ports: [{name: web, port: 80, targetPort: 9090}]}")
	c.k.Settle()
	if writes := c.k.Requests().To("deployments", "services").Writes(); len(writes) > 0 {
		t.Errorf("an ignored field was written:%s", writes)
	}
	c.put("a", "{image: two}", ready())
	c.Expect("Deployment", "a", image("two"), has("spec: {replicas: 2}"))
	c.Expect("Service", "a", has("{metadata: {annotations: {a.b/c: one, follows: two}}, spec: {ports: [{targetPort: 9090}]}}"))
	c.k.QuietAfterRestart()
}

func TestAListFromAMapHasTheSameOrderEveryTime(t *testing.T) {
	c := begin(t, `steps: [{id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {keys: "${self.spec.map(k, k).join(' ')}"}}}]`)
	keys := strings.Split("abcdefghijklmopqrstu", "")
	c.put("a", "{"+strings.Join(keys, ": 1, ")+": 1}", ready())
	c.Expect("ConfigMap", "a", has("data: {keys: "+strings.Join(keys, " ")+"}"))
	c.k.QuietAfterRestart()
}

func TestAClusterScopedChildDropsItsNamespace(t *testing.T) {
	c := begin(t, `
		steps:
		  - id: role
		    anyNamespace: true
		    apply:
		      apiVersion: rbac.authorization.k8s.io/v1
		      kind: ClusterRole
		      metadata: {name: "${self.metadata.namespace}", namespace: elsewhere}`)
	c.put("a", "{}", ready(), held(true))
	c.Expect("ClusterRole", c.Namespace, has("metadata: {namespace: null}"), unowned())
	c.k.QuietAfterRestart()
	c.Delete("Thing", "a")
	c.WaitGone("Thing", "a")
	c.WaitGone("ClusterRole", c.Namespace)
}
