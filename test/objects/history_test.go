package objects

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// startAlone starts a process of the case's own, once the shared one has stopped.
func (r running) startAlone(operator harness.Operator) *harness.Kindred {
	operator.StateNamespace, operator.AllNamespaces = r.k.StateNamespace, true
	operator.Flags = append(operator.Flags, "--cluster-rules")
	return r.Start(operator)
}

func deletionWaitsForAnEarlierRevisionsParents(r running) {
	in := func(namespace string) string {
		text := copier("moved", "one", finalStep+"\n  rollout: {maxDeletions: 0}")
		return strings.Replace(text, "kind: ConfigMap,", "kind: ConfigMap, namespaces: ["+namespace+"],", 1)
	}
	r.parent("moved", "moved")
	r.Apply(in(r.Namespace))
	r.Wait("Rule", "moved", isRunning(), hasParents(1, 0, 0))
	r.Apply(in("elsewhere"))
	r.Wait("Rule", "moved", harness.NotReady("Held"))
	r.Delete("Rule", "moved")
	r.Wait("Rule", "moved", harness.NotReady("Deleting", r.Namespace+"/moved", "the change is held"))
	r.Delete("ConfigMap", "moved")
	r.WaitGone("ConfigMap", "moved")
	r.WaitGone("Rule", "moved")
}

// forbidWebhooksOnSecrets installs a policy such as a managed cluster has, and waits until it is in force.
func (r running) forbidWebhooksOnSecrets() {
	r.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: webhooks}, spec: {
		matchConstraints: {resourceRules: [{apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [validatingwebhookconfigurations]}]},
		validations: [{expression: "object.webhooks.all(w, !('secrets' in w.rules[0].resources))", message: no webhooks on Secrets}]}}`)
	r.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: webhooks},
		spec: {policyName: webhooks, validationActions: [Deny]}}`)
	probe := r.Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: probe}, webhooks: [{
		name: probe.objects.test, clientConfig: {service: {namespace: default, name: probe}}, sideEffects: None, admissionReviewVersions: [v1],
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}]}`)
	r.expectRefusal(probe, "no webhooks on Secrets")
}

// expectRefusal waits until the server would refuse to create o.
func (r running) expectRefusal(o object.Object, text string) {
	r.T.Helper()
	r.Eventually("the server to say "+text, func() error {
		_, err := r.DryRunCreate(o)
		if err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("it answers %w", err)
		}
		return nil
	})
}

func refusedWebhookHoldsUpNoOther(r running) {
	const configurations = "ValidatingWebhookConfiguration"
	checker := func(name, resource string) string {
		return fmt.Sprintf(`{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: %[1]s}, spec: {
			watch: {apiVersion: v1, resource: %[2]s, selector: for=%[1]s}, steps: [{id: nothing, value: 1}],
			admission: {checks: [{check: '${false}', message: refused by %[1]s}]}}}`, name, resource)
	}
	k := r.startAlone(harness.Operator{Webhook: true})
	configuration := "kindred-" + k.StateNamespace
	r.forbidWebhooksOnSecrets()
	r.Apply(checker("refused", "secrets"))
	r.Wait("Rule", "refused", harness.NotReady("no webhooks on Secrets"))
	r.Apply(checker("accepted", "configmaps"))
	r.Wait("Rule", "accepted", isRunning())
	r.expectRefusal(r.Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: checked, labels: {for: accepted}}}"), "refused by accepted")
	r.Wait("Rule", "refused", harness.NotReady("no webhooks on Secrets"))
	r.Delete("Rule", "accepted")
	r.WaitGone(configurations, configuration)
	r.Delete("Rule", "refused")
}

func newRuleTakesNoConversionsOver(r running) {
	const crd = "dials.objects.test"
	const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	converter := func(name string) string {
		return `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: ` + name + `}, spec: {
			watch: {apiVersion: objects.test/v1, resource: dials}, steps: [{id: nothing, value: 1}],
			conversions: [{from: v1, to: v2}, {from: v2, to: v1}]}}`
	}
	r.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + crd + `}, spec: {
		group: objects.test, scope: Namespaced, names: {kind: Dial, plural: dials},
		versions: [{name: v1, served: true, storage: true, ` + schema + `}, {name: v2, served: true, storage: false, ` + schema + `}]}}`)
	r.Apply(converter("old"))
	r.startAlone(harness.Operator{Webhook: true})
	r.Wait("Rule", "old", isRunning())
	converted := r.Get("CustomResourceDefinition", crd)
	r.Apply(converter("new"))
	r.Wait("Rule", "new", harness.NotReady("another rule converts"))
	r.Expect("CustomResourceDefinition", crd, harness.Unchanged(converted))
	r.Delete("Rule", "old")
	r.Wait("Rule", "new", isRunning())
	r.Delete("Rule", "new")
}

func rulesGoOnWhileTheirWatchFails(r running) {
	var isRefused atomic.Bool
	k := r.startAlone(harness.Operator{Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if path.Base(request.URL.Path) == "rules" {
				if isRefused.Load() {
					http.NotFound(w, request)
					return
				}
				query := request.URL.Query()
				query.Set("timeoutSeconds", "1")
				request.URL.RawQuery = query.Encode()
			}
			server.ServeHTTP(w, request)
		})
	}})
	r.start("unseen", "")
	isRefused.Store(true)
	k.WaitLog("cannot watch the rule objects")
	r.parent("unseen", "unseen-later")
	r.Wait("Secret", "unseen-later")
}
