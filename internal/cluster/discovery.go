package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
)

const discoveryTimeout = 10 * time.Second

// Discovery knows what a cluster serves, one group and version at a time, so
// that a broken API elsewhere costs nothing.
type Discovery struct {
	client *discovery.DiscoveryClient
	http   *http.Client
	mu     sync.Mutex
	groups map[kschema.GroupVersion]*discovered
	// capabilities is loaded only for a rule that asks.
	capabilities capabilitiesCache
}

type discovered struct {
	// loading lets one caller at a time ask the server.
	loading sync.Mutex
	at      time.Time
	api     atomic.Pointer[API]
}

// API is one group and version as it was served at some time. It is immutable.
type API struct {
	// Kinds is empty if the version is not served.
	Kinds []object.Kind
	// Schemas holds those of the custom kinds, by kind. A new CRD's is published a moment late.
	Schemas map[string]*schema.Schema
	// Unwatchable lists the kinds that cannot be listed and watched.
	Unwatchable []string
	// Foreign lists the kinds that are not kept in an API server's usual storage.
	Foreign []string
	// Aliases holds the singular and the short names of each kind.
	Aliases map[string][]string
	etag    string
}

// Find returns the kind with that name, or the one with that resource name.
func (a *API) Find(kind, resource string) (object.Kind, bool) {
	for _, k := range a.Kinds {
		if k.Kind == kind || k.Resource == resource {
			return k, true
		}
	}
	return object.Kind{}, false
}

func pathOf(gv kschema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func newDiscovery(client *discovery.DiscoveryClient, httpClient *http.Client) *Discovery {
	return &Discovery{client: client, http: httpClient, groups: map[kschema.GroupVersion]*discovered{}}
}

// API returns what is served, asking the server if the last answer is older
// than maxAge. While nothing has changed it returns the same pointer. Unless
// thorough, it trusts a group that has not changed its schemas to serve the same kinds.
func (d *Discovery) API(ctx context.Context, gv kschema.GroupVersion, maxAge time.Duration, thorough bool) (*API, error) {
	d.mu.Lock()
	if d.groups[gv] == nil {
		d.groups[gv] = &discovered{}
	}
	group := d.groups[gv]
	d.mu.Unlock()

	group.loading.Lock()
	defer group.loading.Unlock()
	old := group.api.Load()
	if old != nil && (time.Since(group.at) < maxAge || (!thorough && schema.IsBuiltinGroup(gv.Group))) {
		return old, nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	api := &API{}
	if old != nil {
		api.Schemas, api.etag = old.Schemas, old.etag
	}
	if !schema.IsBuiltinGroup(gv.Group) {
		d.loadSchemas(ctx, gv, api)
	}
	if old == nil || thorough || api.etag != old.etag {
		if err := d.loadKinds(ctx, gv, api); err != nil {
			return old, fmt.Errorf("cannot discover what %s serves: %w", gv, err)
		}
		if old == nil || api.etag != old.etag || !slices.Equal(api.Kinds, old.Kinds) {
			group.api.Store(api)
			d.capabilities.isStale.Store(true)
		}
	}
	group.at = time.Now()
	return group.api.Load(), nil
}

func (d *Discovery) loadKinds(ctx context.Context, gv kschema.GroupVersion, api *API) error {
	list, err := d.client.ServerResourcesForGroupVersionWithContext(ctx, gv.String())
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	api.Aliases = map[string][]string{}
	for _, r := range list.APIResources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		api.Kinds = append(api.Kinds, object.Kind{
			GroupVersionKind: gv.WithKind(r.Kind), Resource: r.Name, Namespaced: r.Namespaced, Custom: !schema.IsBuiltinGroup(gv.Group),
			HasStatus: slices.ContainsFunc(list.APIResources, func(other metav1.APIResource) bool { return other.Name == r.Name+"/status" }),
		})
		api.Aliases[r.Kind] = append(r.ShortNames, r.SingularName)
		if !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "watch") {
			api.Unwatchable = append(api.Unwatchable, r.Kind)
		}
		if r.StorageVersionHash == "" {
			api.Foreign = append(api.Foreign, r.Kind)
		}
	}
	slices.SortFunc(api.Kinds, func(a, b object.Kind) int { return strings.Compare(a.Resource, b.Resource) })
	return nil
}

// loadSchemas leaves api as it is if nothing has changed or the server cannot say: schemas are a help, not a need.
// client-go's OpenAPI client cannot ask with an ETag, and would fetch the whole document each time.
func (d *Discovery) loadSchemas(ctx context.Context, gv kschema.GroupVersion, api *API) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.client.RESTClient().Get().AbsPath("/openapi/v3", pathOf(gv)).URL().String(), nil)
	if err != nil {
		return
	}
	request.Header.Set("Accept", "application/json")
	if api.etag != "" {
		request.Header.Set("If-None-Match", api.etag)
	}
	response, err := d.http.Do(request)
	if err != nil {
		return
	}
	defer func() { _ = response.Body.Close() }()
	switch data, err := io.ReadAll(response.Body); {
	case response.StatusCode == http.StatusNotFound:
		api.Schemas, api.etag = nil, ""
	case response.StatusCode == http.StatusOK && err == nil:
		if schemas, err := schema.FromOpenAPI(data); err == nil {
			api.Schemas, api.etag = schemas, response.Header.Get("ETag")
		}
	}
}

// Preferred resolves a kind at the best version that serves it, asking the server.
func (d *Discovery) Preferred(ctx context.Context, kind kschema.GroupKind) (object.Kind, bool, error) {
	versions := []string{"v1"}
	if kind.Group != "" {
		ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
		defer cancel()
		var group metav1.APIGroup
		err := d.client.RESTClient().Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group)
		if err != nil && !apierrors.IsNotFound(err) {
			return object.Kind{}, false, fmt.Errorf("cannot discover the group %s: %w", kind.Group, err)
		}
		versions = nil
		for _, version := range group.Versions {
			versions = append(versions, version.Version)
		}
	}
	for _, version := range versions {
		api, err := d.API(ctx, kschema.GroupVersion{Group: kind.Group, Version: version}, 0, true)
		if err != nil {
			return object.Kind{}, false, err
		}
		if found, ok := api.Find(kind.Kind, ""); ok {
			return found, true, nil
		}
	}
	return object.Kind{}, false, nil
}

// Catalog returns what is served in the custom groups and versions of kinds.
func (d *Discovery) Catalog(ctx context.Context, kinds []kschema.GroupVersionKind) (*schema.Catalog, error) {
	served := map[object.Kind]*schema.Schema{}
	for _, gvk := range kinds {
		if schema.IsBuiltinGroup(gvk.Group) {
			continue
		}
		api, err := d.API(ctx, gvk.GroupVersion(), time.Minute, true)
		if err != nil {
			return schema.Served(served), err
		}
		for _, kind := range api.Kinds {
			served[kind] = api.Schemas[kind.Kind]
		}
		// Another version that has the kind is the likely fix.
		if _, found := api.Find(gvk.Kind, ""); !found && gvk.Kind != "" {
			if other, ok, _ := d.Preferred(ctx, gvk.GroupKind()); ok && served[other] == nil {
				served[other] = nil
			}
		}
	}
	return schema.Served(served), nil
}
