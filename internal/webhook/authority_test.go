package webhook

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"
)

const day = 24 * time.Hour

func verify(server *authority, bundle []byte, host string, now time.Time) error {
	served, err := server.issue(host)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{DNSName: host, CurrentTime: now, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(bundle)
	options.Intermediates.AppendCertsFromPEM(encodeCertificates(served.Certificate[1:]...))
	leaf, err := x509.ParseCertificate(served.Certificate[0])
	if err == nil {
		_, err = leaf.Verify(options)
	}
	return err
}

// Whichever of a replica and the API server hears of a rotation first, they agree.
func TestRotationHasNoGap(t *testing.T) {
	stored := func(a *authority, err error) *authority {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		data, errData := a.data()
		a, err = parseAuthority(data)
		if err := errors.Join(errData, err); err != nil {
			t.Fatal(err)
		}
		return a
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	old := stored(newAuthority(nil, now))
	for range 3 {
		if old.isDue(now.Add(243*day)) || !old.isDue(now.Add(244*day)) {
			t.Error("it must be due on its 244th day")
		}
		now = now.Add(244 * day)
		next := stored(old.rotated(now))
		for i, pair := range [][2]*authority{{old, old}, {old, next}, {next, old}, {next, next}} {
			if err := errors.Join(verify(pair[0], pair[1].bundle, "kindred.a.svc", now), verify(pair[0], pair[1].bundle, "::1", now)); err != nil {
				t.Errorf("pair %d: %v", i, err)
			}
		}
		if err := verify(next, next.bundle, "a", now.Add(364*day)); err != nil {
			t.Errorf("after its predecessor has expired: %v", err)
		}
		if verify(old, stored(newAuthority(old, now)).bundle, "a", now) == nil {
			t.Error("a revoked authority is still trusted")
		}
		old = next
	}
}

func TestFolderBundle(t *testing.T) {
	for _, c := range []struct{ former, ca, registered, want string }{
		{"", "", "", ""},
		{"", "", "injected", "injected"},
		{"", "new", "old", "new"},
		{"old", "new", "old", "new\nold"},
		{"old", "old new", "old", "old new"},
		{"", "old", "new\nold", "new\nold"},
	} {
		if got := (&folderSource{formerCA: []byte(c.former), ca: []byte(c.ca)}).bundle([]byte(c.registered)); string(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
