// Package cluster is a handle for one API server under one identity: the dynamic
// client and discovery. It knows nothing of rules, and caches no object.
package cluster

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/object"
)

// RequestTimeout is a little over the server's own limit, so that its answer comes first.
const RequestTimeout = 65 * time.Second

// Cluster is one API server, as one identity sees it.
type Cluster struct {
	Dynamic   dynamic.Interface
	Discovery *Discovery

	// rest is the client underneath Dynamic.
	rest   rest.Interface
	http   *http.Client
	config *rest.Config
	dryRun []string
	// account is set by As, and namespace by In.
	account   object.Key
	namespace string
}

// New returns a handle. It sends nothing yet.
func New(config *rest.Config) (*Cluster, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = withFastJSON(config.NegotiatedSerializer)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Cluster{
		Dynamic:   dynamic.New(restClient),
		Discovery: newDiscovery(discoveryClient, httpClient),
		rest:      restClient,
		http:      httpClient,
		config:    config,
	}, nil
}

// DryRun returns a handle whose writes the server checks and does not store.
func (c *Cluster) DryRun() *Cluster {
	dry := *c
	dry.dryRun = []string{metav1.DryRunAll}
	return &dry
}

// Ping says why the server cannot be reached, if it cannot.
func (c *Cluster) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	switch err := c.rest.Verb(http.MethodGet).AbsPath("/version").MaxRetries(2).Do(ctx).Error(); {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept the credentials; log in again, or check --kubeconfig and --context", c.config.Host)
	case err != nil && !apierrors.IsForbidden(err):
		return fmt.Errorf("cannot reach the cluster at %s: %w; check that it is up, and --kubeconfig and --context", c.config.Host, err)
	}
	return nil
}

type request func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)

// do sends one request about one object.
func (c *Cluster) do(ctx context.Context, verb string, kind object.Kind, key object.Key, send request) (object.Object, error) {
	if err := c.CheckReach(verb, kind, key); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	response, err := send(ctx, c.Dynamic.Resource(kind.GVR()).Namespace(key.Namespace))
	err = NewError(verb, kind, key, err)
	if verb != "create" && isPathUnknown(err) {
		// The object may live on at another version, so this must not pass for its absence.
		return nil, NewError(verb, kind, key, &UnservedError{GroupVersion: kind.GroupVersion(), Name: kind.Kind})
	}
	if err != nil {
		return nil, err
	}
	return response.Object, nil
}

// Get reads an object from the server. It returns nil if there is none, and an error if its version is not served.
func (c *Cluster) Get(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	o, err := c.do(ctx, "get", kind, key, func(ctx context.Context, r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Get(ctx, key.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, err
}
