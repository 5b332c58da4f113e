package cluster

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// JobID is a job's id as squeue prints it: 12, 12_3 or 12_[4-9].
type JobID string

// Array returns the id of the array of which this names tasks, or nothing for any other job.
func (id JobID) Array() JobID {
	if array, _, isTask := strings.Cut(string(id), "_"); isTask {
		return JobID(array)
	}
	return ""
}

// JobState is a job's state as squeue prints it.
type JobState string

// The states of a job that has not started.
const (
	Pending     JobState = "PENDING"
	Configuring JobState = "CONFIGURING"
)

// The states of a job that has started, and has not left its nodes yet.
const (
	Running JobState = "RUNNING"
	Ending  JobState = "COMPLETING"
)

var (
	// waitingStates are Slurm's other names for a pending job.
	waitingStates = []JobState{"EXPEDITING", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"}
	// activeStates are those of a job that has been given nodes.
	activeStates = []JobState{
		Configuring, Running, "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", Ending, "STAGE_OUT",
	}
	endStates = []JobState{
		"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE",
		"OUT_OF_MEMORY", "REVOKED",
	}
)

// ParseJobState reads a state that squeue printed, and gives Pending for every kind of waiting. A job in
// a state that we do not know may have processes on its nodes, so it is pending only if it has no nodes.
func ParseJobState(word string, hasNodes bool) JobState {
	state := JobState(word)
	known := slices.Contains(activeStates, state) || slices.Contains(endStates, state)
	if slices.Contains(waitingStates, state) || !known && !hasNodes {
		return Pending
	}
	return state
}

// Job is a job that has not ended.
type Job struct {
	ID         JobID
	State      JobState
	Partitions []string
	Nodes      hostlist.Set // allocated to it
	Required   hostlist.Set // named by its owner
	Reason     string

	Number      JobID     // a plain number: an array's task has its own once it has nodes
	NodeCount   int       // allocated to it, or the least that it needs
	Submitted   time.Time // a requeue sets it anew
	Interactive bool      // salloc or srun waits for it
	NoRequeue   bool      // it ends when it loses a node, as every interactive job does
}

// Started reports whether the job has processes on its nodes, be they
// running, suspended or completing.
func (j Job) Started() bool {
	return !slices.Contains([]JobState{Pending, Configuring}, j.State)
}

// Ended reports whether the job is over, and has left its nodes.
func (j Job) Ended() bool { return slices.Contains(endStates, j.State) }

// Wants reports whether the job has some of the nodes, or waits only for room that they would
// give it. They are in one of the partitions.
func (j Job) Wants(nodes hostlist.Set, partitions []string) bool {
	if j.State != Pending {
		return len(j.Nodes.Filter(nodes.Has)) > 0
	}
	shares := slices.ContainsFunc(j.Partitions, func(p string) bool { return slices.Contains(partitions, p) })
	return j.WaitsForRoom() && shares && j.NodeCount <= len(nodes) && len(j.Required.Without(nodes)) == 0
}

// WaitsForRoom reports whether the job is pending, and needs nothing but nodes to start.
func (j Job) WaitsForRoom() bool {
	reasons := []string{"None", "Resources", "Priority", "ReqNodeNotAvail", "Nodes required for job"}
	isItsReason := func(reason string) bool { return strings.HasPrefix(j.Reason, reason) }
	return j.State == Pending && slices.ContainsFunc(reasons, isItsReason)
}

// Busy returns the nodes on which a job has started.
func Busy(jobs []Job) hostlist.Set {
	busy := hostlist.Set{}
	for _, job := range jobs {
		if job.Started() {
			for name := range job.Nodes {
				busy.Add(name)
			}
		}
	}
	return busy
}

// JobList returns a list such as 4,5,7_[1-50], in which an array's tasks are one request to slurmctld.
// It never names a task by its number: the last task has that of the array, which stands for all of them.
func JobList(jobs []Job) string {
	byArray := map[string]hostlist.Set{}
	for _, job := range jobs {
		array, _, _ := strings.Cut(string(job.ID), "_")
		if byArray[array] == nil {
			byArray[array] = hostlist.Set{}
		}
		byArray[array].Add(hostlist.Name(job.ID))
	}
	var list []string
	for _, array := range slices.Sorted(maps.Keys(byArray)) {
		list = append(list, byArray[array].String())
	}
	return strings.Join(list, ",")
}
