package fault_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// gadgetCRD is in a group of the test's own. It is stored at v2, and spec.color has the schema given.
func gadgetCRD(e *harness.Env, color string, servesV1 bool) string {
	schema := `{openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {color: ` + color + `}}}}}`
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: gadgets.%[1]s}
		spec:
		  group: %[1]s
		  scope: Namespaced
		  names: {kind: Gadget, plural: gadgets}
		  versions:
		    - {name: v1, served: %[2]t, storage: false, schema: %[3]s}
		    - {name: v2, served: true, storage: true, schema: %[3]s}
	`, gadgetGroup(e), servesV1, schema)
}

func gadgetGroup(e *harness.Env) string { return e.Namespace + ".example.com" }

// convertToBlue gives the CRD a conversion webhook that sets every color to blue.
func convertToBlue(e *harness.Env) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review object.Object
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		gadgets := review.Maps("request", "objects")
		for _, gadget := range gadgets {
			gadget["apiVersion"] = review.Text("request", "desiredAPIVersion")
			gadget.Set("blue", "spec", "color")
		}
		review["response"] = map[string]any{
			"uid": review.Text("request", "uid"), "result": map[string]any{"status": "Success"}, "convertedObjects": gadgets,
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	e.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	e.Patch("CustomResourceDefinition", "gadgets."+gadgetGroup(e), fmt.Sprintf(
		`spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %q}}}}`,
		server.URL, base64.StdEncoding.EncodeToString(authority)))
}

// A change of a CRD changes what its objects hold, and not their resourceVersion.
func TestAChildFollowsAChangeOfTheCRD(t *testing.T) {
	t.Parallel()
	addDefault := func(e *harness.Env) { e.Apply(gadgetCRD(e, "{type: string, default: blue}", true)) }
	for name, c := range map[string]struct {
		change func(*harness.Env)
		env    []string
	}{
		"default":               {addDefault, nil},
		"default, no streaming": {addDefault, []string{noStreaming}},
		"conversion":            {convertToBlue, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			e.Apply(gadgetCRD(e, "{type: string}", true))
			apiVersion := gadgetGroup(e) + "/v1"
			e.Apply("{apiVersion: " + gadgetGroup(e) + "/v2, kind: Gadget, metadata: {name: parent}, spec: {}}")
			e.Apply(resource("reader", "any"))
			e.Start(harness.Operator{Env: c.env, Text: `
				apiVersion: kindred.yamtam.io/v1
				kind: Rule
				metadata: {name: parent}
				spec:
				  watch: {apiVersion: ` + apiVersion + `, kind: Gadget}
				  steps:
				    - id: copy
				      apply: {apiVersion: v1, kind: ConfigMap, data: {color: "${self.spec.?color.orValue('none')}"}}
				---
				apiVersion: kindred.yamtam.io/v1
				kind: Rule
				metadata: {name: reader}
				spec:
				  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
				  steps:
				    - id: gadget
				      get: {apiVersion: ` + apiVersion + `, kind: Gadget, name: parent}
				    - id: copy
				      apply: {apiVersion: v1, kind: ConfigMap, data: {color: "${gadget.spec.?color.orValue('none')}"}}
			`})
			waitColor := func(color string) {
				t.Helper()
				e.Wait("ConfigMap", "parent", harness.Has("data: {color: "+color+"}"))
				e.Wait("ConfigMap", "reader", harness.Has("data: {color: "+color+"}"))
			}
			waitColor("none")
			c.change(e)
			waitColor("blue")
		})
	}
}

// The child is in another namespace, where the garbage collector would not remove it.
func TestAChildIsFoundWhenItsVersionIsNoLongerServed(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"running", "stopped", "stopped, and the step dropped"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			elsewhere := e.NewNamespace()
			e.Apply(gadgetCRD(e, "{type: string}", true))
			served := gadgetGroup(e) + "/v2/Gadget"
			step := "apply: {apiVersion: " + gadgetGroup(e) + "/v1, kind: Gadget, metadata: {namespace: " + elsewhere.Namespace + "}}"
			k := e.Start(harness.Operator{Text: `
				apiVersion: kindred.yamtam.io/v1
				kind: Rule
				metadata: {name: maker}
				spec:
				  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
				  steps:
				    - id: gadget
				      anyNamespace: true
				      ` + step + `
				  conditions: [{type: Ready}]
			`})
			e.Apply(resource("a", "any"))
			elsewhere.Wait(served, "a")
			k.Settle()
			if when != "running" {
				k.Stop()
			}
			e.Apply(gadgetCRD(e, "{type: string}", false))
			e.Eventually("v1 to go", func() error {
				if result := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: []string{"get", "--raw", "/apis/" + gadgetGroup(e) + "/v1"}}); result.Code == 0 {
					return fmt.Errorf("it is still served: %s", result.Stdout)
				}
				return nil
			})
			if strings.Contains(when, "dropped") {
				k.SetRules(strings.Replace(harness.ReadFile(t, k.RulesFile), step, "apply: {apiVersion: v1, kind: ConfigMap}", 1))
			}
			if when == "running" {
				k.WaitLog("does not serve Gadget")
			}
			e.Delete("CRDResource", "a")
			if when != "running" {
				k.Start()
			}
			e.WaitGone("CRDResource", "a")
			if elsewhere.Find(served, "a") != nil {
				t.Error("the finalizer came off, and the child is still there")
			}
		})
	}
}

// Until the cache has noticed, the child is deleted at the old version, and that 404 is not about the child.
func TestADeleteAtAVersionThatIsNotServedIsTriedAgain(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	elsewhere := e.NewNamespace()
	e.Apply(gadgetCRD(e, "{type: string}", true))
	served := gadgetGroup(e) + "/v2/Gadget"
	proxy := &fault.Proxy{}
	k := e.Start(harness.Operator{Proxy: proxy.Wrap, Text: `
		apiVersion: kindred.yamtam.io/v1
		kind: Rule
		metadata: {name: maker}
		spec:
		  watch: {apiVersion: crd.example.com/v1, kind: CRDResource}
		  steps:
		    - id: gadget
		      anyNamespace: true
		      apply: {apiVersion: ` + gadgetGroup(e) + `/v1, kind: Gadget, metadata: {namespace: ` + elsewhere.Namespace + `}}
	`})
	e.Apply(resource("a", "any"))
	elsewhere.Wait(served, "a")
	k.Settle()
	proxy.Disturb(&fault.ReadFault{Verbs: allReads, Resource: "gadgets", Code: http.StatusInternalServerError})
	e.Apply(gadgetCRD(e, "{type: string}", false))
	e.Delete("CRDResource", "a")
	e.Eventually("a delete", func() error {
		if len(k.Requests().Where(func(r plane.Request) bool { return r.Verb == "delete" })) == 0 {
			return errors.New("none was sent")
		}
		return nil
	})
	proxy.Heal()
	e.WaitGone("CRDResource", "a")
	if elsewhere.Find(served, "a") != nil {
		t.Errorf("the finalizer came off, and the child is still there:%s", k.Requests().Writes())
	}
}
