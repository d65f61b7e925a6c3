package plane

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"yamtam.io/kindred/internal/object"
)

// Users are ServiceAccounts, so that they authenticate and are queued by the
// server as a controller in a Pod would be.
const (
	adminsNamespace = "test-admins"
	usersNamespace  = "test-users"
)

// User is a set of credentials.
type User struct {
	// Name is the name that RBAC and the audit log know.
	Name  string
	Token string

	// credential tells tokens of one ServiceAccount apart in the audit log.
	credential string
}

func (p *Plane) setUpUsers(ctx context.Context) error {
	for _, o := range []object.Object{
		manifest("v1", "Namespace", map[string]any{"name": adminsNamespace}),
		manifest("v1", "Namespace", map[string]any{"name": usersNamespace}),
		binding(adminsNamespace, "cluster-admin", "Group", "system:serviceaccounts:"+adminsNamespace),
	} {
		if _, err := p.Create(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// NewAdmin returns a new user who may do anything.
func (p *Plane) NewAdmin(ctx context.Context) (User, error) { return p.newUser(ctx, adminsNamespace) }

// NewUser returns a new user who may do nothing until Grant says so.
func (p *Plane) NewUser(ctx context.Context) (User, error) { return p.newUser(ctx, usersNamespace) }

func (p *Plane) newUser(ctx context.Context, namespace string) (User, error) {
	account, err := p.Create(ctx, manifest("v1", "ServiceAccount", map[string]any{"generateName": "user-", "namespace": namespace}))
	if err != nil {
		return User{}, err
	}
	return p.ServiceAccount(ctx, namespace, account.Name())
}

// ServiceAccount issues a new token for a ServiceAccount that exists.
func (p *Plane) ServiceAccount(ctx context.Context, namespace, name string) (User, error) {
	accounts, err := p.Resource("ServiceAccount", namespace)
	if err != nil {
		return User{}, err
	}
	request := manifest("authentication.k8s.io/v1", "TokenRequest", map[string]any{"name": name})
	request.Set(int64(24*60*60), "spec", "expirationSeconds")
	reply, err := unwrap(accounts.Create(ctx, &unstructured.Unstructured{Object: request}, metav1.CreateOptions{}, "token"))
	if err != nil {
		return User{}, err
	}
	token := reply.Text("status", "token")
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return User{}, err
	}
	var claims struct{ Sub, JTI string }
	if err := json.Unmarshal(payload, &claims); err != nil {
		return User{}, err
	}
	if claims.JTI == "" {
		return User{}, fmt.Errorf("the token of %s has no id to audit it by; use Kubernetes 1.30 or later", claims.Sub)
	}
	return User{Name: claims.Sub, Token: token, credential: "JTI=" + claims.JTI}, nil
}

// Grant gives a user RBAC rules in all namespaces, in place of those of any
// earlier Grant, and waits until the server enforces them.
func (p *Plane) Grant(ctx context.Context, user User, rules []any) error {
	const rbac = "rbac.authorization.k8s.io/v1"
	// A made-up verb, new each time, shows when this version of the role holds.
	marker := strings.ToLower(rand.Text())
	role := manifest(rbac, "ClusterRole", map[string]any{"name": user.Name})
	role["rules"] = append([]any{map[string]any{"nonResourceURLs": []any{"/granted"}, "verbs": []any{marker}}}, rules...)
	for _, o := range []object.Object{role, binding(user.Name, user.Name, "User", user.Name)} {
		if _, err := p.Apply(ctx, o); err != nil {
			return err
		}
	}
	review := manifest("authorization.k8s.io/v1", "SubjectAccessReview", map[string]any{})
	review["spec"] = map[string]any{"user": user.Name, "nonResourceAttributes": map[string]any{"path": "/granted", "verb": marker}}
	return await(ctx, "the rights of "+user.Name, nil, func(ctx context.Context) error {
		reply, err := p.Create(ctx, review)
		if err == nil && reply.Get("status", "allowed") != true {
			err = fmt.Errorf("not in force yet: %v", reply["status"])
		}
		return err
	})
}

func manifest(apiVersion, kind string, metadata map[string]any) object.Object {
	return object.Object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
}

func binding(name, role, subjectKind, subject string) object.Object {
	const group = "rbac.authorization.k8s.io"
	o := manifest(group+"/v1", "ClusterRoleBinding", map[string]any{"name": name})
	o["roleRef"] = map[string]any{"apiGroup": group, "kind": "ClusterRole", "name": role}
	o["subjects"] = []any{map[string]any{"apiGroup": group, "kind": subjectKind, "name": subject}}
	return o
}
