package object

import "strings"

// AnnotationHelmPolicy says what Helm does with an object when its release goes.
const AnnotationHelmPolicy = "helm.sh/resource-policy"

// IsKeptByHelm reports whether Helm would never delete o.
func IsKeptByHelm(o Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.Text("metadata", "annotations", AnnotationHelmPolicy)), "keep")
}
