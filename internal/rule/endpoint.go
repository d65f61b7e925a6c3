package rule

import (
	"net/url"
	"path/filepath"
	"time"

	"yamtam.io/kindred/internal/source"
)

const defaultEndpointTimeout = 30 * time.Second

// Endpoint is an outside service. It is stored with each request, so that an
// undo can be sent after the endpoint has left the rule.
type Endpoint struct {
	Name string `json:"name"`
	// URL may be empty, as long as no step calls the endpoint. For one that is made from a Secret, it is a stand-in.
	URL string `json:"url"`
	// Rate is in requests a second; zero is no limit.
	Rate      float64       `json:"rate,omitempty"`
	Timeout   time.Duration `json:"timeout"`
	TokenFile string        `json:"tokenFile,omitempty"`
	CAFile    string        `json:"caFile,omitempty"`
	Auth      *Auth         `json:"auth,omitempty"`
}

func endpointShape() Shape {
	return RecordOf(
		Key{Name: "url", Required: true, Shape: Of(Text), Doc: "The base URL. It may read params, and `secret` if that has a fixed name and namespace."},
		Key{Name: "rate", Shape: Of(Text), Doc: "At most this many requests a second. Default: no limit."},
		Key{Name: "timeout", Shape: Of(Text), Doc: "How long each request may take. Default: 30s."},
		Key{Name: "tokenFile", Shape: Of(Text), Doc: "A file with a bearer token, read for each request."},
		Key{Name: "caFile", Shape: Of(Text), Doc: "The certificates to trust, in place of the system's."},
		Key{Name: "auth", Shape: authShape(), Doc: "Credentials. They are read for each request, and never stored."},
	)
}

// IsServiceURL reports whether requests can be sent to an address.
func IsServiceURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.Fragment == ""
}

func (c *compiler) compileEndpoints(n *source.Node) {
	c.rule.Endpoints = map[string]Endpoint{}
	for _, f := range n.Entries() {
		c.rule.Endpoints[f.Key] = c.compileEndpoint(f.Key, f.Value)
	}
}

func (c *compiler) compileEndpoint(name string, n *source.Node) Endpoint {
	setting := func(key string) any { return c.constant(n.Get(key), "an endpoint") }
	text := func(key string) string {
		value := setting(key)
		s, ok := value.(string)
		if value != nil && !ok {
			c.problems.Addf(n.Get(key).Pos, "`%s` must be a string", key)
		}
		return s
	}
	file := func(key string) string {
		path := text(key)
		if path != "" && !c.rule.mayUsePod() {
			advice := "only a Rule in a rules file can"
			if key == "tokenFile" {
				advice = "name a Secret under `auth`"
			}
			c.problems.Addf(keyPos(n, key), "a rule object cannot use `%s`, which would read a file of kindred's own pod; %s", key, advice)
			return ""
		}
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(c.rule.Dir, path)
		}
		return path
	}
	e := Endpoint{Name: name, Timeout: defaultEndpointTimeout, TokenFile: file("tokenFile"), CAFile: file("caFile"), Auth: c.compileAuth(n)}
	if e.Auth.HasSecretURL() {
		e.URL = e.Auth.standInURL(c.rule)
	} else {
		e.URL = text("url")
		if e.URL != "" && !IsServiceURL(e.URL) {
			c.problems.Addf(n.Get("url").Pos, "the url of endpoint `%s` must look like https://host/path", name)
		}
	}
	if rate := setting("rate"); rate != nil {
		whole, _ := rate.(int64)
		fraction, _ := rate.(float64)
		e.Rate = float64(whole) + fraction
		if e.Rate <= 0 {
			c.problems.Addf(n.Get("rate").Pos, "`rate` is a number of requests a second, above zero")
		}
	}
	if timeout := text("timeout"); timeout != "" {
		var err error
		if e.Timeout, err = time.ParseDuration(timeout); err != nil || e.Timeout <= 0 {
			c.problems.Addf(n.Get("timeout").Pos, "`timeout` must be a duration above zero, such as 30s%s", unknownUnit(timeout))
		}
	}
	return e
}
