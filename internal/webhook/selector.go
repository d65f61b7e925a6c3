package webhook

import (
	"slices"

	"yamtam.io/kindred/internal/object"
)

const nameLabel = "kubernetes.io/metadata.name"

// spareSystem keeps a webhook away from the namespaces that starting kindred depends on.
func spareSystem(stateNamespace string) map[string]any {
	return requirement(nameLabel, "NotIn", []string{"kube-node-lease", "kube-system", stateNamespace})
}

// keepAddedRequirements gives each of the desired webhooks the requirements that others have added to its stored
// namespaceSelector. Cloud providers exempt their own namespaces that way, and put back what is removed.
func keepAddedRequirements(desired any, stored object.Object, stateNamespace string) {
	registered := stored.Maps("webhooks")
	for _, webhook := range entriesOf(desired) {
		i := slices.IndexFunc(registered, func(other object.Object) bool { return other["name"] == webhook["name"] })
		if i < 0 {
			continue
		}
		missing, _ := webhook.Get("namespaceSelector", "matchExpressions").([]any)
		var expressions []any
		for _, found := range registered[i].Maps("namespaceSelector", "matchExpressions") {
			at := slices.IndexFunc(missing, func(wanted any) bool { return object.Equal(wanted, found) })
			isOurs := (found["key"] == nameLabel && found["operator"] == "In") || object.Equal(found, spareSystem(stateNamespace))
			if at >= 0 {
				missing = slices.Delete(missing, at, at+1)
			}
			if at >= 0 || !isOurs {
				expressions = append(expressions, map[string]any(found))
			}
		}
		webhook["namespaceSelector"] = selector(append(expressions, missing...))
	}
}
