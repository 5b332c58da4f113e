// Package hooks finds out whether the programs in slurm.conf lead to ours. It reads
// them, and never runs them.
package hooks

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// A Setting is one of slurm.conf's three programs.
type Setting struct {
	Key, Hook       string
	InFile, Running string
}

// Settings returns the three programs, as slurm.conf has them and as slurmctld does.
func Settings(conf *slurm.Conf, running slurm.Running) []Setting {
	return []Setting{
		{"ResumeProgram", "slurm-tfe-resume", conf.ResumeProgram, running.ResumeProgram},
		{"SuspendProgram", "slurm-tfe-suspend", conf.SuspendProgram, running.SuspendProgram},
		{"ResumeFailProgram", "slurm-tfe-resume-fail", conf.ResumeFailProgram, running.ResumeFailProgram},
	}
}

// Path returns where one of our programs is installed, which is beside the running one.
func Path(program string) string {
	dir := "/usr/bin"
	if self, err := os.Executable(); err == nil {
		dir = filepath.Dir(self)
	}
	return filepath.Join(dir, program)
}

// A Report says whether Slurm will call our programs.
type Report struct {
	Faults []*fault.Cause // it will not
	Doubts []*fault.Cause // a script cannot be followed
	Direct bool           // no script stands between them
}

// Check follows each of the three programs of slurm.conf.
func Check(conf *slurm.Conf) Report {
	const seeInit = "run slurm-tfe init, which prints the lines for slurm.conf"
	r := Report{Direct: true}
	for _, s := range Settings(conf, slurm.Running{}) {
		if s.InFile == "" {
			r.Faults = append(r.Faults, fault.New(fault.Settings, "slurm.conf has no %s", s.Key).WithNext(seeInit))
			continue
		}
		if !executable(s.InFile) {
			r.Faults = append(r.Faults, fault.New(fault.Settings, "%s %s is not an executable file", s.Key, s.InFile).
				WithNext("install it, then restart slurmctld; Slurm turns power saving off if a program is missing"))
			continue
		}
		found := traceProgram(s.InFile, s.Hook)
		r.Direct = r.Direct && found.reach == isHook
		switch found.reach {
		case neverCallsHook:
			r.Faults = append(r.Faults,
				found.cause("%s is %s, which never calls %s", s.Key, s.InFile, s.Hook).WithNext(seeInit))
		case mayCallHook:
			r.Doubts = append(r.Doubts,
				found.cause("%s is %s, and doctor cannot tell whether it calls %s", s.Key, s.InFile, s.Hook).
					WithNext(`check that it runs %s "$@"`, s.Hook))
		default:
		}
	}
	if !conf.Suspends {
		r.Faults = append(r.Faults, fault.New(fault.Settings, "slurm.conf has no SuspendTime, so power saving is off").
			WithNext("set it, for example SuspendTime=3600"))
	}
	return r
}

// NeverCalls reports whether the program surely does not lead to the hook.
func NeverCalls(program, hook string) bool {
	return traceProgram(program, hook).reach == neverCallsHook
}

func (t trace) cause(format string, args ...any) *fault.Cause {
	cause := fault.New(fault.Settings, format, args...)
	if t.reason != "" {
		cause.Evidence = []string{t.reason}
	}
	return cause
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && filepath.IsAbs(path) && unix.Access(path, unix.X_OK) == nil
}
