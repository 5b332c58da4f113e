package pool

import (
	"maps"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A slurmctld that stops kills its prologs. It then shows a batch job whose nodes are up as running, though it can
// no longer send it to them. Slurm finds such a job when its node next registers, which can take half an hour.
// UNDRAIN makes a node register at once, and Slurm alone judges whether a job is missing.

// shutdownTime is how long before slurmctld's last start of a job it can have begun to stop.
const shutdownTime = 10 * time.Second

// checkLaunches has the nodes of the last jobs of the previous slurmctld register, once after each restart.
func (d *decider) checkLaunches() {
	if !d.compared || !d.policy.HasProlog {
		return
	}
	inService := hostlist.Keys(d.read.Seen.Nodes.Value).Filter(func(name hostlist.Name) bool {
		return d.tasks.get(name).busyInService()
	})
	if len(inService) == 0 {
		return
	}
	started, known := d.read.SlurmStarted()
	tooEarly := d.read.Now.Sub(started) <= d.policy.LaunchTimeout
	if !known || tooEarly || started.Equal(d.state.LaunchesChecked) {
		return
	}
	demand, known := d.read.Demand()
	if !known {
		return
	}
	d.state.LaunchesChecked = started
	for name := range nodesOfLastJobs(demand.Jobs, started).Filter(inService.Has) {
		d.slurm.Update(name, cluster.SetUndrain, "to have Slurm check that its job started, as slurmctld has restarted")
	}
}

func (t *task) busyInService() bool {
	n := t.Slurm
	leftAlone := n.StaysOn() && n.ClosedBy() == cluster.Nobody && t.Goal() != Down
	return n.Is(cluster.Allocated) && n.Registered() && leftAlone
}

// nodesOfLastJobs returns the nodes of the running batch jobs that were the last to start before a restart.
func nodesOfLastJobs(jobs []cluster.JobRecord, restart time.Time) hostlist.Set {
	var last time.Time
	for _, job := range jobs {
		if job.Started() && job.Start.Before(restart) {
			last = clock.Later(last, job.Start)
		}
	}
	nodes := hostlist.Set{}
	for _, job := range jobs {
		amongLast := last.Sub(job.Start) <= shutdownTime && !job.Start.After(restart)
		if amongLast && job.State == cluster.Running && !job.Interactive {
			maps.Copy(nodes, job.Nodes)
		}
	}
	return nodes
}
