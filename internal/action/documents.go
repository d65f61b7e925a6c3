package action

import (
	"yamtam.io/kindred/internal/expr"
)

// Documents returns the result of a step whose value is the list of documents that a program has printed.
// It shows them to the Redactor, as they may be Secrets.
func (r *Run) Documents(printed any) Result {
	documents, _ := printed.([]any)
	for _, document := range documents {
		fields, _ := document.(map[string]any)
		r.Redactor.Learn(fields)
	}
	result := Ready(expr.Data(documents, r.Step.ID))
	result.Found = len(documents) > 0
	return result
}
