// Package webhook has the real API server call kindred's webhooks.
package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{NoExamples: true, NoControllers: true})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

const (
	mutating   = "MutatingWebhookConfiguration"
	validating = "ValidatingWebhookConfiguration"
	secretName = "kindred-webhook-tls"
)

// guard is a rule that refuses the ConfigMaps which hold the key `bad`.
const guard = `
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: guard}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, selector: guarded}
  steps: [{id: one, value: 1}]
  admission:
    checks:
      - check: ${!self.?data.?bad.hasValue()}
        message: that is bad
`

const (
	goodMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: m, labels: {guarded: "yes"}}}`
	badMap  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: m, labels: {guarded: "yes"}}, data: {bad: "yes"}}`
)

func configuration(k *harness.Kindred) string { return "kindred-" + k.StateNamespace }

// try creates an object in a dry run.
func try(e *harness.Env, text string) (object.Object, error) { return e.DryRunCreate(e.Object(text)) }

// refusal is nil if err is the webhook's own refusal, with that text.
func refusal(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), "denied the request") || !strings.Contains(err.Error(), text) {
		return errors.Join(fmt.Errorf("want a refusal with %q", text), err)
	}
	return nil
}

// waitRefused waits, as the API server takes a moment to see a configuration.
func waitRefused(e *harness.Env, manifest, text string) {
	e.T.Helper()
	e.Eventually("a refusal", func() error {
		_, err := try(e, manifest)
		return refusal(err, text)
	})
}

func waitAccepted(e *harness.Env, manifest string, checks ...harness.Check) {
	e.T.Helper()
	e.Eventually("the object to be accepted", func() error {
		o, err := try(e, manifest)
		for _, check := range checks {
			if err == nil {
				err = check(o)
			}
		}
		return err
	})
}

func address(k *harness.Kindred) (hostPort string) {
	for _, arg := range k.Args {
		if value, ok := strings.CutPrefix(arg, "--webhook-bind-address="); ok {
			hostPort = value
		}
	}
	return hostPort
}

func bundleOf(configuration object.Object) []byte {
	bundle, _ := base64.StdEncoding.DecodeString(configuration.Maps("webhooks")[0].Text("clientConfig", "caBundle"))
	return bundle
}

func trusting(bundle []byte, host string) *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return &tls.Config{RootCAs: pool, ServerName: host}
}

// handshake makes a new connection, which the API server seldom does.
func handshake(k *harness.Kindred, bundle []byte, host string) error {
	conn, err := tls.Dial("tcp", address(k), trusting(bundle, host))
	if err != nil {
		return err
	}
	return conn.Close()
}
