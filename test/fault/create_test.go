package fault_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"yamtam.io/kindred/test/harness"
)

// Kubernetes does not document what kindred's creation of a child relies on.
func TestAnApplyAtVersionOneCreatesAndNeverUpdates(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	for _, rest := range []string{
		`apiVersion: v1, kind: ConfigMap`,
		`apiVersion: v1, kind: Secret`,
		`apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}`,
		`apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}`,
		`apiVersion: rbac.authorization.k8s.io/v1, kind: Role`,
		`apiVersion: crd.example.com/v1, kind: CRDResource, spec: {foo: a}`,
	} {
		apply := func() error {
			_, err := e.TryApply(e.Object(`{metadata: {name: once, resourceVersion: "1"}, ` + rest + `}`))
			return err
		}
		if err := apply(); err != nil {
			t.Errorf("%s is not created: %v", rest, err)
		}
		if err := apply(); !apierrors.IsConflict(err) {
			t.Errorf("%s is not refused the second time: %v", rest, err)
		}
	}
}

func TestFallsBackWhereAnApplyAtVersionOneCannotCreate(t *testing.T) {
	t.Parallel()
	for code, reason := range map[int]string{http.StatusConflict: "Conflict", http.StatusInternalServerError: "InternalError"} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			var refused atomic.Int64
			foreign := e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}, data: {other: x}}`)
			e.Start(harness.Operator{Rules: []string{"rules/crd-resource.yaml"}, Proxy: func(server http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte(`"resourceVersion":"1"`)) {
						server.ServeHTTP(w, r)
						return
					}
					refused.Add(1)
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(code)
					_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"resourceVersion should not be set"}`, code, reason)
				})
			}})
			e.Apply(resource("free", "a"))
			e.Apply(resource("taken", "a"))
			converged(e, "free", "a")
			e.Wait("CRDResource", "taken", harness.Condition("Ready", "False", "already exists"))
			e.Expect("ConfigMap", "taken", harness.Unchanged(foreign))
			if refused.Load() == 0 {
				t.Error("no apply was refused")
			}
		})
	}
}
