package plane

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/object"
)

// FieldManager owns the fields that a Client applies.
const FieldManager = "test"

// Client reads and writes objects of any kind. A kind is named "Deployment",
// or "apps/v1/Deployment" where the group or version matters. The namespace is
// ignored for a cluster-scoped kind.
type Client struct {
	Dynamic dynamic.Interface

	discovery *discovery.DiscoveryClient
	mu        sync.Mutex
	kinds     map[string]servedKind
}

// NewClient returns a client for a configuration.
func NewClient(config *rest.Config) (*Client, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{Dynamic: objects, discovery: kinds}, nil
}

// KindOf returns the full name of an object's kind.
func KindOf(o object.Object) string { return o.Text("apiVersion") + "/" + o.Text("kind") }

// Get reads an object.
func (c *Client) Get(ctx context.Context, kind, namespace, name string) (object.Object, error) {
	resource, err := c.Resource(kind, namespace)
	if err != nil {
		return nil, err
	}
	return unwrap(resource.Get(ctx, name, metav1.GetOptions{}))
}

// List reads the objects that match a label selector, which may be empty.
func (c *Client) List(ctx context.Context, kind, namespace, selector string) ([]object.Object, error) {
	resource, err := c.Resource(kind, namespace)
	if err != nil {
		return nil, err
	}
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	objects := make([]object.Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = item.Object
	}
	return objects, nil
}

// Apply applies an object on the server, taking over fields that others own.
func (c *Client) Apply(ctx context.Context, o object.Object) (object.Object, error) {
	resource, err := c.Resource(KindOf(o), o.Namespace())
	if err != nil {
		return nil, err
	}
	options := metav1.ApplyOptions{FieldManager: FieldManager, Force: true}
	return unwrap(resource.Apply(ctx, o.Name(), &unstructured.Unstructured{Object: o}, options))
}

// Create creates an object, which may have a generated name.
func (c *Client) Create(ctx context.Context, o object.Object) (object.Object, error) {
	resource, err := c.Resource(KindOf(o), o.Namespace())
	if err != nil {
		return nil, err
	}
	options := metav1.CreateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict}
	return unwrap(resource.Create(ctx, &unstructured.Unstructured{Object: o}, options))
}

func unwrap(u *unstructured.Unstructured, err error) (object.Object, error) {
	if err != nil {
		return nil, err
	}
	return u.Object, nil
}
