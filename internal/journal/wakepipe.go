package journal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// A WakePipe is the named pipe through which a command wakes this host's follower. It needs no disk
// space, so it can also carry what must not or cannot be written: the token, and a request on a full disk.
// The answer to a Question comes back through another.
type WakePipe struct {
	// Messages yields the messages from Send. It is nil if the pipe could not be made.
	Messages <-chan []byte

	file *os.File
	done chan struct{}
}

func (s *Store) pipePath() string { return filepath.Join(s.dir, "follower.bell") }

// Listen makes the caller this host's follower. It returns nil if there is one.
func (s *Store) Listen() (*WakePipe, error) {
	if err := s.Create(); err != nil {
		return nil, err
	}
	p, err := listenAt(s.pipePath())
	if err != nil { // the follower still finds requests, at its next poll
		return &WakePipe{done: make(chan struct{})}, nil //nolint:nilerr // see above
	}
	return p, nil
}

// listenAt makes the pipe if it is missing. It returns nil if another process listens there.
func listenAt(path string) (*WakePipe, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	file, err := openPipe(path, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	p := &WakePipe{file: file, done: make(chan struct{})}
	if !p.claim() {
		return nil, p.file.Close()
	}
	messages := make(chan []byte, 256)
	p.Messages = messages
	go p.read(messages)
	return p, nil
}

func (p *WakePipe) read(messages chan<- []byte) {
	scanner := bufio.NewScanner(p.file)
	scanner.Buffer(nil, 64<<20)
	for scanner.Scan() {
		if len(scanner.Bytes()) == 0 {
			continue
		}
		select {
		case messages <- bytes.Clone(scanner.Bytes()):
		case <-p.done:
			return
		}
	}
}

func openPipe(path string, mode int) (*os.File, error) {
	f, err := os.OpenFile(path, mode|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil, errors.Join(errors.New(path+" is not a pipe"), f.Close())
	}
	return f, nil
}

// Lost reports whether the pipe is no longer the one that commands would open.
func (p *WakePipe) Lost() bool {
	ours, err := p.file.Stat()
	return err == nil && !isAt(ours, p.file.Name())
}

// Close makes way for another follower. A command that sent a message just before has started
// no follower, so the caller must then look for requests once more.
func (p *WakePipe) Close() {
	close(p.done)
	_ = p.file.Close() // a nil file only returns an error
}

// Send sends the follower a message with no line break in it, and reports
// whether there is a follower.
func (s *Store) Send(message []byte) bool {
	pipe, err := openPipe(s.pipePath(), os.O_WRONLY) // it fails when nobody listens
	if err != nil {
		return false
	}
	defer pipe.Close()
	// A long message is not written atomically, so writers take turns.
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	turn := flock.New(s.inbox(), flock.SetFlag(os.O_RDONLY|unix.O_DIRECTORY))
	_, _ = turn.TryLockContext(ctx, time.Millisecond)
	defer turn.Close()
	return !errors.Is(writeLine(pipe, message, 200*time.Millisecond), unix.EPIPE)
}

// writeLine begins with a line break, in case the last writer was cut off.
func writeLine(pipe *os.File, message []byte, timeout time.Duration) error {
	_ = pipe.SetWriteDeadline(time.Now().Add(timeout))
	_, err := pipe.Write(append(append([]byte("\n"), message...), '\n'))
	return err
}
