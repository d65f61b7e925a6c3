package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// certificateSource provides the serving certificate. It is used from one goroutine at a time.
type certificateSource interface {
	// refresh returns the certificate to serve now, which is nil while there has never been one.
	refresh(ctx context.Context, now time.Time) (*tls.Certificate, error)
	// bundle returns the CAs that the API server should trust, given those that it does.
	bundle(registered []byte) []byte
	// close lets go of what refresh has opened.
	close()
}

// trustDelay gives the API server time to take up a new CA before it is needed.
const trustDelay = time.Second

// folderSource follows the files of --tls-cert-dir.
type folderSource struct {
	dir string
	log *slog.Logger

	served *tls.Certificate
	// next is served from nextAt on.
	next   *tls.Certificate
	nextAt time.Time
	// formerCA still vouches for the replicas whose files are behind.
	certificate, ca, formerCA []byte
}

func (k *folderSource) refresh(_ context.Context, now time.Time) (*tls.Certificate, error) {
	err := k.load(now)
	if k.next != nil && (k.served == nil || !now.Before(k.nextAt)) {
		k.served, k.next = k.next, nil
		k.log.Info("loaded the webhooks' certificate", "dir", k.dir, "expires", k.served.Leaf.NotAfter)
	}
	switch {
	case err != nil:
		return k.served, fmt.Errorf("cannot use --tls-cert-dir %s, which must hold %s, %s and optionally %s: %w", k.dir, keyCertificate, keyPrivate, keyBundle, err)
	case k.next == nil && now.After(k.served.Leaf.NotAfter):
		return k.served, fmt.Errorf("the certificate in %s expired at %s; replace it", k.dir, k.served.Leaf.NotAfter.Format(time.RFC3339))
	}
	return k.served, nil
}

func (k *folderSource) load(now time.Time) error {
	var files [3][]byte
	for i, name := range [...]string{keyCertificate, keyPrivate, keyBundle} {
		var err error
		if files[i], err = os.ReadFile(filepath.Join(k.dir, name)); err != nil && (name != keyBundle || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	certificate, key, ca := files[0], files[1], files[2]
	if !bytes.Equal(ca, k.ca) {
		if len(ca) > 0 && !x509.NewCertPool().AppendCertsFromPEM(ca) {
			return errors.New(keyBundle + " holds no certificate")
		}
		k.formerCA, k.ca, k.nextAt = k.ca, ca, now.Add(trustDelay)
	}
	if k.certificate != nil && bytes.Equal(certificate, k.certificate) {
		return nil
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil {
		k.certificate, k.next = certificate, &pair
	}
	return err
}

// bundle leaves the field to others, such as cert-manager's injector, if there is no ca.crt.
func (k *folderSource) bundle(registered []byte) []byte {
	switch {
	case holds(registered, k.ca):
		return registered
	case holds(k.ca, k.formerCA):
		return k.ca
	}
	return slices.Concat(k.ca, []byte("\n"), k.formerCA)
}

func (*folderSource) close() {}

func holds(bundle, part []byte) bool { return bytes.Contains(bundle, bytes.TrimSpace(part)) }
