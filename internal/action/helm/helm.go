// Package helm is the action that renders a Helm chart with the real `helm template`. Helm gets no
// cluster, network or plug-in, and a parent's values only as a document on its standard input.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// Type returns the action for the registry.
func Type() action.Type {
	return action.Type{Syntax: rule.Syntax{
		Key: rule.Key{Name: "helm", Doc: "Renders a Helm chart. The step's value is the list of its manifests.", Shape: rule.RecordOf(
			rule.Key{Name: "chart", Required: true, Shape: rule.Of(rule.Word), Doc: "The chart's folder or archive, relative to the rule's folder."},
			rule.Key{Name: "values", Shape: rule.DictOf(rule.Of(rule.Any)).OrComputed(), Doc: "A template for the chart's values."},
			rule.Key{Name: "name", Shape: rule.Of(rule.Text), Doc: "The release's name. Default: the parent's."},
			rule.Key{Name: "namespace", Shape: rule.Of(rule.Text), Doc: "The release's namespace. Default: the parent's, or else `default`."},
			rule.Key{Name: "hooks", Shape: rule.Of(rule.Word), Doc: "`skip` leaves the chart's hooks out. Default: `fail`."},
			rule.Key{Name: "timeout", Shape: rule.Of(rule.Duration), Doc: "How long one run of helm may take. Default: 30s."},
		)},
		UsesPod: true,
		Parse:   parse,
	}}
}

type step struct {
	pos                     source.Pos
	chart                   *renderer
	digest                  string
	values, name, namespace *expr.Template
	skipsHooks              bool
	timeout                 time.Duration
}

func parse(scope *rule.Scope, node *source.Node) rule.Action {
	n := node.Get("helm")
	s := &step{
		pos: n.Pos, values: scope.Template(n.Get("values")), name: scope.Text(n.Get("name")), namespace: scope.Text(n.Get("namespace")),
		timeout: rule.DurationOf(n.Get("timeout"), defaultTimeout),
	}
	switch hooks := n.Get("hooks"); hooks.Text() {
	case "", "fail":
	case "skip":
		s.skipsHooks = true
	default:
		scope.Problemf(hooks.Pos, "`hooks` is `skip` or `fail`: kindred does not run a chart's hooks")
	}
	if chart := n.Get("chart"); chart.Text() != "" && !strings.Contains(chart.Text(), "${") {
		s.pos = chart.Pos
		if err := s.attach(scope, chart.Text()); err != nil {
			scope.Problemf(chart.Pos, "%s", err)
		}
	}
	return s
}

// attach makes the chart part of the rule. That of a stored revision goes before the disk.
func (s *step) attach(scope *rule.Scope, name string) error {
	attachment, isStored := rule.FindAttachment(scope.Options.Attachments, rule.ChartKind, name)
	var chart *Chart
	var err error
	if isStored {
		chart, err = Unpack(attachment.Data)
	} else {
		attachment = rule.Attachment{Kind: rule.ChartKind, Name: name, File: locate(scope.Rule.Dir, name)}
		chart, err = Read(attachment.File)
	}
	if err != nil && strings.Contains(name, "://") {
		return errors.New("`chart` is a folder or an archive beside the rule: fetch it with `helm pull`")
	}
	if err != nil {
		return err
	}
	if !isStored {
		attachment.Data = chart.Archive()
		attachment.Digest = chart.Digest()
		if err := chart.Check(context.Background()); err != nil {
			return fmt.Errorf("the chart %s cannot be rendered: %w", attachment.File, err)
		}
	}
	scope.Rule.Attach(attachment)
	s.chart = newRenderer(chart)
	s.digest = attachment.Digest
	return nil
}

func locate(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func (*step) Needs() rule.Needs { return rule.Needs{YieldsList: true} }

func (s *step) Run(ctx context.Context, r *action.Run) (action.Result, error) {
	release, err := s.release(ctx, r)
	if err != nil {
		return action.Result{}, err
	}
	values, err := encodeValues(release.Values)
	if err != nil {
		return action.Result{}, err
	}
	key := []any{s.digest, release.Name, release.Namespace, string(values), s.skipsHooks, release.Capabilities.Version}
	// A new CRD somewhere in the cluster concerns only the charts that ask.
	if s.chart.asksForAPIs || bytes.Contains(values, []byte(apiVersionsField)) {
		key = append(key, release.Capabilities.Digest)
	}
	setsNamespace := release.Namespace != r.Parent.ID.Namespace
	reply, err := r.Call(ctx, action.Call{
		Key: object.Digest(key), Title: "helm", Pure: true, NeedsReply: true,
		Do: func(ctx context.Context) (any, error) { return s.render(ctx, release, setsNamespace) },
	})
	if err != nil {
		return action.Result{}, err
	}
	if refusal, ok := reply.Value.(string); ok {
		return action.Result{}, action.Mistakef(s.pos, "%s", refusal)
	}
	return r.Documents(reply.Value), nil
}

func (s *step) release(ctx context.Context, r *action.Run) (Release, error) {
	name, err := r.Required(s.name, "release's name")
	if err != nil {
		return Release{}, err
	}
	namespace, err := r.Required(s.namespace, "release's namespace")
	if err != nil {
		return Release{}, err
	}
	release := Release{
		Name: cmp.Or(name, r.Parent.ID.Name), Namespace: cmp.Or(namespace, r.Parent.ID.Namespace, "default"),
		SkipsHooks: s.skipsHooks, Timeout: s.timeout,
	}
	if err := release.check(r.Quotable); err != nil {
		return Release{}, action.Mistakef(s.pos, "%w", err)
	}
	values, err := s.values.JSON(r.Vars)
	if err != nil {
		return Release{}, err
	}
	release.Values, _ = values.(map[string]any)
	if values != nil && release.Values == nil {
		return Release{}, action.Mistakef(s.values.Pos(), "the values must be a map")
	}
	release.Capabilities, err = r.Client.Capabilities(ctx)
	return release, err
}

// render returns the manifests, or the text of a Refusal. That is a reply and not an
// error, so that it is not tried again until a random value happens to come out twice.
func (s *step) render(ctx context.Context, release Release, setsNamespace bool) (any, error) {
	objects, err := s.chart.render(ctx, release)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return string(refusal), nil
	}
	if err != nil {
		return nil, action.Mistakef(s.pos, "%w", err)
	}
	manifests := make([]any, len(objects))
	for i, o := range objects {
		// `apply` would choose the parent's namespace. It ignores that of a cluster-scoped kind.
		if setsNamespace && o.Text("metadata", "namespace") == "" {
			o.Set(release.Namespace, "metadata", "namespace")
		}
		manifests[i] = map[string]any(o)
	}
	return manifests, nil
}
