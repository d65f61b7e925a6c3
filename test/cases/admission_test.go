package cases

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"

	"yamtam.io/kindred/internal/object"
)

// admit has review answer for every write of a resource in the test's
// namespace. It returns once the probe, an object of that resource, is reviewed.
func (c *fixture) admit(resource, probe string, review func(object.Object) object.Object) {
	c.T.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked object.Object
		_ = json.NewDecoder(r.Body).Decode(&asked)
		response := object.Object{"allowed": true, "patchType": "JSONPatch", "patch": []byte(`[{"op": "add", "path": "/metadata/labels", "value": {"reviewed": "yes"}}]`)}
		switch o := asked.Map("request", "object"); {
		case o == nil:
			// A deletion is refused with the status code in the object's annotation `refuse`.
			code, _ := strconv.Atoi(asked.Text("request", "oldObject", "metadata", "annotations", "refuse"))
			response = object.Object{"allowed": code == 0, "status": map[string]any{"code": code, "message": "it is in use"}}
		case o.Name() != "probe":
			response = review(o)
		}
		response["uid"] = asked.Get("request", "uid")
		_ = json.NewEncoder(w).Encode(object.Object{"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": response})
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{c.Plane.Certificate}}
	server.StartTLS()
	c.T.Cleanup(server.Close)
	c.Apply(fmt.Sprintf(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: MutatingWebhookConfiguration
		metadata: {name: %s}
		webhooks:
		  - name: review.cases.test
		    admissionReviewVersions: [v1]
		    sideEffects: None
		    clientConfig: {url: %q, caBundle: %s}
		    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
		    rules: [{operations: [CREATE, UPDATE, DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: [%[4]s]}]`,
		c.Namespace, server.URL, base64.StdEncoding.EncodeToString(c.Plane.CA), resource))
	c.T.Cleanup(func() { c.Delete("MutatingWebhookConfiguration", c.Namespace) })
	c.Eventually("the webhook to be called", func() error {
		return has(`metadata: {labels: {reviewed: "yes"}}`)(c.Apply("metadata: {name: probe}\n" + probe))
	})
}
