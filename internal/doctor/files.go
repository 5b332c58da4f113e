package doctor

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// checkFiles runs as the Slurm user, so it can ask the kernel for access, and need not read file modes.
func (e *exam) checkFiles(conf *slurm.Conf) {
	before := len(e.findings)
	need := func(path string, mode uint32, verb string) {
		if path == "" {
			return
		}
		blocked, err := path, unix.Access(path, mode)
		for errors.Is(err, fs.ErrNotExist) && blocked != "/" { // it will be created
			blocked = filepath.Dir(blocked)
			err = unix.Access(blocked, unix.W_OK|unix.X_OK)
			if !strings.HasPrefix(path, e.Config.StateDir) { // only the state folder is made with its parents
				break
			}
		}
		f := failure("files", "%s cannot %s %s: %v", conf.User, verb, path, err)
		switch {
		case errors.Is(err, unix.EROFS):
			e.add(f.WithNext("mount the file system of %s read-write; "+
				"if it became read-only by itself, look for disk errors in dmesg", blocked))
		case errors.Is(err, fs.ErrPermission):
			e.add(f.WithNext("make %s the owner of %s, with permission to read and write", conf.User, blocked))
		case err != nil:
			e.add(f.WithNext("create the folder, and make %s its owner", conf.User))
		}
	}
	const all = unix.R_OK | unix.W_OK | unix.X_OK
	need(e.Config.StateDir, all, "write in")
	if len(e.findings) == before {
		for _, path := range e.Store.Files() {
			need(path.Path, path.Access, "use")
		}
	}
	need(e.Config.PoolLock(), unix.R_OK, "lock")
	need(e.Config.LogFile, unix.W_OK, "write")
	if e.Config.MetricsFile != "" {
		need(filepath.Dir(e.Config.MetricsFile)+"/.", all, "write in")
	}
	for _, err := range []error{e.Store.MakePrivate(e.Config.MetricsFile), logs.MakePrivate(e.Config.LogFile)} {
		if err != nil {
			e.add(failure("files", "%s cannot close a file to other users: %v", conf.User, err).
				WithNext("make %s the owner of that file", conf.User))
		}
	}
	e.checkSpace(conf)
	if len(e.findings) == before {
		e.add(passed("files", "%s can write the files of slurm-tfe, and their disks have free space", conf.User))
	}
	if _, err := e.Store.Load(); errors.Is(err, journal.ErrUnusable) {
		e.add(warningFrom("journal", err).WithNext("run slurm-tfe reconcile, which renames it and starts a new one"))
	}
}

// lowSpace is a few times the largest journal, which is written beside its old copy.
const lowSpace = 16 << 20

// checkSpace reports each file system once, for the first use that it has.
func (e *exam) checkSpace(conf *slurm.Conf) {
	seen := map[uint64]bool{}
	for _, use := range []struct {
		path, effect string
		level        diagnose.Level
	}{
		{conf.StateSaveLocation, "slurmctld cannot save its state or accept batch jobs", diagnose.Fail},
		{e.Config.StateDir, "the journal cannot be saved", diagnose.Fail},
		{e.Config.LogFile, "the log goes to syslog instead", diagnose.Warn},
		{e.Config.MetricsFile, "the metrics are not updated", diagnose.Warn},
	} {
		if use.path == "" {
			continue
		}
		disk, err := safefile.DiskOf(use.path)
		if err == nil && seen[disk.Device] {
			continue
		}
		seen[disk.Device] = true
		switch {
		case err != nil:
			e.add(cannotCheck("disk", "the free space for "+use.path, err))
		case disk.Free == 0:
			e.add(finding("disk", use.level, "the disk of %s is full, so %s", use.path, use.effect).
				WithNext("free some space; see df -h %s", disk.Path))
		case disk.NoInodes:
			e.add(finding("disk", use.level, "the disk of %s has no free inodes, so no file can be created there",
				use.path).
				WithNext("delete files that are not needed; see df -i %s", disk.Path))
		case disk.Free < lowSpace:
			e.add(warning("disk", "the disk of %s has only %d KB free", use.path, disk.Free>>10).
				WithNext("free some space; see df -h %s", disk.Path))
		}
	}
}
