package harness_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

const job = `
	apiVersion: batch/v1
	kind: Job
	metadata: {name: work}
	spec:
	  backoffLimit: 0
	  template:
	    spec:
	      restartPolicy: Never
	      containers: [{name: main, image: busybox}]`

func TestDeploymentFollowsTheKubeletAndGoesWithItsOwner(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	owner := e.ApplyFile("examples/cat/sample.yaml")
	e.Apply(`
		apiVersion: apps/v1
		kind: Deployment
		metadata:
		  name: web
		  ownerReferences: [{apiVersion: example.cats.io/v1alpha1, kind: Cat, name: felix, uid: ` + string(owner.UID()) + `}]
		spec:
		  selector: {matchLabels: {app: web}}
		  template:
		    metadata: {labels: {app: web}}
		    spec:
		      nodeName: bound-so-that-deletion-has-a-grace-period
		      containers: [{name: main, image: nginx}]`)
	deployment := e.Wait("Deployment", "web", harness.Condition("Available", "True"))
	e.WaitEvent(deployment, "Normal ScalingReplicaSet")
	e.SetPodState(kubelet.Unready)
	e.Wait("Deployment", "web", harness.Condition("Available", "False"))
	e.SetPodState(kubelet.Auto)
	e.Patch("Deployment", "web", `spec: {replicas: 2}`)
	e.Wait("Deployment", "web", harness.Has(`status: {readyReplicas: 2}`))

	e.Delete("Cat", "felix")
	e.WaitGone("Deployment", "web")
	e.WaitNames("Pod", "")
}

func TestJobIsHeldAndThenEnded(t *testing.T) {
	t.Parallel()
	for condition, podState := range map[string]kubelet.PodState{"Complete": kubelet.Auto, "Failed": kubelet.Fail} {
		t.Run(condition, func(t *testing.T) {
			t.Parallel()
			e := suite.Env(t)
			e.SetPodState(kubelet.Hold)
			e.Apply(job)
			e.Wait("Job", "work", harness.Has(`status: {active: 1}`))
			pending := harness.Has(`status: {phase: Pending}`)
			e.Consistently("a held Pod", func() error { return pending(e.List("Pod", "")[0]) })
			e.SetPodState(podState)
			e.Wait("Job", "work", harness.Condition(condition, "True"))
		})
	}
}

func TestSamplesMoveIntoTheTestsNamespace(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	e.ApplyFile("examples/backup-policy/setup.yaml", "examples/backup-policy/sample.yaml", "examples/tenant/sample.yaml")
	e.Wait("PersistentVolumeClaim", "pg-data-pvc", harness.Has(`status: {phase: Bound}`))
	e.SetStatus("BackupPolicy", "postgres-nightly-backup", `phase: Completed`)
	if table := e.Kubectl("get", "bp"); !strings.Contains(table, "Completed") {
		t.Errorf("kubectl shows no status:\n%s", table)
	}
	if e.Find("Namespace", "database-prod") != nil {
		t.Error("the sample's own namespace was made")
	}
}

func TestRequestsAreCountedForEachUserThroughAProxy(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	var posts atomic.Int32
	create := harness.Command{
		Binary: e.Plane.Binaries.Kubectl,
		Args:   []string{"create", "--validate=false", "-f", "-"},
		Stdin:  `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`,
		User:   e.User(`[]`),
		Proxy: func(server http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					posts.Add(1)
				}
				server.ServeHTTP(w, r)
			})
		},
	}
	if refused := e.Exec(create); refused.Code != 1 || len(refused.Requests.Forbidden().To("configmaps")) != 1 {
		t.Fatalf("want one refusal, got %s\nrequests:%s", refused, refused.Requests)
	}
	e.Grant(create.User, `- {apiGroups: [""], resources: [configmaps], verbs: [create]}`)
	made := e.Exec(create)
	if writes := made.Requests.Writes(); made.Code != 0 || len(writes) != 1 || writes[0].Code != http.StatusCreated {
		t.Fatalf("want one write, got %s\nrequests:%s", made, made.Requests)
	}
	if posts.Load() != 2 {
		t.Errorf("the proxy saw %d POSTs, want 2", posts.Load())
	}
	got := e.Exec(harness.Command{Binary: create.Binary, Args: []string{"get", "configmap", "a"}})
	if len(got.Requests.Reads()) != 1 || len(got.Requests.Writes()) != 0 {
		t.Errorf("want one read and no write from a new user, got:%s", got.Requests)
	}
}

func TestWatchStreamsThroughAProxyAndComesBackAfterAKill(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Launch(harness.Command{
		Binary: e.Plane.Binaries.Kubectl,
		Args:   []string{"get", "configmaps", "--watch"},
		Proxy:  func(server http.Handler) http.Handler { return server },
	})
	defer k.Kill()
	k.Quiet()
	e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}`)
	k.WaitOutput("first")
	k.Kill()
	e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: second}}`)
	k.Restart()
	k.WaitOutput("second")
}

func TestDataAndTokensOutliveTheAPIServer(t *testing.T) {
	t.Parallel()
	e := suite.Private(t, harness.Options{NoControllers: true, NoExamples: true})
	before := e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}`)
	user := e.User(`- {apiGroups: [""], resources: [configmaps], verbs: [get]}`)
	e.Plane.StopAPIServer()
	if _, err := e.Plane.Get(t.Context(), "ConfigMap", e.Namespace, "kept"); err == nil {
		t.Fatal("the stopped server answers")
	}
	if err := e.Plane.StartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	e.Expect("ConfigMap", "kept", harness.Unchanged(before))
	got := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: []string{"get", "configmap", "kept"}, User: user})
	if got.Code != 0 || len(got.Requests.Reads()) != 1 {
		t.Errorf("want one audited read, got %s\nrequests:%s", got, got.Requests)
	}
}

// lateBody is a request body that a slow client sends well after the headers.
type lateBody struct{ io.Reader }

func (b lateBody) Read(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	return b.Reader.Read(p)
}

func TestProxyEndsARefusalThatNeededNoBody(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	config := e.Plane.Config(e.User(`[]`))
	config.Host = e.Proxy(func(server http.Handler) http.Handler { return server })
	config.Timeout = 20 * time.Second
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Post(config.Host+"/api/v1/namespaces/default/configmaps", "application/json", lateBody{strings.NewReader("{}")})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusForbidden {
		t.Errorf("want a whole refusal, got %s and %v", response.Status, err)
	}
}
