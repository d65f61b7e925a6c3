package objects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

// confined is a kindred that runs the NamespacedRules of two teams. Their accounts may do anything
// in both namespaces, so that only kindred holds them back.
type confined struct {
	*harness.Env
	other *harness.Env
	k     *harness.Kindred
	// allowed is among the hosts of --allow-endpoint, and refused is not.
	allowed, refused *outsideService
}

// outsideService notes its requests. It answers /moved with a redirect to another.
type outsideService struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
}

func newOutsideService(t *testing.T, redirectTo string) *outsideService {
	t.Helper()
	s := &outsideService{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, redirectTo, http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *outsideService) got(request string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.requests, func(got string) bool { return strings.HasPrefix(got, request) })
}

func (c confined) waitRequest(request string) {
	c.T.Helper()
	c.Eventually(request, func() error {
		if !c.allowed.got(request) {
			return fmt.Errorf("the service has not had %s", request)
		}
		return nil
	})
}

// applyTeamRule applies a NamespacedRule over the ConfigMaps labelled with selected. spec holds its other keys.
func applyTeamRule(e *harness.Env, name, selected, spec string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: kindred.yamtam.io/v1, kind: NamespacedRule, metadata: {name: %s},
		spec: {serviceAccountName: robot, watch: {apiVersion: v1, kind: ConfigMap, selector: for=%s}, %s}}`, name, selected, spec))
}

func applyTeamParent(e *harness.Env, selected, name string) object.Object {
	e.T.Helper()
	return e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {for: %s}}}`, name, selected))
}

func callsTo(service *outsideService) string {
	return `endpoints: {api: {url: "` + service.URL + `"}}, steps: [{id: call, http: {endpoint: api, method: PUT,
		path: "/${self.metadata.name}", undo: {method: DELETE, path: "/${self.metadata.name}"}}}]`
}

func isChildOfRule(name string) harness.Check {
	return harness.Has("metadata: {labels: {" + object.LabelRule + ": " + name + "}}")
}

const keptSecret = `steps: [{id: make, adopt: true, keep: true, apply: {apiVersion: v1, kind: Secret}}]`

func TestANamespacedRuleIsConfined(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	c := confined{Env: e, other: e.NewNamespace(), refused: newOutsideService(t, "")}
	c.allowed = newOutsideService(t, c.refused.URL)
	for _, team := range []*harness.Env{e, c.other} {
		team.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robots},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
			subjects: [{kind: ServiceAccount, name: robot, namespace: %s}, {kind: ServiceAccount, name: robot, namespace: %s}]}`, e.Namespace, c.other.Namespace))
	}
	c.k = e.Start(harness.Operator{
		Text:   `{apiVersion: kindred.yamtam.io/v1, kind: Rule, metadata: {name: owner}, spec: {watch: {apiVersion: v1, kind: ConfigMap, selector: filed}, ` + keptSecret + `}}`,
		Probes: true,
		Flags:  []string{"--cluster-rules", "--allow-exec", "--namespace=" + c.other.Namespace, "--allow-endpoint=" + c.allowed.Listener.Addr().String()},
	})
	c.k.WaitReady()
	// The cases follow one another, as the last restarts the process.
	for _, test := range []struct {
		name string
		run  func(confined)
	}{
		{"ThePod", cannotUseThePod},
		{"ComputedNamespace", cannotComputeItsWayOut},
		{"OtherRules", takesNothingOfOtherRules},
		{"Renaming", takesOverItsFormerName},
		{"Endpoints", callsOnlyAllowedHosts},
		{"Costly", saysThatItIsTooCostly},
		{"Undo", undoesWithoutAFinalizerOnceAllowed},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := c
			c.Env, c.other = e.For(t), c.other.For(t)
			test.run(c)
		})
	}
	if c.refused.got("") {
		t.Error("a host that is not allowed has had a request")
	}
}

func cannotUseThePod(c confined) {
	file := c.File("token", "made up")
	for key, spec := range map[string]string{
		"exec":      `steps: [{id: run, exec: {command: [cat, "` + file + `"]}}]`,
		"tokenFile": `endpoints: {api: {url: "` + c.allowed.URL + `", tokenFile: "` + file + `"}}`,
		"caFile":    `endpoints: {api: {url: "` + c.allowed.URL + `", caFile: "` + file + `"}}`,
	} {
		name := strings.ToLower(key)
		applyTeamRule(c.Env, name, "pod", spec)
		c.Wait("NamespacedRule", name, harness.Condition("Ready", "False", "run: spec.", "cannot use `"+key+"`"))
	}
}

func cannotComputeItsWayOut(c confined) {
	applyTeamRule(c.Env, "reach", "reach", `steps: [
		{id: make, anyNamespace: true, apply: {apiVersion: v1, kind: Secret, metadata: {namespace: "${self.data.to}"}}},
		{id: near, apply: {apiVersion: v1, kind: Secret, metadata: {name: near}}}]`)
	applyTeamParent(c.other, "reach", "foreign")
	parent := c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: reach, labels: {for: reach}}, data: {to: ` + c.other.Namespace + `}}`)
	c.WaitEvent(parent, "Warning", "stays in its own namespace")
	references := c.Wait("Secret", "near").Maps("metadata", "ownerReferences")
	if len(references) != 1 || references[0]["blockOwnerDeletion"] != nil {
		c.T.Errorf("the child's references are %v", references)
	}
	if names := c.other.Names("Secret", ""); len(names) > 0 {
		c.T.Errorf("the other namespace has the Secrets %v", names)
	}
}

func takesNothingOfOtherRules(c confined) {
	// The Rule owner has one child that it holds, and one that it has left behind and that is offered to the team's parent.
	for _, name := range []string{"held", "left"} {
		c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, labels: {filed: "yes"}}}`)
		c.Wait("Secret", name, isChildOfRule("owner"))
	}
	c.Patch("ConfigMap", "left", `metadata: {labels: {filed: null}}`)
	c.Wait("Secret", "left", harness.Has("metadata: {annotations: {"+object.AnnotationKeep+": left}}"))
	c.Patch("Secret", "left", "metadata: {annotations: {"+object.AnnotationAdopt+": ConfigMap/left}}")

	// The other team has a rule of that name too. Its child's marks are copied here, as a restore would leave them.
	applyTeamRule(c.other, "owner", "owner", keptSecret)
	applyTeamParent(c.other, "owner", "copied")
	theirs := c.other.Wait("Secret", "copied", isChildOfRule(rule.StoredName(c.other.Namespace, "owner")))
	copied := c.Object(`{apiVersion: v1, kind: Secret, metadata: {name: copied, namespace: ` + c.Namespace + `}}`)
	marks := object.OwnershipLabelsOf(theirs)
	marks.Parent = "ConfigMap/" + c.Namespace + "/copied"
	marks.Stamp(copied)
	c.ApplyObjects(copied)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copied}}`)

	applyTeamRule(c.Env, "taker", "taker", "formerly: [owner], "+keptSecret)
	for _, name := range []string{"held", "left", "copied"} {
		before := c.Get("Secret", name)
		parent := c.Patch("ConfigMap", name, `metadata: {labels: {for: taker}}`)
		c.WaitEvent(parent, "NameTaken", "takes over nothing of another rule's")
		c.Expect("Secret", name, harness.Unchanged(before))
	}
	c.other.Expect("Secret", "copied", harness.Unchanged(theirs))
	c.other.Wait("NamespacedRule", "owner", isRunning())
	c.Delete("NamespacedRule", "taker")
}

func takesOverItsFormerName(c confined) {
	const steps = `steps: [{id: make, apply: {apiVersion: v1, kind: Secret}}]`
	applyTeamRule(c.Env, "before", "renamed", steps)
	applyTeamParent(c.Env, "renamed", "renamed")
	child := c.Wait("Secret", "renamed", isChildOfRule(rule.StoredName(c.Namespace, "before")))
	c.Delete("NamespacedRule", "before")
	applyTeamRule(c.Env, "after", "renamed", "formerly: [before], "+steps)
	if now := c.Wait("Secret", "renamed", isChildOfRule(rule.StoredName(c.Namespace, "after"))); now.UID() != child.UID() {
		c.T.Error("the child was made anew")
	}
}

func callsOnlyAllowedHosts(c confined) {
	applyTeamRule(c.Env, "calls", "calls", callsTo(c.refused))
	parent := applyTeamParent(c.Env, "calls", "first")
	c.WaitEvent(parent, "CallFailed", "not allowed", "--allow-endpoint="+c.refused.Listener.Addr().String())
	// What was never sent holds up nothing once the URL has been put right.
	applyTeamRule(c.Env, "calls", "calls", callsTo(c.allowed))
	c.waitRequest("PUT /first")
	c.Wait("NamespacedRule", "calls", isRunning(), hasParents(1, 0, 0))
	c.WaitEvent(applyTeamParent(c.Env, "calls", "moved"), "CallFailed", "redirects are not followed")
}

func saysThatItIsTooCostly(c confined) {
	applyTeamRule(c.Env, "costly", "costly", `steps: [{id: spin,
		value: "${lists.range(int(self.data.v)).map(a, lists.range(int(self.data.v)).map(b, a + b).size()).size()}"}]`)
	applyParentFor(c.Env, "costly", "costly", "5000")
	c.Wait("NamespacedRule", "costly", harness.NotReady("Costly", c.Namespace+"/costly", "spin", "over the CEL cost limit"))
	applyParentFor(c.Env, "costly", "costly", "5")
	c.Wait("NamespacedRule", "costly", isRunning())
}

func undoesWithoutAFinalizerOnceAllowed(c confined) {
	name := rule.StoredName(c.Namespace, "undoes")
	applyTeamRule(c.Env, "undoes", "undoes", callsTo(c.allowed))
	applyTeamParent(c.Env, "undoes", "seen")
	applyTeamParent(c.Env, "undoes", "owed")
	c.Wait("NamespacedRule", "undoes", hasParents(2, 0, 0))
	if finalizers := c.Get("ConfigMap", "seen").Strings("metadata", "finalizers"); len(finalizers) > 0 {
		c.T.Errorf("the parent has the finalizers %v", finalizers)
	}
	c.Delete("ConfigMap", "seen")
	c.waitRequest("DELETE /seen")
	home, records := c.In(c.k.StateNamespace), state.LabelRecordOf+"="+name
	record := "kindred-" + name + "-" + string(c.Get("ConfigMap", "owed").UID())
	home.WaitNames("Secret", records, record)

	args := c.k.Args
	c.k.Args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--allow-endpoint") })
	c.k.Restart()
	c.WaitEvent(applyTeamParent(c.Env, "undoes", "late"), "not allowed")
	c.Delete("ConfigMap", "owed")
	c.k.WaitLog("DELETE /owed", "not allowed")
	home.Wait("Secret", record, harness.Has("metadata: {annotations: {"+state.AnnotationParentDeleted+": seen}}"))
	if c.allowed.got("DELETE /owed") || c.allowed.got("PUT /late") {
		c.T.Fatal("a request was sent after its host had left the list")
	}

	c.k.Args = args
	c.k.Restart()
	c.waitRequest("DELETE /owed")
	c.waitRequest("PUT /late")
	home.WaitGone("Secret", record)
}
