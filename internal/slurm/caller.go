package slurm

import (
	"os"
	"regexp"
	"strconv"
	"strings"
)

// StartedUs reports whether slurmctld has started this process, directly or through wrappers.
func StartedUs() bool {
	const deepest = 8
	pid := strconv.Itoa(os.Getppid())
	for range deepest {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		m := statusPattern.FindSubmatch(status)
		if m == nil {
			return false
		}
		if name := string(m[1]); strings.HasPrefix(name, "slurmctld") || name == "slurmscriptd" {
			return true
		}
		pid = string(m[2])
	}
	return false
}

var statusPattern = regexp.MustCompile(`(?s)^Name:\t([^\n]*)\n.*\nPPid:\t(\d+)`)
