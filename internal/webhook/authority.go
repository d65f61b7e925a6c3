package webhook

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"time"

	"yamtam.io/kindred/internal/object"
)

const (
	authorityLife = 365 * 24 * time.Hour
	// clockSkew is how far behind ours an API server's clock may be.
	clockSkew = time.Hour
)

// The files of a certificate folder, and the keys of the Secret.
const (
	keyCertificate = "tls.crt"
	keyPrivate     = "tls.key"
	keyBundle      = "ca.crt"
)

var errNotAuthority = errors.New("its certificate is not a CA's")

// authority is the CA from which each replica issues its own serving certificate.
//
// Rotation needs no timing. A new authority is also signed by the one before it,
// so an API server that has only the old bundle accepts the new certificates; and
// the new bundle holds both, so one that has it accepts a replica that is behind.
type authority struct {
	certificate *x509.Certificate
	key         crypto.PrivateKey
	// crossSigned holds the authority's certificate as signed by its predecessor, if it had one.
	crossSigned [][]byte
	bundle      []byte
}

// newAuthority makes the successor of previous, which may be nil. Its bundle holds only itself.
func newAuthority(previous *authority, now time.Time) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "kindred webhook CA " + rand.Text()[:8]},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	a := &authority{key: key, bundle: encodeCertificates(der)}
	if a.certificate, err = x509.ParseCertificate(der); err != nil || previous == nil {
		return a, err
	}
	crossSigned, err := x509.CreateCertificate(rand.Reader, template, previous.certificate, key.Public(), previous.key)
	a.crossSigned = [][]byte{crossSigned}
	return a, err
}

// rotated makes a successor whose bundle holds a too.
func (a *authority) rotated(now time.Time) (*authority, error) {
	next, err := newAuthority(a, now)
	if err == nil {
		next.bundle = slices.Concat(next.bundle, encodeCertificates(a.certificate.Raw))
	}
	return next, err
}

// isDue reports whether two thirds of the authority's life are over.
func (a *authority) isDue(now time.Time) bool {
	return a.certificate.NotAfter.Sub(now) < a.certificate.NotAfter.Sub(a.certificate.NotBefore)/3
}

// issue makes a serving certificate that lasts as long as the authority.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "kindred"},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: append([][]byte{der}, a.crossSigned...), PrivateKey: key}, nil
}

// data returns the Secret's data. It is a stored format.
func (a *authority) data() (map[string]any, error) {
	key, err := x509.MarshalPKCS8PrivateKey(a.key)
	encode := base64.StdEncoding.EncodeToString
	return map[string]any{
		keyCertificate: encode(encodeCertificates(append([][]byte{a.certificate.Raw}, a.crossSigned...)...)),
		keyPrivate:     encode(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		keyBundle:      encode(a.bundle),
	}, err
}

func parseAuthority(data object.Object) (*authority, error) {
	pair, err := tls.X509KeyPair(decode(data.Text(keyCertificate)), decode(data.Text(keyPrivate)))
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errNotAuthority
	}
	a := &authority{certificate: pair.Leaf, key: pair.PrivateKey, crossSigned: pair.Certificate[1:], bundle: decode(data.Text(keyBundle))}
	if own := encodeCertificates(pair.Leaf.Raw); !holds(a.bundle, own) {
		a.bundle = own
	}
	return a, nil
}

func encodeCertificates(ders ...[]byte) (text []byte) {
	for _, der := range ders {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

// decode reads base64 that the API server has checked.
func decode(text string) []byte {
	data, _ := base64.StdEncoding.DecodeString(text)
	return data
}
