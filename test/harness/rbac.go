package harness

import (
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

// User returns a new user with only these RBAC rules, given as a YAML list, in
// all namespaces.
func (e *Env) User(rules string) plane.User {
	e.T.Helper()
	user, err := e.Plane.NewUser(e.context())
	Must(e.T, err)
	e.Grant(user, rules)
	return user
}

// Grant replaces the RBAC rules of a user from User, and waits until they hold.
func (e *Env) Grant(user plane.User, rules string) {
	e.T.Helper()
	list, _ := e.Object("rules:\n  " + strings.ReplaceAll(Dedent(rules), "\n", "\n  "))["rules"].([]any)
	Must(e.T, e.Plane.Grant(e.context(), user, list))
}

// WaitAccess waits until the server allows or denies a user what the resourceAttributes of an
// access review describe. Its cache of RBAC is a moment behind.
func (e *Env) WaitAccess(user string, attributes map[string]any, allowed bool) {
	e.T.Helper()
	review := object.Object{"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
	review["spec"] = map[string]any{"user": user, "resourceAttributes": attributes}
	e.Eventually(fmt.Sprintf("allowed: %t for %s to %v", allowed, user, attributes), func() error {
		reply, err := e.Plane.Create(e.context(), review)
		if err == nil && reply.Get("status", "allowed") != allowed {
			err = fmt.Errorf("the server says %v", reply["status"])
		}
		return err
	})
}

// LetOwnNewKinds lets a ServiceAccount of the namespace make children of a kind that has just been defined. The API server's
// check of owner references takes up to 30 seconds to learn of a kind, and is skipped for whoever may finalize anything.
func (e *Env) LetOwnNewKinds(account string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s-owners}
rules: [{apiGroups: ["*"], resources: ["*/finalizers"], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s-owners}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s-owners}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]`, e.Namespace, account))
}
