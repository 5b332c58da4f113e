package prolog

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// A folder holds what the prologs of one cluster share. Its locks end with their process, so nothing in it
// needs cleaning, and it can be deleted at any time.
type folder string

// Folder returns the path of the folder, which the first prolog to find its cluster makes.
func Folder(conf *slurm.Conf) string {
	return filepath.Join(conf.StateSaveLocation, "slurm-tfe-prolog")
}

func openFolder(dir string) (folder, error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return folder(dir), nil
}

// lock opens a file of the folder, and holds it until it is closed.
func (f folder) lock(name string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(string(f), name), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

var errTooMany = errors.New("too many prologs are running")

// takeSlot takes the lowest slot that is free.
func (f folder) takeSlot() (slot io.Closer, number int, err error) {
	for number := range slots {
		slot, err := f.lock("slot-"+strconv.Itoa(number), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return slot, number, err
		}
	}
	return nil, 0, errTooMany
}

// A round is a second of the clock. Slurm is asked each question at most once in a round.
type round int64

func thisRound() round { return round(time.Now().Unix()) }

func sleepUntilNextRound() { time.Sleep(time.Second - time.Duration(time.Now().Nanosecond())) }

type answer[T any] struct {
	Asked round `json:"asked"`
	Value T     `json:"value"`
}

// share returns this round's answer to a question. The first prolog to want it asks, and the others wait for that one.
// If it fails, they all get the zero value.
func share[T any](f folder, question string, ask func() (T, error)) (value T, err error) {
	wanted := thisRound()
	file, err := f.lock(question, syscall.LOCK_EX)
	if err != nil {
		return value, err
	}
	defer file.Close()

	var stored answer[T]
	isWhole := json.NewDecoder(file).Decode(&stored) == nil
	now := thisRound()
	// An answer from the future means that the clock was set back.
	if isWhole && wanted <= stored.Asked && stored.Asked <= now {
		return stored.Value, nil
	}
	store := func(value T) error { // the decoder ignores what is left of a longer answer
		return json.NewEncoder(io.NewOffsetWriter(file, 0)).Encode(answer[T]{Asked: now, Value: value})
	}
	// If we end before Slurm has answered, the others must not each ask again.
	if err := store(value); err != nil {
		return value, err
	}
	fresh, err := ask()
	if err != nil {
		return value, err
	}
	return fresh, store(fresh)
}
