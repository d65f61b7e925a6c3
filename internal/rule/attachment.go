package rule

import (
	"slices"

	"yamtam.io/kindred/internal/object"
)

// Attachment is something besides its own document that a rule is made from, such as a library or a chart.
// It is part of the rule's revision, and is stored with it.
type Attachment struct {
	// Kind and Name tell it from the rule's other attachments.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// File is where it was read, for positions and for following changes.
	File string `json:"file,omitempty"`
	Data []byte `json:"data"`
	// IsObject is set if Data was made from a cluster object.
	IsObject bool `json:"object,omitempty"`
	// Digest names its meaning, without layout or times. It enters the revision, so the way to compute it may never change.
	Digest string `json:"digest"`
}

// ChartKind is the Kind of an attachment that holds a Helm chart.
const ChartKind = "Chart"

// FindAttachment returns the attachment of that kind and name.
func FindAttachment(attachments []Attachment, kind, name string) (Attachment, bool) {
	i := slices.IndexFunc(attachments, func(a Attachment) bool { return a.Kind == kind && a.Name == name })
	if i < 0 {
		return Attachment{}, false
	}
	return attachments[i], true
}

// Attach makes something part of the rule. It is for use while the rule is compiled.
func (r *Rule) Attach(attachment Attachment) {
	if _, ok := FindAttachment(r.Attachments, attachment.Kind, attachment.Name); !ok {
		r.Attachments = append(r.Attachments, attachment)
	}
}

// digestAttachments adds the attachments to the digest and the revision. A rule without any keeps both.
func (c *compiler) digestAttachments() {
	r := c.rule
	if len(r.Attachments) == 0 {
		return
	}
	digests := map[string]any{}
	for _, attachment := range r.Attachments {
		digests[attachment.Kind+"/"+attachment.Name] = attachment.Digest
	}
	r.Digest = object.Digest([]any{r.Digest, digests})
	r.Revision = revisionOf(c.spec, r.Params, digests)
}
