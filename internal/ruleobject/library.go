package ruleobject

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// Loaded is the reason of a Library that is ready. That of one that is not is LoadFailed.
const Loaded Reason = "Loaded"

// LibraryKind describes Libraries.
func LibraryKind() object.Kind { return kindOf(rule.LibraryKind, "libraries", false) }

// LibraryCRD returns the definition of Library.
func LibraryCRD() object.Object {
	status := fields{"type": "object", "description": "Whether the library loads. kindred writes it.", "properties": fields{
		"observedGeneration": fields{"type": "integer", "description": "The generation that kindred has last tried to load."},
		"conditions":         conditionsSchema("Ready says whether the library loads, and if not, where its mistake is."),
	}}
	return crdOf(LibraryKind(), rule.LibraryGrammar(), status, columns(),
		"A Library holds templates, which the Rules and NamespacedRules that list it under imports can use in their expressions.")
}

// OfLibrary returns a library as an object.
func OfLibrary(library *rule.Library) object.Object {
	content, _ := library.Node.JSON().(map[string]any)
	return content
}

// Attachments returns Libraries in the form in which Load takes them.
func Attachments(libraries []object.Object) (attachments []rule.Attachment, err error) {
	for _, o := range libraries {
		file, err := fileOf(o)
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, rule.Attachment{Kind: rule.LibraryKind, Name: o.Name(), File: file.Name, Data: file.Data, IsObject: true})
	}
	return attachments, nil
}

// CheckLibrary compiles a Library. The positions in its error are field paths.
func CheckLibrary(o object.Object) error {
	file, err := fileOf(o)
	if err == nil {
		_, err = rule.LoadLibrary(file)
	}
	return err
}

// ForLibrary returns the status of a Library with that generation. problem is empty if it loads.
func (s Status) ForLibrary(generation int64, problem string, now time.Time) Status {
	ready := metav1.Condition{
		Type: conditionReady, Status: metav1.ConditionTrue, Reason: string(Loaded), Message: "rules can import the library",
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
	}
	if problem != "" {
		ready.Status, ready.Reason = metav1.ConditionFalse, string(LoadFailed)
		ready.Message = clip("the library does not load: " + problem)
	}
	next := Status{Summary: Summary{ObservedGeneration: generation}, Conditions: slices.Clone(s.Conditions)}
	meta.SetStatusCondition(&next.Conditions, ready)
	return next
}
