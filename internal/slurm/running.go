package slurm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// Release is a major release of Slurm: 2205 stands for 22.05.
type Release int

// HasRequeueOnResumeFailure is the first release with that parameter. Earlier ones ignore it.
const HasRequeueOnResumeFailure Release = 2505

// Running is what slurmctld runs with. That is slurm.conf as it was at the last
// start or reconfigure.
type Running struct {
	Version string
	Release Release
	// Stale is set if slurm.conf, or a file that it includes, has changed since.
	Stale bool

	ResumeProgram, SuspendProgram, ResumeFailProgram string

	PrologTimeout time.Duration // after which Slurm counts a prolog as failed

	ResumeRate             int // nodes a minute; 0 is no limit
	IdleOnNodeSuspend      bool
	KeepsDrainedNodesUp    bool // SuspendExcStates has DRAIN
	RequeueOnResumeFailure bool
}

// Running asks slurmctld for its configuration.
func (c *Client) Running(ctx context.Context) (Running, error) {
	config, err := c.showConfig(ctx)
	if err != nil {
		return Running{}, err
	}
	return config.running()
}

func (s shownConfig) running() (Running, error) {
	r := Running{
		Version: s["SLURM_VERSION"],
		// scontrol compares slurmctld's checksum of the files with its own.
		Stale:             s["HASH_VAL"] != "Match",
		ResumeProgram:     s["ResumeProgram"],
		SuspendProgram:    s["SuspendProgram"],
		ResumeFailProgram: s["ResumeFailProgram"],

		IdleOnNodeSuspend:   s.has("SlurmctldParameters", "idle_on_node_suspend"),
		KeepsDrainedNodesUp: cluster.ParseExcludedStates(s["SuspendExcStates"])&cluster.Drain != 0,
	}
	var year, month int
	if _, err := fmt.Sscanf(r.Version, "%d.%d", &year, &month); err != nil || s["HASH_VAL"] == "" {
		return Running{}, fault.New(fault.Slurm, "scontrol show config does not show SLURM_VERSION and HASH_VAL")
	}
	r.Release = Release(year*100 + month)
	r.RequeueOnResumeFailure = r.Release >= HasRequeueOnResumeFailure &&
		s.has("SchedulerParameters", "requeue_on_resume_failure")
	timeout, _ := parseSeconds(cmp.Or(s["PrologTimeout"], s["PrologEpilogTimeout"]))
	r.PrologTimeout = cmp.Or(timeout, never)
	_, _ = fmt.Sscan(s["ResumeRate"], &r.ResumeRate) // what is not a number is no limit
	return r, nil
}
