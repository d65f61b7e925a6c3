package proc

import (
	"errors"
	"net"
)

// FreeAddress returns a random loopback host:port for a child to listen on.
// The port is left in TIME_WAIT: for a minute the kernel gives it to nobody
// else, while a Go server, which sets SO_REUSEADDR, can still bind it.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer func() { _ = listener.Close() }()
	address := listener.Addr().String()
	client, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	server, err := listener.Accept()
	if err == nil {
		err = server.Close()
	}
	return address, errors.Join(err, client.Close())
}
