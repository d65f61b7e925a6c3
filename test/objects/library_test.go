package objects

import (
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// library returns a Library with one template, `word`.
func library(name, value string) string {
	return fmt.Sprintf("{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: %s}, spec: {templates: {word: {args: [owner], value: %q}}}}", name, value)
}

// importer returns a copier whose value is a library's word.
func importer(name, library, more string) string {
	return copier(name, "${"+library+".word(self)}", "imports: ["+library+"]\n  "+more)
}

func librariesReloadTheirUsers(r running) {
	r.Wait("CustomResourceDefinition", ruleobject.LibraryCRD().Name(), harness.Condition("Established", "True"))
	for _, name := range []string{"user", "other", "team"} {
		r.parent(name, name)
	}
	r.Apply(importer("user", "std", ""))
	r.Wait("Rule", "user", harness.NotReady("LoadFailed", "spec.imports[0]", "there is no library `std`"))
	r.Apply(library("std", "one"))
	r.Apply(library("extra", "own"))
	r.Apply(importer("other", "extra", ""))
	r.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: importer}}`)
	r.Kubectl("create", "rolebinding", "importer", "--clusterrole=cluster-admin", "--serviceaccount="+r.Namespace+":importer")
	r.Apply(strings.Replace(importer("team", "std", "serviceAccountName: importer"), "kind: Rule", "kind: NamespacedRule", 1))
	r.Wait("Library", "std", harness.Condition("Ready", "True", "Loaded"), harness.Has("status: {observedGeneration: 1}"))
	first := r.Wait("Rule", "user", isRunning(), hasParents(1, 0, 0))
	other := r.Wait("Rule", "other", isRunning(), hasParents(1, 0, 0))
	r.Expect("Secret", "user", hasValue("one"))
	r.Wait("Secret", "team", hasValue("one"))
	if text := r.Kubectl("explain", "library.spec.templates"); !strings.Contains(text, "Templates by name") {
		r.T.Errorf("kubectl explain says %s", text)
	}

	r.T.Log("A change is a new revision of its users.")
	r.Apply(library("std", "two"))
	r.Wait("Secret", "team", hasValue("two"))
	r.Wait("Secret", "user", hasValue("two"))
	r.Eventually("a new revision", func() error {
		if revision := r.Get("Rule", "user").Text("status", "revision"); revision == first.Text("status", "revision") {
			return fmt.Errorf("it is still %s", revision)
		}
		return nil
	})

	r.T.Log("The commands take the libraries from the stored revision, or else from the cluster.")
	for _, namespace := range []string{r.k.StateNamespace, r.Namespace} {
		expectCommand(r.T, r.Kindred("tree", "cm/user", "--state-namespace="+namespace), 0, "(rule user)  ready", "!is left out: the", "!rule user is")
	}

	r.T.Log("A mistake leaves the last good revision running, and touches no other rule.")
	r.Apply(library("std", "${ownr}"))
	r.Wait("Library", "std", harness.NotReady("LoadFailed", "spec.templates.word.value", "ownr"))
	r.Wait("Rule", "user", harness.NotReady("LoadFailed", "keeps running, because", "the library `std` has a mistake", "spec.templates.word.value"))
	r.Expect("Rule", "other", harness.Unchanged(other))
	if n := strings.Count(r.k.Logs(), `msg="loaded a rule object" rule=other `); n != 1 {
		r.T.Errorf("a rule that does not import it was loaded %d times", n)
	}

	r.T.Log("So does its deletion, across a restart too.")
	r.Delete("Library", "std")
	r.Wait("Rule", "user", harness.NotReady("LoadFailed", "keeps running, because", "there is no library `std`"))
	r.k.Restart()
	r.parent("user", "later")
	r.Wait("Secret", "later", hasValue("two"))

	r.T.Log("A change moves under the rule's rollout.")
	r.Apply(strings.Replace(importer("other", "extra", "rollout: {maxDeletions: 0}"), "- id: copy", "- id: copy\n    when: ${extra.word(self) == 'own'}", 1))
	r.Wait("Rule", "other", isRunning(), harness.Has("status: {observedGeneration: 2}"))
	r.Apply(library("extra", "none"))
	r.Wait("Rule", "other", harness.NotReady("Held", "1 Secret"))
	r.Expect("Secret", "other", hasValue("own"))

	r.Delete("Rule", "user")
	r.Delete("Rule", "other")
	r.Delete("NamespacedRule", "team")
	r.Delete("Library", "extra")
}

// earlierRightsSufficeWithoutImports runs as under a chart that knew no Library.
func earlierRightsSufficeWithoutImports(r running) {
	crd := ruleobject.LibraryCRD()
	r.Delete("CustomResourceDefinition", crd.Name())
	r.WaitGone("CustomResourceDefinition", crd.Name())
	r.Kubectl("patch", "crd", "rules.kindred.yamtam.io", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/imports"}]`)
	const earlier = `{apiGroups: [kindred.yamtam.io], resources: [rules, rules/status, namespacedrules, namespacedrules/status], verbs: [list, watch, patch]},
		{apiGroups: [""], resources: [configmaps, configmaps/finalizers, secrets, events], verbs: ["*"]}`
	user := r.User("[" + earlier + "]")
	k := r.Start(harness.Operator{StateNamespace: r.k.StateNamespace, User: user, Flags: []string{"--cluster-rules"}})
	r.start("alone", "")
	asked := k.Requests().Where(func(q plane.Request) bool {
		return q.Resource == "libraries" || q.Resource == "customresourcedefinitions"
	})
	if logs := strings.ReplaceAll(k.Logs(), r.Namespace, ""); len(asked) > 0 || strings.Contains(logs, "libraries.") || strings.Contains(logs, "Librar") {
		r.T.Errorf("with no rule that imports, it has asked:%s\nand logged:\n%s", asked, logs)
	}

	r.parent("early", "early")
	r.Apply(importer("early", "late", ""))
	r.Wait("Rule", "early", harness.NotReady("LoadFailed", "spec.imports", "kindred may not list libraries.kindred.yamtam.io"))
	r.Grant(user, "["+earlier+`, {apiGroups: [kindred.yamtam.io], resources: [libraries, libraries/status], verbs: [list, watch, patch]}]`)
	r.Wait("Rule", "early", harness.NotReady("LoadFailed", "the CRD libraries.kindred.yamtam.io is missing"))
	r.ApplyObjects(crd)
	r.Wait("CustomResourceDefinition", crd.Name(), harness.Condition("Established", "True"))
	r.Apply(library("late", "one"))
	r.Wait("Secret", "early", hasValue("one"))
	r.Wait("Library", "late", harness.Condition("Ready", "True"))
	r.Delete("Rule", "alone")
	r.Delete("Rule", "early")
}
