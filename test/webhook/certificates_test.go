package webhook

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

const loopback = "127.0.0.1"

// selfSigned makes a certificate that can serve, and be a CA.
func selfSigned(t *testing.T, from, until time.Time) (certificate, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	der, errCertificate := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, errKey := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(errCertificate, errKey); err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
}

// unbroken waits for something, and fails the test if the webhook misses one call meanwhile.
func unbroken(e *harness.Env, what string, done func() error) {
	e.T.Helper()
	call := func() error {
		_, err := try(e, badMap)
		return refusal(err, "that is bad")
	}
	e.Eventually(what, func() error {
		if err := call(); err != nil {
			e.T.Fatalf("waiting for %s: %v", what, err)
		}
		return done()
	})
	e.Consistently("the webhook to answer", call)
}

func TestRotation(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	k := e.Start(harness.Operator{Text: guard, Webhook: true})
	state := e.In(k.StateNamespace)
	waitRefused(e, badMap, "that is bad")
	registered := func() []byte { return bundleOf(e.Get(validating, configuration(k))) }
	plant := func(from, until time.Time) []byte {
		certificate, key := selfSigned(t, from, until)
		state.ApplyObjects(object.Object{
			"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": secretName}, "type": "kubernetes.io/tls",
			"stringData": map[string]any{"tls.crt": string(certificate), "tls.key": string(key), "ca.crt": string(certificate)},
		})
		return certificate
	}
	trusted := func(certificate []byte) {
		e.Eventually("the planted CA to be registered", func() error {
			if !bytes.Contains(registered(), certificate) {
				return errors.New("it is not")
			}
			return nil
		})
		waitRefused(e, badMap, "that is bad")
	}

	// Two thirds of its life are over in four seconds.
	due := time.Now().Add(4 * time.Second)
	old := plant(due.Add(-2*time.Hour), due.Add(time.Hour))
	trusted(old)
	var successor []byte
	unbroken(e, "a new CA", func() error {
		successor, _ = bytes.CutSuffix(registered(), old)
		if len(successor) == 0 {
			return errors.New("the bundle has only the old one")
		}
		return nil
	})
	if err := errors.Join(handshake(k, old, loopback), handshake(k, successor, loopback)); err != nil {
		t.Errorf("either CA alone must do: %v", err)
	}

	state.Delete("Secret", secretName)
	unbroken(e, "the deleted CA to be revoked", func() error {
		if bytes.Contains(registered(), successor) {
			return errors.New("it is still trusted")
		}
		return nil
	})

	k.Stop()
	expired := plant(time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour))
	k.Start()
	trusted(expired)
}

func TestReplicasRace(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	state, front := e.NewNamespace(), e.FreeAddress()
	// No replica's first write of the Secret gets through until all have sent theirs.
	const count = 3
	var arrived sync.WaitGroup
	arrived.Add(count)
	var replicas []*harness.Kindred
	for _, bind := range [count]string{e.FreeAddress(), e.FreeAddress(), front} {
		meet := sync.OnceFunc(func() { arrived.Done(); arrived.Wait() })
		replicas = append(replicas, e.Start(harness.Operator{
			Text: guard, StateNamespace: state.Namespace, Probes: true,
			Flags: []string{"--leader-elect", "--webhook-url=https://" + front, "--webhook-bind-address=" + bind},
			Proxy: func(server http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, secretName) {
						meet()
					}
					server.ServeHTTP(w, r)
				})
			},
		}))
	}
	var stored plane.Requests
	for _, k := range replicas {
		k.WaitReady()
		if err := handshake(k, bundleOf(e.Get(validating, configuration(k))), loopback); err != nil {
			t.Error(err)
		}
		stored = append(stored, k.Requests().Writes().To("secrets").Where(func(r plane.Request) bool { return r.Code < 300 })...)
	}
	if len(stored) != 1 {
		t.Errorf("want the Secret stored once, got:%s", stored)
	}
	waitRefused(e, badMap, "that is bad")
}

func TestStandby(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	leader := e.Start(harness.Operator{Text: guard, Flags: []string{"--leader-elect", "--webhook-bind-address=0"}})
	leader.WaitLog("neither served nor registered")
	leader.WaitLog("watching")
	e.Start(harness.Operator{Text: guard, Webhook: true, StateNamespace: leader.StateNamespace, Flags: []string{"--leader-elect"}})
	waitRefused(e, badMap, "that is bad")
}

func TestCertDir(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	dir := t.TempDir()
	if r := e.Kindred("run", "--rules", e.File("guard.yaml", guard), "--tls-cert-dir", dir, "--health-probe-bind-address=0", "--metrics-bind-address=0",
		"--webhook-bind-address=127.0.0.1:0"); r.Code != 1 || !strings.Contains(r.Stderr, "must hold tls.crt") {
		t.Errorf("with an empty folder: %s", r)
	}
	renew := func() []byte {
		certificate, key := selfSigned(t, time.Now().Add(-time.Hour), time.Now().Add(time.Hour))
		harness.WriteFile(t, filepath.Join(dir, "ca.crt"), string(certificate))
		harness.WriteFile(t, filepath.Join(dir, "tls.key"), string(key))
		harness.WriteFile(t, filepath.Join(dir, "tls.crt"), string(certificate))
		return certificate
	}
	renew()
	k := e.Start(harness.Operator{Text: guard, Webhook: true, Flags: []string{"--tls-cert-dir=" + dir}})
	waitRefused(e, badMap, "that is bad")

	harness.WriteFile(t, filepath.Join(dir, "tls.crt"), "half written")
	k.WaitLog("cannot use --tls-cert-dir")
	second := renew()
	unbroken(e, "the new certificate", func() error { return handshake(k, second, loopback) })
	k.QuietAfterRestart()
	if secrets := e.In(k.StateNamespace).Names("Secret", ""); len(secrets) > 0 {
		t.Errorf("it made the Secrets %v", secrets)
	}
}
