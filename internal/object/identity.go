package object

import (
	"cmp"
	"hash/fnv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Key names an object within its kind.
type Key struct {
	Namespace string
	Name      string
}

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Compare orders keys by namespace, then name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Buckets is the number of buckets that parents hash into. Children are
// labelled with their parent's bucket, so it can never change.
const Buckets = 256

// Bucket returns the bucket of the parent with this key.
func (k Key) Bucket() int {
	h := fnv.New32a()
	_, _ = h.Write([]byte(k.Namespace + "/" + k.Name))
	sum := h.Sum32()
	// FNV's low bits alone follow the last characters too closely.
	return int((sum ^ sum>>8 ^ sum>>16 ^ sum>>24) % Buckets)
}

// ID names an object in a cluster. It has no version: every version of a kind
// shows the same object.
type ID struct {
	schema.GroupKind
	Key
}

func (id ID) String() string { return id.Kind + " " + id.Key.String() }

// Compare orders identities by kind, group and key.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), id.Key.Compare(other.Key))
}

// Encode returns the stored form, Kind.group/namespace/name.
func (id ID) Encode() string {
	return id.GroupKind.String() + "/" + id.Namespace + "/" + id.Name
}

// MadeUpUID stands in for the UID of an object that no server has stored. It is the same every time.
func (id ID) MadeUpUID() string {
	digest := Digest(id.Encode())
	return digest[:8] + "-0000-4000-8000-" + digest[8:]
}

// DecodeID reverses Encode. It returns the zero ID for anything else.
func DecodeID(text string) ID {
	kind, rest, _ := strings.Cut(text, "/")
	namespace, name, ok := strings.Cut(rest, "/")
	if !ok {
		return ID{}
	}
	return ID{GroupKind: schema.ParseGroupKind(kind), Key: Key{Namespace: namespace, Name: name}}
}

// Kind describes how a kind is served.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the plural name in URLs and RBAC rules.
	Resource   string
	Namespaced bool
	// HasStatus is set when there is a status subresource.
	HasStatus bool
	// Custom is set for kinds that are not part of Kubernetes itself.
	Custom bool
}

// GVR returns the resource that serves the kind.
func (k Kind) GVR() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.Resource)
}

// APIVersion returns the kind's apiVersion field.
func (k Kind) APIVersion() string { return k.GroupVersion().String() }
