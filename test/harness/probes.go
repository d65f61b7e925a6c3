package harness

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// WaitReady waits until /readyz answers 200. It needs Operator.Probes.
func (k *Kindred) WaitReady() {
	k.env.T.Helper()
	k.WaitProbe("/readyz", http.StatusOK, "")
}

// WaitProbe waits until a probe answers with a code, and a body that has a text.
func (k *Kindred) WaitProbe(path string, code int, text string) {
	k.env.T.Helper()
	k.env.Eventually(path, func() error {
		if got, body := k.Probe(path); got != code || !strings.Contains(body, text) {
			return fmt.Errorf("it answers %d, want %d with %q: %s", got, code, text, body)
		}
		return nil
	})
}

// Probe asks for /healthz or /readyz. With no answer, the code is 0 and the
// body says why. It needs Operator.Probes.
func (k *Kindred) Probe(path string) (code int, body string) {
	k.env.T.Helper()
	if k.probes == "" {
		k.env.T.Fatal("start kindred with Operator.Probes")
	}
	return fetch("http://" + k.probes + path)
}

func fetch(url string) (code int, body string) {
	response, err := (&http.Client{Timeout: waitTimeout}).Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}
