package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"

	"yamtam.io/kindred/internal/schema"
)

const capabilitiesMaxAge = 30 * time.Second

type capabilitiesCache struct {
	// isStale is set when a group is found to have changed.
	isStale atomic.Bool
	loading sync.Mutex
	at      time.Time
	last    *schema.Capabilities
}

// Capabilities returns the cluster's version and APIs. While the server cannot say, the last answer stands.
func (d *Discovery) Capabilities(ctx context.Context) (*schema.Capabilities, error) {
	cache := &d.capabilities
	cache.loading.Lock()
	defer cache.loading.Unlock()
	if isStale := cache.isStale.Swap(false); !isStale && time.Since(cache.at) < capabilitiesMaxAge {
		return cache.last, nil
	}
	found, err := d.loadCapabilities(ctx, cache.last)
	if err == nil {
		cache.last = found
	} else if cache.last == nil {
		return nil, fmt.Errorf("cannot discover the cluster's version and APIs: %w", err)
	}
	cache.at = time.Now()
	return cache.last, nil
}

func (d *Discovery) loadCapabilities(ctx context.Context, last *schema.Capabilities) (*schema.Capabilities, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	version, err := d.client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	_, lists, err := d.client.ServerGroupsAndResourcesWithContext(ctx)
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, err
	}
	var apis []string
	for _, list := range lists {
		apis = append(apis, list.GroupVersion)
		for _, resource := range list.APIResources {
			apis = append(apis, list.GroupVersion+"/"+resource.Kind)
		}
	}
	// An API that is down still exists. To leave it out would have a chart drop its objects.
	for gv := range failed {
		apis = append(apis, gv.String())
		if last == nil {
			continue
		}
		for _, api := range last.APIs {
			if strings.HasPrefix(api, gv.String()+"/") {
				apis = append(apis, api)
			}
		}
	}
	return schema.NewCapabilities(version.GitVersion, apis), nil
}
