package slurm

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// StartedUs reports whether slurmctld has started this process, directly or through wrappers.
func StartedUs() bool {
	_, found := Caller()
	return found
}

// A Daemon is the processes of one slurmctld, as folders of /proc: its helper that runs scripts, and then itself.
type Daemon []string

// Caller returns the slurmctld that has started this process, directly or through wrappers.
func Caller() (d Daemon, found bool) {
	const deepest = 8
	pid := strconv.Itoa(os.Getppid())
	for range deepest {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		m := statusPattern.FindSubmatch(status)
		if m == nil {
			break
		}
		if name := string(m[1]); strings.HasPrefix(name, "slurmctld") || name == "slurmscriptd" {
			d = append(d, "/proc/"+pid)
		} else if len(d) > 0 {
			break
		}
		pid = string(m[2])
	}
	return d, len(d) > 0
}

var statusPattern = regexp.MustCompile(`(?s)^Name:\t([^\n]*)\n.*\nPPid:\t(\d+)`)

// Executable returns the path of slurmctld, or nothing if that cannot be read.
func (d Daemon) Executable() string {
	path, _ := os.Readlink(d[0] + "/exe")
	return path
}

// ConfPath returns the slurm.conf that slurmctld was started with: by its -f, by its SLURM_CONF, or the usual one.
func (d Daemon) ConfPath() string {
	given := ""
	for _, process := range d { // the helper may have overwritten its own
		for _, variable := range procList(process + "/environ") {
			if path, ok := strings.CutPrefix(variable, "SLURM_CONF="); ok {
				given = path
			}
		}
		args := procList(process + "/cmdline")
		if i := slices.Index(args, "-f"); i >= 0 && i+1 < len(args) {
			given = args[i+1]
		}
	}
	return ConfPath(func(string) string { return given })
}

func procList(path string) []string {
	content, _ := os.ReadFile(path)
	return strings.Split(string(content), "\x00")
}
