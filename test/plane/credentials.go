package plane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"yamtam.io/kindred/test/proc"
)

const (
	certFile   = "tls.crt"
	keyFile    = "tls.key"
	tokenFile  = "tokens.csv"
	policyFile = "audit-policy.yaml"
	adminName  = "system:admin"
)

// prepare picks the API server's address and writes the files that it reads.
func (p *Plane) prepare(context.Context) error {
	address, err := proc.FreeAddress()
	if err != nil {
		return err
	}
	cert, key, err := selfSign()
	if err != nil {
		return err
	}
	if p.Certificate, err = tls.X509KeyPair(cert, key); err != nil {
		return err
	}
	p.URL, p.CA = "https://"+address, cert
	p.Admin = User{Name: adminName, Token: rand.Text()}
	p.Kubeconfig = p.path("kubeconfig")
	p.audit.path = p.path("audit.log")

	for name, data := range map[string][]byte{
		certFile:   cert,
		keyFile:    key,
		tokenFile:  fmt.Appendf(nil, "%s,%s,admin,system:masters\n", p.Admin.Token, adminName),
		policyFile: []byte(auditPolicy),
	} {
		if err := os.WriteFile(p.path(name), data, 0o600); err != nil {
			return err
		}
	}
	if p.Client, err = NewClient(p.Config(p.Admin)); err != nil {
		return err
	}
	return p.WriteKubeconfig(p.Kubeconfig, p.Admin, p.URL, "default")
}

// Config returns a client configuration with no rate limit. That of the zero
// User trusts the server and carries no credentials, as a proxy needs.
func (p *Plane) Config(user User) *rest.Config {
	return &rest.Config{
		Host:            p.URL,
		BearerToken:     user.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: p.CA},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

// WriteKubeconfig writes a kubeconfig for a user. The server is p.URL, or the
// URL of a proxy that serves p.Certificate.
func (p *Plane) WriteKubeconfig(path string, user User, server, namespace string) error {
	const name = "kindred-local"
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: p.CA}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: user.Token}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// selfSign returns a loopback certificate that is its own authority, and its key.
func selfSign() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kindred local control plane"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), nil
}
