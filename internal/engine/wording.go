package engine

import "yamtam.io/kindred/internal/object"

// failureWording notices a failure whose text is new at each try, as when it holds a request id.
// The status then changes with each try too, which must not bring the next try ahead of its back-off.
type failureWording struct {
	// digest is that of the last pass's failures, and changed is set if they differed from those before.
	digest  string
	changed bool
}

// after returns the wording once a pass has met these notices.
func (w failureWording) after(notices []Notice) failureWording {
	var texts []any
	for _, notice := range notices {
		if notice.Severity == Failure {
			texts = append(texts, notice.Message)
		}
	}
	if len(texts) == 0 {
		return failureWording{}
	}
	digest := object.Digest(texts)
	return failureWording{digest: digest, changed: w.digest != "" && digest != w.digest}
}

// keepsChanging reports whether the failures so far in this pass are worded anew for the second time in a row.
func (w failureWording) keepsChanging(notices []Notice) bool {
	return w.changed && w.after(notices).changed
}
