// Package logs writes slurm_resume.log.
package logs

import (
	"errors"
	"fmt"
	"io"
	"log/syslog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// New returns the logger that the settings describe, for the named program.
func New(cfg *config.Config, program string) zerolog.Logger {
	_ = MakePrivate(cfg.LogFile) // doctor tells of a failure
	var out io.Writer = sink{path: cfg.LogFile, secrets: cfg.Secrets()}
	if cfg.LogFormat != "json" {
		out = zerolog.ConsoleWriter{
			Out: out, NoColor: true, TimeFormat: time.RFC3339,
			PartsOrder: []string{
				zerolog.TimestampFieldName, zerolog.LevelFieldName, "program", zerolog.MessageFieldName,
			},
			FieldsOrder:   []string{"nodes", "run"},
			FieldsExclude: []string{"program"},
			FormatMessage: func(message any) string { return text.Line(fmt.Sprint(message)) },
		}
	}
	level, err := zerolog.ParseLevel(cfg.LogLevel)
	if err != nil || level == zerolog.NoLevel {
		level = zerolog.InfoLevel
	}
	return zerolog.New(out).Level(level).With().Timestamp().Str("program", program).Logger()
}

// others is the part of a mode that ordinary users have.
const others = 0o007

// MakePrivate closes the log and its rotated copies to ordinary users.
func MakePrivate(path string) error {
	var errs []error
	entries, _ := os.ReadDir(filepath.Dir(path)) // with no folder, there is no log
	for _, entry := range entries {
		suffix, isLog := strings.CutPrefix(entry.Name(), filepath.Base(path))
		if isLog && rotated.MatchString(suffix) {
			errs = append(errs, safefile.Revoke(path+suffix, others))
		}
	}
	return errors.Join(errs...)
}

var rotated = regexp.MustCompile(`^$|^[.-]\d`)

// A sink opens the file for each line, so that rotation needs no signal. A line that
// the file cannot take, or cannot keep from ordinary users, goes to syslog.
type sink struct {
	path    string
	secrets []string
}

func (s sink) Write(p []byte) (int, error) {
	line := text.Hide(string(p), s.secrets...)
	if s.append(line) != nil {
		if w, err := syslog.New(syslog.LOG_DAEMON|syslog.LOG_NOTICE, "slurm-tfe"); err == nil {
			_, _ = io.WriteString(w, line)
			_ = w.Close()
		}
	}
	return len(p), nil // there is nowhere left to report a failure
}

func (s sink) append(line string) error {
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE | syscall.O_NONBLOCK // a pipe may have no reader
	f, err := os.OpenFile(s.path, flags, 0o640)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Mode()&others != 0 {
		if err := f.Chmod(info.Mode() &^ others); err != nil {
			return err
		}
	}
	_, err = f.WriteString(line)
	return err
}
