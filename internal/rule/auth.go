package rule

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// VarSecret is the data of an endpoint's Secret. Only that endpoint can read it, so a step may have the same name.
const VarSecret = "secret"

// The keys of an Auth's templates. That of a header is AuthHeader and its name.
const (
	AuthURL          = "url"
	AuthBearer       = "bearer"
	AuthUsername     = "basic.username"
	AuthPassword     = "basic.password"
	AuthHeader       = "headers."
	AuthTokenURL     = "oauth2.tokenURL"
	AuthClientID     = "oauth2.clientID"
	AuthClientSecret = "oauth2.clientSecret"
	AuthScopes       = "oauth2.scopes"
	AuthCA           = "tls.ca"
	AuthCert         = "tls.cert"
	AuthKey          = "tls.key"
)

// Auth says how to get an endpoint's credentials. It is a stored format, and its stored fields hold no credential.
type Auth struct {
	// SecretName is empty without a Secret. If the name reads self, the action fills it in for each parent.
	SecretName string `json:"secretName,omitempty"`
	// SecretNamespace is empty for the parent's.
	SecretNamespace string `json:"secretNamespace,omitempty"`
	// Stored holds the templates as text. It has null for a credential that is written out in the rule.
	Stored map[string]json.RawMessage `json:"templates"`
	// Params holds what the templates that are no credentials read of params.
	Params json.RawMessage `json:"params,omitempty"`

	// These are not stored.
	Node      *source.Node              `json:"-"`
	Name      *expr.Template            `json:"-"`
	Templates map[string]*expr.Template `json:"-"`
}

// HasSecretURL reports whether the endpoint's url is made from the Secret. The Auth may be nil.
func (a *Auth) HasSecretURL() bool { return a != nil && a.Stored[AuthURL] != nil }

func authShape() Shape {
	text := func(name, doc string) Key { return Key{Name: name, Shape: Of(Text), Doc: doc} }
	required := func(name, doc string) Key { return Key{Name: name, Required: true, Shape: Of(Text), Doc: doc} }
	return RecordOf(
		Key{Name: "secret", Doc: "The Secret whose data the other keys read as `secret`.", Shape: RecordOf(
			required("name", "The Secret's name. It may read self only if you leave namespace out."),
			text("namespace", "The Secret's namespace. It may read params. Default: the parent's."))},
		text("bearer", "A token for the Authorization header."),
		Key{Name: "basic", Doc: "HTTP basic authentication.", Shape: RecordOf(required("username", "The user."), required("password", "The password."))},
		Key{Name: "headers", Doc: "Headers that hold credentials.", Shape: DictOf(Of(Text))},
		Key{Name: "oauth2", Doc: "Fetches a token with OAuth2 client credentials.", Shape: RecordOf(
			required("tokenURL", "The URL to fetch the token from. It may read secret only if that Secret has a fixed name and namespace."),
			required("clientID", "The client's id."), required("clientSecret", "The client's secret."),
			Key{Name: "scopes", Doc: "The scopes to ask for.", Shape: ListOf(Of(Text)).OrComputed()})},
		Key{Name: "tls", Doc: "Certificates, in PEM.", Shape: RecordOf(
			text("ca", "The certificates to trust, in place of the system's."), text("cert", "The client's certificate."), text("key", "Its private key."))},
	)
}

// compileAuth compiles the auth of an endpoint, and its url if that reads the Secret. It returns nil if there is none.
func (c *compiler) compileAuth(endpoint *source.Node) *Auth {
	n := endpoint.Get("auth")
	if isNull(n) {
		return nil
	}
	a := &Auth{Node: n, Templates: map[string]*expr.Template{}}
	env := c.base.Unknown(func(name string) string {
		if name == VarSecret {
			return "`secret` cannot be read here: name the Secret under `auth.secret`"
		}
		return "`" + name + "` cannot be read here: `auth` may read only params and secret"
	})
	if secret := n.Get("secret"); !isNull(secret) {
		c.compileSecret(a, secret)
		env = env.With(VarSecret)
	}
	add := func(key string, n *source.Node) {
		if !isNull(n) {
			a.Templates[key] = env.Template(n, c.problems)
			if expr.Used(a.Templates[key]) != nil {
				c.problems.Addf(n.Pos, "`auth` cannot use a library, as it is recorded with each call and a library could hold a credential; write the expression out")
			}
			// A step may be called `secret` too, and is not read here.
			c.rule.read(VarParams).Merge(a.Templates[key].Reads()[VarParams])
		}
	}
	if readsSecret(env.Template(endpoint.Get("url"), &source.Problems{})) {
		add(AuthURL, endpoint.Get("url"))
	}
	add(AuthBearer, n.Get("bearer"))
	for _, group := range [...]string{"basic", "headers", "oauth2", "tls"} {
		for _, f := range n.Get(group).Entries() {
			add(group+"."+f.Key, f.Value)
		}
	}
	c.checkAuth(a, endpoint)
	a.store(c.rule)
	return a
}

func readsSecret(t *expr.Template) bool { return t.Reads()[VarSecret] != nil }

func (c *compiler) compileSecret(a *Auth, n *source.Node) {
	namespace := n.Get("namespace")
	value := c.constant(namespace, "the Secret's namespace")
	a.SecretNamespace, _ = value.(string)
	switch own := c.rule.Namespace; {
	case value == nil || value == "":
	case len(validation.IsDNS1123Label(a.SecretNamespace)) > 0:
		c.problems.Addf(namespace.Pos, "the Secret's `namespace` is not a namespace's name")
	case own != "" && a.SecretNamespace != own:
		c.problems.Addf(namespace.Pos, "a %s stays in its own namespace, %s, and cannot reach %s; leave `namespace` out", NamespacedKind, own, a.SecretNamespace)
	}
	a.Name = c.base.With(VarSelf).Unknown(func(name string) string {
		return "`" + name + "` cannot be read here: the Secret's name may read only params and self"
	}).Template(n.Get("name"), c.problems)
	c.rule.recordReads([]Slot{{Template: a.Name}})
	if a.Name.Reads()[VarSelf] == nil {
		a.SecretName, _, _ = a.Name.Text(c.rule.ParamVars()) // The step that needs it reports an error.
	} else if namespace != nil {
		c.problems.Addf(a.Name.Pos(), "the Secret's name may read `self` only if `namespace` is left out, or a parent could choose any Secret of that namespace")
	}
	if a.SecretName != "" && len(validation.IsDNS1123Subdomain(a.SecretName)) > 0 {
		c.problems.Addf(a.Name.Pos(), "%q is not a Secret's name", a.SecretName)
	}
}

func (c *compiler) checkAuth(a *Auth, endpoint *source.Node) {
	n := a.Node
	if len(a.Templates) == 0 {
		c.problems.Addf(keyPos(endpoint, "auth"), "`auth` needs one of bearer, basic, headers, oauth2 and tls")
	}
	for _, key := range [...]string{AuthURL, AuthTokenURL} {
		if t := a.Templates[key]; readsSecret(t) && (a.SecretNamespace == "" || a.Name.Reads()[VarSelf] != nil) {
			c.problems.Addf(t.Pos(), "a URL may read `secret` only if the Secret's name and namespace are both fixed, or a parent could choose the host")
		}
	}
	if value, _ := c.rule.Fixed(a.Templates[AuthTokenURL]); value != nil && value != "" {
		text, _ := value.(string)
		if u, err := url.Parse(text); err != nil || !IsServiceURL(text) || u.User != nil {
			c.problems.Addf(a.Templates[AuthTokenURL].Pos(), "`tokenURL` must look like https://host/path")
		}
	}
	if (a.Templates[AuthCert] == nil) != (a.Templates[AuthKey] == nil) {
		c.problems.Addf(keyPos(n, "tls"), "`cert` and `key` go together")
	}
	if a.Templates[AuthCA] != nil && endpoint.Get("caFile") != nil {
		c.problems.Addf(keyPos(endpoint, "caFile"), "`caFile` and `tls.ca` both say whom to trust; keep one")
	}
	var setters []string
	for _, f := range slices.Concat(endpoint.Entries(), n.Entries(), n.Get("headers").Entries()) {
		if slices.Contains([]string{"tokenFile", "bearer", "basic", "oauth2"}, f.Key) || strings.EqualFold(f.Key, "Authorization") {
			setters = append(setters, f.Key)
		}
	}
	if len(setters) > 1 {
		c.problems.Addf(keyPos(endpoint, "auth"), "`%s` and `%s` both set the Authorization header; keep one", setters[0], setters[1])
	}
	for _, f := range n.Get("headers").Entries() {
		isReserved := slices.Contains([]string{"host", "content-length", "transfer-encoding", "connection", "idempotency-key"}, strings.ToLower(f.Key))
		if isReserved || !httpguts.ValidHeaderFieldName(f.Key) {
			c.problems.Addf(f.Pos, "`auth` cannot set a header named %q", f.Key)
		}
	}
}

var confidentialHeader = regexp.MustCompile(`(?i)key|token|secret|pass|auth|cookie|cred|session|sign`)

// IsConfidential reports whether the template with that key gives a credential, as opposed to an address or a name.
func (a *Auth) IsConfidential(key string) bool {
	if name, isHeader := strings.CutPrefix(key, AuthHeader); isHeader {
		// A plain header beside a credential is most likely the account's name.
		return confidentialHeader.MatchString(name) || readsSecret(a.Templates[key]) || !a.hasClearCredential()
	}
	if key == AuthUsername {
		// Some services take their key as the user, with any password.
		return !readsSecret(a.Templates[AuthPassword])
	}
	return slices.Contains([]string{AuthBearer, AuthPassword, AuthClientSecret, AuthKey}, key)
}

// hasClearCredential reports whether there is a credential other than a header that is written out or comes from params.
func (a *Auth) hasClearCredential() bool {
	for key, t := range a.Templates {
		if (strings.HasPrefix(key, AuthHeader) && readsSecret(t)) || slices.Contains([]string{AuthBearer, AuthPassword, AuthClientSecret}, key) {
			return true
		}
	}
	return false
}

// store fills in the stored fields. What was parsed or rendered as JSON always encodes.
func (a *Auth) store(r *Rule) {
	a.Stored = map[string]json.RawMessage{}
	public, confidential := &object.Projection{}, &object.Projection{}
	for key, t := range a.Templates {
		text := t.Node().JSON()
		value, isFixed := r.Fixed(t)
		switch isConfidential := a.IsConfidential(key); {
		case isConfidential && len(t.Reads()) == 0 && value != "":
			text = nil
		case isConfidential && !readsSecret(t):
			confidential.Merge(t.Reads()[VarParams])
		case isConfidential:
		case isFixed:
			text = literal(value)
		default:
			public.Merge(t.Reads()[VarParams])
		}
		a.Stored[key], _ = json.Marshal(text)
	}
	if len(public.Keys()) > 0 && !public.Overlaps(confidential) {
		a.Params, _ = json.Marshal(public.Apply(r.Params))
	}
}

// literal returns the template that gives a text, or a list of them.
func literal(value any) any {
	switch v := value.(type) {
	case string:
		return strings.ReplaceAll(v, "${", "$${")
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = literal(item)
		}
		return items
	}
	return value
}

// standInURL identifies a url that is made from the Secret, whatever that holds. Records store it.
func (a *Auth) standInURL(r *Rule) string {
	t := a.Templates[AuthURL]
	return "secret://" + a.SecretNamespace + "/" + a.SecretName + "/" + object.Digest([]any{t.Node().JSON(), t.Reads()[VarParams].Apply(r.Params)})
}
