package plane

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"yamtam.io/kindred/internal/object"
)

type servedKind struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

// Resource returns the dynamic client of a kind, for what Client lacks.
func (c *Client) Resource(kind, namespace string) (dynamic.ResourceInterface, error) {
	served, err := c.resolve(kind)
	if err != nil {
		return nil, err
	}
	if !served.namespaced {
		namespace = ""
	}
	return c.Dynamic.Resource(served.resource).Namespace(namespace), nil
}

func (c *Client) resolve(kind string) (servedKind, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if served, ok := c.kinds[kind]; ok {
		return served, nil
	}
	if err := c.discover(); err != nil {
		return servedKind{}, err
	}
	served, ok := c.kinds[kind]
	if !ok {
		return served, fmt.Errorf("the server has no kind %q; write it as Deployment or apps/v1/Deployment", kind)
	}
	return served, nil
}

// discover reads every kind. The server lists groups and versions by priority,
// so the first to have a kind gets its short name.
func (c *Client) discover() error {
	_, lists, err := c.discovery.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	c.kinds = map[string]servedKind{}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		for _, resource := range list.APIResources {
			if strings.Contains(resource.Name, "/") {
				continue
			}
			served := servedKind{resource: version.WithResource(resource.Name), namespaced: resource.Namespaced}
			c.kinds[list.GroupVersion+"/"+resource.Kind] = served
			if _, taken := c.kinds[resource.Kind]; !taken {
				c.kinds[resource.Kind] = served
			}
		}
	}
	return nil
}

// InstallCRDs applies CRDs and waits until their kinds are served.
func (c *Client) InstallCRDs(ctx context.Context, crds ...object.Object) error {
	for _, crd := range crds {
		if _, err := c.Apply(ctx, crd); err != nil {
			return fmt.Errorf("install %s: %w", crd.Name(), err)
		}
	}
	for _, crd := range crds {
		for _, version := range crd.Maps("spec", "versions") {
			if version["served"] != true || version["storage"] != true {
				continue
			}
			kind := crd.Text("spec", "group") + "/" + version.Text("name") + "/" + crd.Text("spec", "names", "kind")
			err := await(ctx, crd.Name(), nil, func(ctx context.Context) error {
				_, err := c.List(ctx, kind, "", "")
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
