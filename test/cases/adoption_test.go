package cases

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// adoptAny adopts the Deployment or ConfigMap that a parent's spec describes.
const adoptAny = `
	steps:
	  - id: child
	    adopt: true
	    readyWhen: ${true}
	    kinds: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ConfigMap}]
	    apply: ${self.spec.child}`

func web(metadata, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, %s}]}}}}`, metadata, container)
}

func settings(data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {" + data + "}}"
}

func (c *fixture) kubectlApply(manifest string, flags ...string) {
	c.T.Helper()
	c.Kubectl(append([]string{"apply", "-f", c.File("manifest.yaml", "---\n"+strings.ReplaceAll(manifest, "\t", " "))}, flags...)...)
}

// createAs creates an object with a POST, as Helm and most operators do.
func (c *fixture) createAs(manager, manifest string) {
	c.T.Helper()
	o := c.Object(manifest)
	_, err := c.Resource(o.Text("kind")).Create(c.T.Context(), &unstructured.Unstructured{Object: o}, metav1.CreateOptions{FieldManager: manager})
	if err != nil {
		c.T.Fatal(err)
	}
}

// costs fails the test unless kindred has sent that many reads and writes of a resource since the mark.
func (c *fixture) costs(resource string, want int) {
	c.T.Helper()
	c.k.Settle()
	requests := c.k.Requests().To(resource)
	if sent := append(requests.Reads(), requests.Writes()...); len(sent) != want {
		c.T.Errorf("want %d requests, got:%s", want, sent)
	}
}

func TestAnAdoptedChildLosesWhatItsManifestDrops(t *testing.T) {
	const ours = "ports: [{name: http, containerPort: 80}], livenessProbe: {httpGet: {port: 80}}, resources: {limits: {cpu: '1'}"
	original := web("labels: {goes: x, theirs: x}", ours+", requests: {cpu: '1'}}, env: [{name: GOES, value: x}, {name: THEIRS, value: x}]")
	for name, install := range map[string]func(*fixture){
		"helm":        func(c *fixture) { c.createAs("helm", original) },
		"client-side": func(c *fixture) { c.kubectlApply(original) },
		"server-side": func(c *fixture) { c.kubectlApply(original, "--server-side") },
		"both": func(c *fixture) {
			c.kubectlApply(original)
			c.kubectlApply(original, "--server-side")
		},
		"operators": func(c *fixture) {
			c.createAs("manager", original)
			c.kubectlApply(original, "--server-side", "--field-manager=successor")
		},
		"untracked": func(c *fixture) {
			c.createAs("old", original)
			c.Patch("Deployment", "web", "metadata: {managedFields: [{}]}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := prepare(t)
			install(c)
			before := c.Get("Deployment", "web")
			c.run(adoptAny).put("a", "{child: "+web("labels: {goes: x}", ours+"}, env: [{name: GOES, value: x}]")+"}", ready())
			if adopted := c.Get("Deployment", "web"); !object.Equal(adopted["spec"], before["spec"]) {
				t.Errorf("adoption changed the spec from %v to %v", before["spec"], adopted["spec"])
			}
			const changed = "ports: [{name: http, containerPort: 8080}]"
			c.put("a", "{child: "+web("", changed)+"}", ready())
			c.Expect("Deployment", "web", sameUID(before), has(`{metadata: {labels: {goes: null, theirs: x}}, spec: {template: {spec: {containers: [
				{ports: [{containerPort: 8080}], livenessProbe: null, env: [{name: THEIRS}], resources: {limits: null, requests: {cpu: "1"}}}]}}}}`))
			c.k.Settle()
			c.k.Mark()
			c.put("a", "{child: "+web("", changed+", args: [a]")+"}", ready())
			c.costs("deployments", 1)
		})
	}
}

func TestAChildThatTheReleaseAdoptedLosesFieldsAtItsNextChange(t *testing.T) {
	c := prepare(t)
	c.kubectlApply(settings("stay: x, go: x, theirs: x"))
	c.k = c.Start(harness.Operator{Text: rule(adoptAny), Binary: c.Released()})
	c.put("a", "{child: "+settings("stay: x, go: x")+"}", ready())
	c.k.Binary = suite.Binary(t)
	c.k.QuietAfterRestart()
	c.put("a", "{child: "+settings("stay: x")+"}", ready())
	c.Expect("ConfigMap", "settings", has("data: {stay: x, go: null, theirs: x}"))
}

func TestAKillAfterTakingAnAdoptedFieldLosesNothing(t *testing.T) {
	c := prepare(t)
	c.kubectlApply(settings("stay: x, go: x, theirs: x"))
	var refusing atomic.Bool
	c.k = c.Start(harness.Operator{Text: rule(adoptAny), Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refusing.Load() && strings.Contains(r.Header.Get("Content-Type"), "apply-patch") {
				http.Error(w, "no applies", http.StatusInternalServerError)
				return
			}
			server.ServeHTTP(w, r)
		})
	}})
	c.put("a", "{child: "+settings("stay: x, go: x")+"}", ready())
	adopted := c.Get("ConfigMap", "settings")
	refusing.Store(true)
	c.put("a", "{child: "+settings("stay: x")+"}")
	c.k.WaitLog("no applies")
	c.k.Kill()
	// The managed fields are written before the apply.
	c.Expect("ConfigMap", "settings", has("data: {stay: x, go: x, theirs: x}"), harness.Changed(adopted))
	refusing.Store(false)
	c.k.Start()
	c.Wait("ConfigMap", "settings", has("data: {stay: x, go: null, theirs: x}"))
}

func TestADroppedFieldStaysOnlyForAManagerThatAppliedItLater(t *testing.T) {
	c := begin(t, adoptAny)
	c.put("a", "{child: "+settings("stay: x, handed: x")+"}", ready())
	c.Patch("ConfigMap", "settings", "data: {edited: x}")
	c.put("a", "{child: "+settings("stay: x, handed: x, edited: x")+"}", ready())
	c.kubectlApply(settings("handed: x"), "--server-side", "--field-manager=heir")
	c.put("a", "{child: "+settings("stay: x")+"}", ready())
	c.Expect("ConfigMap", "settings", has("data: {stay: x, handed: x, edited: null}"))
}

func TestAdoptingWithCreateOnlyAddsTheManifestsMetadataOnce(t *testing.T) {
	c := prepare(t)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {app: old, theirs: x}, annotations: {seed: old}}, data: {a: old}}`)
	parent := c.run(`
		steps:
		  - id: config
		    adopt: true
		    createOnly: true
		    apply:
		      apiVersion: v1
		      kind: ConfigMap
		      metadata: {labels: {app: "${self.spec.app}", tier: db}, annotations: {note: x, seed: "${randomString(8)}"}}
		      data: {a: new, b: new}`).put("a", "{app: one}", ready())
	child := c.Expect("ConfigMap", "a", ownedBy(parent),
		has("{metadata: {labels: {app: one, tier: db, theirs: x}, annotations: {note: x, seed: old}}, data: {a: old, b: null}}"))
	c.put("a", "{app: two}", ready())
	c.Expect("ConfigMap", "a", harness.Unchanged(child))
}
