package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

const (
	// timeoutSeconds is how long the API server waits, and answerWithin leaves time to tell it.
	timeoutSeconds = 10
	answerWithin   = 8 * time.Second
	maxReasons     = 10
)

// handler answers reviews.
type handler struct {
	log     *slog.Logger
	actions action.Registry
	rules   func() []*rule.Rule
	// catalog describes the kinds in some groups and versions, as far as they are known.
	catalog func(context.Context, ...kschema.GroupVersion) *schema.Catalog
}

func (h *handler) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+pathDefault+"{rule}", h.admission(h.fillIn))
	mux.Handle("POST "+pathCheck+"{rule}", h.admission(h.check))
	mux.Handle("POST "+pathConvert+"{rule}", reviews("apiextensions.k8s.io/v1", "ConversionReview", maxConversionReview, h.conversion))
	return mux
}

func (h *handler) rule(r *http.Request) *rule.Rule {
	rules := h.rules()
	if i := slices.IndexFunc(rules, func(candidate *rule.Rule) bool { return candidate.Name == r.PathValue("rule") }); i >= 0 {
		return rules[i]
	}
	return nil
}

// admission serves a phase. judge returns its reasons to refuse, if it has any.
func (h *handler) admission(judge func(context.Context, *write, *admissionResponse) []string) http.Handler {
	answer := func(r *http.Request, request *admissionRequest) (*admissionResponse, error) {
		response, found := &admissionResponse{UID: request.UID, Allowed: true}, h.rule(r)
		switch {
		case request.UID == "":
			return nil, errors.New("it has no request.uid")
		case request.SubResource != "" || request.Operation == "DELETE" || request.Operation == "CONNECT":
			return response, nil
		case request.Object == nil:
			return nil, errors.New("it has no request.object")
		case found == nil:
			// The rule has just gone, or has not reached this replica yet.
			response.Warnings = []string{fmt.Sprintf("kindred has no rule %q, and has not looked at this object", r.PathValue("rule"))}
			return response, nil
		}
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()
		parent, old := object.Object(request.Object), object.Object(request.OldObject)
		parentSchema := h.catalog(ctx, found.Watch.GroupVersion).Schema(parent.GVK())
		parentSchema.Doubles(parent)
		if old != nil {
			parentSchema.Doubles(old)
		}
		w := newWrite(ctx, found, parent, old, time.Now())
		if !w.concernsRule() {
			return response, nil
		}
		if reasons := judge(ctx, w, response); len(reasons) > 0 {
			if len(reasons) > maxReasons {
				reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
			}
			response.Allowed, response.Status = false, &status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Message: strings.Join(reasons, "; ")}
			h.log.Debug("refused a parent", "rule", found.Name, "parent", parent.ID().Key.String(), "reason", response.Status.Message)
		}
		return response, nil
	}
	return reviews("admission.k8s.io/v1", "AdmissionReview", maxAdmissionReview, answer)
}

func (*handler) fillIn(_ context.Context, w *write, response *admissionResponse) []string {
	patch, warnings, err := w.defaults()
	response.Warnings = warnings
	if len(patch) > 0 {
		response.PatchType = "JSONPatch"
		response.Patch, err = json.Marshal(patch)
	}
	if err != nil {
		return []string{"a default cannot be filled in: " + w.explain(err)}
	}
	return nil
}

func (h *handler) check(ctx context.Context, w *write, response *admissionResponse) []string {
	// A check's own message says more than the failure that it foresees.
	if reasons := w.failedChecks(); len(reasons) > 0 || !w.rule.Admission.Render {
		return reasons
	}
	versions := []kschema.GroupVersion{w.rule.Watch.GroupVersion}
	for _, step := range w.rule.Steps {
		for _, use := range slices.Concat(step.Needs.Children, step.Needs.Lookups, step.Needs.Patched()) {
			versions = append(versions, use.GroupVersion())
		}
	}
	reasons, warning := w.failedSteps(ctx, h.actions, h.catalog(ctx, versions...))
	if warning != "" {
		response.Warnings = []string{warning}
	}
	return reasons
}

func (h *handler) conversion(r *http.Request, request *conversionRequest) (*conversionResponse, error) {
	to, err := kschema.ParseGroupVersion(request.DesiredAPIVersion)
	if request.UID == "" || err != nil || to.Version == "" {
		return nil, errors.New("it needs request.uid and a valid request.desiredAPIVersion")
	}
	failure := func(err error) (*conversionResponse, error) {
		h.log.Warn("a conversion failed", "error", err)
		return &conversionResponse{UID: request.UID, Result: status{Status: metav1.StatusFailure, Message: err.Error()}}, nil
	}
	found := h.rule(r)
	if found == nil || !converts(found) {
		return failure(fmt.Errorf("kindred has no rule %q with conversions; put it back, or take spec.conversion out of the CRD", r.PathValue("rule")))
	}
	var sources []kschema.GroupVersion
	for _, c := range found.Conversions {
		sources = append(sources, kschema.GroupVersion{Group: found.Watch.GroupVersion.Group, Version: c.From})
	}
	catalog := h.catalog(r.Context(), sources...)
	for i, data := range request.Objects {
		var o map[string]any
		if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &o); err != nil || o == nil {
			return nil, fmt.Errorf("request.objects[%d] is not an object", i)
		}
		converted, err := convert(r.Context(), found, catalog, o, to)
		if err == nil {
			request.Objects[i], err = json.Marshal(converted)
		}
		if err != nil {
			return failure(err)
		}
	}
	return &conversionResponse{UID: request.UID, ConvertedObjects: request.Objects, Result: status{Status: metav1.StatusSuccess}}, nil
}
