package live

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/kube"
	"yamtam.io/kindred/internal/object"
)

// Subject is the parent that a pass or an Event is about.
type Subject struct {
	Rule string
	Kind object.Kind
	Key  object.Key
	UID  types.UID
}

// Record writes an Event on a parent. Those of a cluster-scoped one go to the namespace default, as Kubernetes requires.
func (c *Cluster) Record(ctx context.Context, about Subject, event action.Event) error {
	now := time.Now()
	stamp := now.UTC().Format(time.RFC3339)
	_, err := c.Client.Create(ctx, kube.Events(), object.Object{
		"apiVersion": "v1", "kind": "Event",
		"metadata": map[string]any{
			"name":      clip(about.Key.Name, 200) + "." + strconv.FormatInt(now.UnixNano(), 16),
			"namespace": cmp.Or(about.Key.Namespace, "default"),
		},
		"involvedObject": map[string]any{
			"apiVersion": about.Kind.APIVersion(), "kind": about.Kind.Kind,
			"namespace": about.Key.Namespace, "name": about.Key.Name, "uid": about.UID,
		},
		"type": event.Type, "reason": clip(event.Reason, 128), "message": clip(event.Message, 1024),
		"count": 1, "firstTimestamp": stamp, "lastTimestamp": stamp,
		"source": map[string]any{"component": object.RuleManager(about.Rule)}, "reportingComponent": object.RuleManager(about.Rule),
	}, kube.Manager)
	if apierrors.HasStatusCause(err, "NamespaceTerminating") || apierrors.IsNotFound(err) {
		// The parent is going with its namespace.
		return nil
	}
	return err
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
