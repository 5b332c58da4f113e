package safefile

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrTooLarge is in the error for a file that is past its limit.
var ErrTooLarge = errors.New("is larger than its limit")

// ReadAtMost returns the rest of an open file, unless it has more than limit bytes, a whole number of megabytes.
func ReadAtMost(f *os.File, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("%s %w of %d MB", f.Name(), ErrTooLarge, limit>>20)
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1)) // a pipe or a device has no size
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// ReadFile is os.ReadFile for a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := OpenRegular(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAtMost(f, limit)
}
