package kube

import (
	"context"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"yamtam.io/kindred/internal/object"
)

const pageSize = 500

// Selection is the objects that a list or a watch covers.
type Selection struct {
	Kind object.Kind
	// Namespace is empty for all.
	Namespace string
	// Labels is a label selector, and Name the one name to match. Either may be empty.
	Labels string
	Name   string
}

func (c *Client) collection(s Selection) *rest.Request {
	r := c.request(http.MethodGet, s.Kind, object.Key{Namespace: s.Namespace})
	if s.Labels != "" {
		r = r.Param("labelSelector", s.Labels)
	}
	if s.Name != "" {
		r = r.Param("fieldSelector", nameSelector(s.Name))
	}
	return r
}

// List visits the selected objects as they are now, page by page.
func (c *Client) List(ctx context.Context, s Selection, visit func(object.Object)) error {
	for token := ""; ; {
		metadata, err := c.page(ctx, s, token, visit)
		if token = metadata.Continue; err != nil || token == "" {
			return err
		}
	}
}

// page never names a resourceVersion: a cache of another API server could be behind our own writes.
func (c *Client) page(ctx context.Context, s Selection, token string, visit func(object.Object)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r := c.collection(s).Param("limit", strconv.Itoa(pageSize))
	if token != "" {
		r = r.Param("continue", token)
	}
	body, err := r.Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, failed("list", s.Kind, object.Key{Namespace: s.Namespace}, err)
	}
	defer func() { _ = body.Close() }()
	apiVersion := s.Kind.APIVersion()
	metadata, err := decodeList(body, func(o object.Object) {
		// The items of built-in kinds leave these to the list.
		o["apiVersion"], o["kind"] = apiVersion, s.Kind.Kind
		visit(o)
	})
	return metav1.ListMeta{ResourceVersion: metadata.Text("resourceVersion"), Continue: metadata.Text("continue")},
		failed("list", s.Kind, object.Key{Namespace: s.Namespace}, err)
}

func (c *Client) watch(ctx context.Context, s Selection, options metav1.ListOptions) (io.ReadCloser, error) {
	r := c.collection(s).Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", options.ResourceVersion)
	if options.TimeoutSeconds != nil {
		r = r.Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10))
	}
	body, err := r.Stream(ctx)
	return body, failed("watch", s.Kind, object.Key{Namespace: s.Namespace}, err)
}
