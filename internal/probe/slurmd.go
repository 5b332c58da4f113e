package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// SlurmdAnswers reports whether a slurmd at the address is alive. The kernel accepts a connection even
// for one that hangs, so it sends an empty request: only a live slurmd then hangs up.
func SlurmdAnswers(ctx context.Context, address string, patience time.Duration) bool {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(patience)), conn.(*net.TCPConn).CloseWrite()); err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, conn)
	return err == nil
}

// Listens reports whether anything accepts a connection at the address.
func Listens(ctx context.Context, address string, patience time.Duration) bool {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
