package schema

import (
	"regexp"
	"slices"

	"yamtam.io/kindred/internal/object"
)

// Capabilities is what a Helm chart may ask about a cluster. It is immutable.
type Capabilities struct {
	// Version is that of Kubernetes, such as v1.37.2.
	Version string
	// APIs holds each group/version and each group/version/Kind, sorted.
	APIs []string
	// Digest tells one list of APIs from another.
	Digest string
}

// NewCapabilities takes the APIs in any order.
func NewCapabilities(version string, apis []string) *Capabilities {
	apis = slices.Compact(slices.Sorted(slices.Values(apis)))
	list := make([]any, len(apis))
	for i, api := range apis {
		list[i] = api
	}
	return &Capabilities{Version: version, APIs: apis, Digest: object.Digest(list)}
}

var (
	// libraryVersion finds the release of k8s.io/api in the heading of the table of kinds. Its v0.N is Kubernetes 1.N.
	libraryVersion = regexp.MustCompile(`v0(\.\d+\.\d+)`)
	stableVersion  = regexp.MustCompile(`^v\d+$`)
)

// Capabilities describes a cluster that serves the stable built-in kinds and the catalog's CRDs.
func (c *Catalog) Capabilities() *Capabilities {
	var apis []string
	for _, kind := range c.where(func(k object.Kind) bool { return !IsBuiltinGroup(k.Group) || stableVersion.MatchString(k.Version) }) {
		apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
	}
	return NewCapabilities("v1"+libraryVersion.FindStringSubmatch(kindTable)[1], apis)
}
