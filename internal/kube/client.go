// Package kube talks to the API server: requests, discovery and watched caches.
// It knows nothing of rules. Objects are plain JSON, decoded once.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/object"
)

// requestTimeout is a little over the server's own limit, so that its answer comes first.
const requestTimeout = 65 * time.Second

// Client makes single requests.
type Client struct {
	rest   *rest.RESTClient
	http   *http.Client
	host   string
	dryRun bool
}

// NewClient returns a client for a cluster. It sends nothing yet.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{rest: restClient, http: httpClient, host: config.Host}, nil
}

// DryRun returns a client whose writes the server checks and does not store.
func (c *Client) DryRun() *Client {
	dry := *c
	dry.dryRun = true
	return &dry
}

// Ping returns the server's version, or says why it cannot be reached.
func (c *Client) Ping(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	version, err := c.fetch(ctx, c.rest.Get().AbsPath("/version").MaxRetries(2))
	switch {
	case apierrors.IsUnauthorized(err):
		return "", fmt.Errorf("the cluster at %s does not accept the credentials; log in again, or check --kubeconfig and --context", c.host)
	case apierrors.IsForbidden(err):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("cannot reach the cluster at %s: %w; check that it is up, and --kubeconfig and --context", c.host, err)
	}
	return version.Text("gitVersion"), nil
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func (c *Client) request(method string, kind object.Kind, key object.Key) *rest.Request {
	r := c.rest.Verb(method).AbsPath(pathOf(kind.GroupVersion())).NamespaceIfScoped(key.Namespace, key.Namespace != "").Resource(kind.Resource)
	if key.Name != "" {
		r = r.Name(key.Name)
	}
	if c.dryRun && method != http.MethodGet {
		r = r.Param("dryRun", metav1.DryRunAll)
	}
	return r
}

func (c *Client) fetch(ctx context.Context, r *rest.Request) (object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := r.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	return decodeObject(data)
}

func (c *Client) send(ctx context.Context, r *rest.Request, contentType string, body object.Object) (object.Object, error) {
	data, err := object.Encode(body)
	if err != nil {
		return nil, err
	}
	return c.fetch(ctx, r.SetHeader("Content-Type", contentType).Body(data))
}

// Get reads an object from the server. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, kind object.Kind, key object.Key) (object.Object, error) {
	o, err := c.fetch(ctx, c.request(http.MethodGet, kind, key))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, failed("get", kind, key, err)
}

// The built-in kinds that kindred uses for itself.

// ConfigMaps describes ConfigMaps.
func ConfigMaps() object.Kind { return coreKind("ConfigMap", "configmaps") }

// Secrets describes Secrets.
func Secrets() object.Kind { return coreKind("Secret", "secrets") }

// Events describes core Events.
func Events() object.Kind { return coreKind("Event", "events") }

// CRDs describes CustomResourceDefinitions.
func CRDs() object.Kind {
	return object.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		Resource:         "customresourcedefinitions", HasStatus: true,
	}
}

func coreKind(kind, resource string) object.Kind {
	return object.Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Resource: resource, Namespaced: true}
}
