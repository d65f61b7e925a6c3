package cli

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// serve listens on address, unless that is 0, and returns what ends it.
func serve(log *slog.Logger, what, address string, handler http.Handler) (stop func(), err error) {
	if address == "0" || address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; choose another address, or 0 for none", what, err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	log.Info("serving "+what, "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
