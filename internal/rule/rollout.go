package rule

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

const (
	// DefaultRolloutTimeout is how long a moved parent may take to be ready again.
	DefaultRolloutTimeout = 10 * time.Minute
	revisionLength        = 10
)

var revisionPattern = regexp.MustCompile(`^[0-9a-f]{10}$`)

// Rollout says how a change of the rule reaches its parents.
type Rollout struct {
	// MaxDeletions is nil if the rule sets none.
	MaxDeletions *int
	// MaxUnavailable is zero for no limit. With IsPercent, it is a share of the parents.
	MaxUnavailable int
	IsPercent      bool
	// First is nil if no parents go first.
	First   labels.Selector
	Timeout time.Duration
	// Approve is the revision that may pass MaxDeletions.
	Approve string
}

// IsPaced reports whether parents move a few at a time, and one that fails halts the rest.
func (r *Rollout) IsPaced() bool { return r != nil && (r.MaxUnavailable > 0 || r.First != nil) }

// Unavailable returns how many of some parents may be moved and not ready again.
func (r *Rollout) Unavailable(parents int) int {
	switch {
	case r == nil || r.MaxUnavailable == 0:
		return parents
	case r.IsPercent:
		return max((parents*r.MaxUnavailable+99)/100, 1)
	}
	return r.MaxUnavailable
}

// DeletionLimit returns the rule's maxDeletions, or else fallback. Nil is no limit.
func (r *Rule) DeletionLimit(fallback *int) *int {
	if r.Rollout == nil {
		return fallback
	}
	return cmp.Or(r.Rollout.MaxDeletions, fallback)
}

// IsApproved reports whether the rule approves its own revision.
func (r *Rule) IsApproved() bool { return r.Rollout != nil && r.Rollout.Approve == r.Revision }

func rolloutShape() Shape {
	return RecordOf(
		Key{Name: "maxDeletions", Shape: Of(Count), Doc: "A change that would delete, replace or undo more than this waits for approval."},
		Key{Name: "maxUnavailable", Shape: Of(Any), Doc: "How many parents may be on the new revision and not ready again: a number, or a share such as 10%."},
		Key{Name: "first", Shape: Of(Any), Doc: "A label selector: these parents go first, and all must be ready before the rest."},
		Key{Name: "timeout", Shape: Of(Duration), Doc: "How long one parent may take to be ready again. Default: 10m."},
		Key{Name: "approve", Shape: Of(Any), Doc: "The revision that you approve. It may remove more than maxDeletions allows."},
	)
}

func (c *compiler) compileRollout(n *source.Node) {
	if isNull(n) {
		return
	}
	r := &Rollout{Timeout: DurationOf(n.Get("timeout"), DefaultRolloutTimeout)}
	c.rule.Rollout = r
	if limit, ok := n.Get("maxDeletions").JSON().(int64); ok {
		r.MaxDeletions = new(int(limit))
	}
	if limit := n.Get("maxUnavailable"); !isNull(limit) {
		count, _ := limit.JSON().(int64)
		r.MaxUnavailable = int(count)
		if share, isPercent := strings.CutSuffix(limit.Text(), "%"); isPercent {
			r.MaxUnavailable, _ = strconv.Atoi(share)
			r.IsPercent = true
		}
		if r.MaxUnavailable < 1 || (r.IsPercent && r.MaxUnavailable > 100) {
			c.problems.Addf(limit.Pos, "`maxUnavailable` is a whole number from 1, or a share from 1%% to 100%%")
		}
	}
	if first := n.Get("first"); !isNull(first) {
		selector, err := Selector(first.JSON())
		switch {
		case err != nil:
			c.problems.Addf(first.Pos, "`first` is a label selector, such as env=staging: %v", err)
		case selector.Empty():
			c.problems.Addf(first.Pos, "`first` is empty, and would select every parent; leave it out")
		default:
			r.First = selector
		}
	}
	if approve := n.Get("approve"); !isNull(approve) {
		r.Approve = approve.Text()
		if !revisionPattern.MatchString(r.Approve) {
			c.problems.Addf(approve.Pos, "`approve` is a revision: the %d characters that `kindred diff --summary` prints", revisionLength)
		}
	}
}

// revisionOf returns the digest of what a rule does. Users approve it and kindred stores it, so it may never change.
func revisionOf(spec *source.Node, params, attachments map[string]any) string {
	content := map[string]any{}
	fields, _ := spec.JSON().(map[string]any)
	maps.Copy(content, fields)
	delete(content, "rollout")
	delete(content, "suspend")
	content["params"] = params
	if len(attachments) > 0 {
		content["$attachments"] = attachments
	}
	digest := object.Digest(content)
	// A revision that looks like a number would need quotes in YAML.
	return string(rune('a'+digest[revisionLength]%6)) + digest[1:revisionLength]
}
