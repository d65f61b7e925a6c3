package addon_test

import (
	"strings"
	"testing"
)

func TestImportedLibrariesBecomeObjects(t *testing.T) {
	const text = `{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {word: {value: one}}}}
---
{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: unused}, spec: {templates: {word: {value: two}}}}
---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: user}
spec:
  watch: {apiVersion: v1, kind: ConfigMap}
  imports: [std]
  steps:
  - {id: copy, apply: {apiVersion: v1, kind: Secret, stringData: {word: "${std.word()}"}}}
`
	wide, err := deriveAs(t, asRules, text)
	if err != nil {
		t.Fatal(err)
	}
	if got := outline(wide.Objects); !strings.Contains(got, "\nLibrary /std\nRule /user") || strings.Contains(got, "unused") {
		t.Errorf("want only the imported library, ahead of the rule:%s", got)
	}
	team, err := deriveAs(t, asNamespacedRules, text)
	if err != nil {
		t.Fatal(err)
	}
	if own, admins := outline(team.Objects), outline(team.ForClusterAdmin); strings.Contains(own, "Library") || !strings.Contains(admins, "Library /std") {
		t.Errorf("the team applies:%s\nand the cluster's admin:%s", own, admins)
	}
}
