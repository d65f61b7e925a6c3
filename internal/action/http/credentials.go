package http

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/rule"
)

// Records hold digests that leave these headers out, so a change of either pattern needs a migration.
var (
	credentialName = regexp.MustCompile(`(?i)^cookie$|authorization$|(api|auth|access|secret|subscription|application)[-_]?key$|(api|auth|access|private|security|session|vault)[-_]?token$`)
	// likelyName is the name of a credential if its value is made from a Secret.
	likelyName = regexp.MustCompile(`(?i)(^|[-_])(token|secret|password|auth|authentication|credentials?|session)($|[-_])`)
)

func isCredential(name string, fromSecret bool) bool {
	return credentialName.MatchString(name) || (fromSecret && likelyName.MatchString(name))
}

// withoutUser returns a URL without its user and password.
func withoutUser(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}

func sameService(a, b string) bool { return withoutUser(a) == withoutUser(b) }

// headerTemplates returns a template for each header, or one for all under "" if their names are computed.
func (f *requestTemplate) headerTemplates() map[string]*expr.Template {
	keys, isMap := f.headers.Keys()
	if !isMap || slices.ContainsFunc(keys, func(key string) bool { return headerProblem(key) != "" }) {
		return map[string]*expr.Template{"": f.headers}
	}
	templates := map[string]*expr.Template{}
	for _, key := range keys {
		templates[http.CanonicalHeaderKey(key)] = f.headers.Field(key)
	}
	return templates
}

// credentials renders the headers that are credentials. It leaves out those that have no value now,
// and fails only if one is about to have it, or if the pass may evaluate nothing more.
func (f *requestTemplate) credentials(r *action.Run) (map[string]string, error) {
	if f == nil || f.headers == nil {
		return nil, nil
	}
	found := map[string]string{}
	for name, t := range f.headerTemplates() {
		fromSecret := r.IsSecret(t)
		var rendered request
		var err error
		switch {
		case name == "":
			err = f.renderHeaders(r.Vars, &rendered)
		case isCredential(name, fromSecret):
			var value any
			if value, err = t.JSON(r.Vars); err == nil {
				err = f.setHeaders(map[string]any{name: value}, &rendered)
			}
		}
		if wait, ok := errors.AsType[*action.Wait](err); ok && wait.Brief {
			return nil, wait
		}
		if expr.IsStopped(err) {
			return nil, err
		}
		for name, value := range rendered.Headers {
			if err == nil && isCredential(name, fromSecret) {
				found[name] = value
			}
		}
	}
	return found, nil
}

// hasSecretsOnlyInCredentials reports whether all that the request holds of Secrets can be masked in an answer.
func (f *requestTemplate) hasSecretsOnlyInCredentials(r *action.Run) bool {
	others := []*expr.Template{f.method, f.path, f.query, f.body, f.form, f.text}
	if f.headers != nil {
		for name, t := range f.headerTemplates() {
			if !isCredential(name, true) {
				others = append(others, t)
			}
		}
	}
	return !slices.ContainsFunc(others, r.IsSecret)
}

// credentials are the headers that a step would now send to the service at url.
type credentials struct {
	url string
	// auth is nil if the endpoint has none, or if its Secret cannot be named now.
	auth          *rule.Auth
	request, undo map[string]string
}

func (s *step) currentCredentials(r *action.Run) (credentials, error) {
	c := credentials{url: s.endpoint.URL}
	endpoint, err := endpointFor(r, s.endpoint)
	if err == nil {
		c.auth = endpoint.Auth
	}
	if c.request, err = s.request.credentials(r); err != nil {
		return c, err
	}
	c.undo, err = s.undo.credentials(r)
	return c, err
}

// renew gives a stored request the current credentials, unless it goes to another service.
func (c credentials) renew(q *request, headers map[string]string) {
	if q == nil || !sameService(q.Endpoint.URL, c.url) {
		return
	}
	if c.auth != nil {
		if q.Endpoint.Auth == nil {
			// It takes the place of the recorded ones, which would make this undo differ from the next.
			q.Headers = q.anonymous().Headers
		}
		q.Endpoint.URL, q.Endpoint.Auth = c.url, c.auth
	}
	if len(headers) == 0 {
		return
	}
	if q.Headers == nil {
		q.Headers = map[string]string{}
	}
	maps.Copy(q.Headers, headers)
}

func (c credentials) renewAll(st *state) {
	if st.Done != nil {
		c.renew(st.Done.Undo, c.undo)
	}
	for _, d := range append(slices.Clip(st.Undos), pendingUndo{Resend: st.Pending}) {
		c.renew(d.Undo, c.undo)
		if d.Resend != nil {
			c.renew(d.Resend.Request, c.request)
			c.renew(d.Resend.Undo, c.undo)
		}
	}
}

// withCurrentCredentials returns a copy of an undo with the credentials that the rule's steps now have for its
// endpoint. It returns nil if they are the same, or if those steps disagree on one or cannot tell it.
func withCurrentCredentials(r *action.Run, undo *request) (*request, error) {
	agreed := map[string]string{}
	for _, other := range r.Rule.Steps {
		s, ok := other.Action.(*step)
		if !ok || s.endpoint.Name != undo.Endpoint.Name || !sameService(s.endpoint.URL, undo.Endpoint.URL) {
			continue
		}
		template := cmp.Or(s.undo, s.request)
		if template.headers == nil {
			continue
		}
		run := *r
		run.Step = other
		current, err := template.credentials(&run)
		if err != nil {
			return nil, err
		}
		headers := template.headerTemplates()
		for name := range undo.Headers {
			value, found := current[name]
			if !found && isCredential(name, undo.Secret) && cmp.Or(headers[name], headers[""]) != nil {
				return nil, nil
			}
			if !found {
				continue
			}
			if earlier, seen := agreed[name]; seen && earlier != value {
				return nil, nil
			}
			agreed[name] = value
		}
	}
	renewed := *undo
	renewed.Headers = maps.Clone(undo.Headers)
	maps.Copy(renewed.Headers, agreed)
	if maps.Equal(renewed.Headers, undo.Headers) {
		return nil, nil
	}
	return &renewed, nil
}
