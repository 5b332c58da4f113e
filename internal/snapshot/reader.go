package snapshot

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Slowest is the longest wait between two looks, in polls.
const Slowest = 10

// ListLag is how many polls the resource list may lag behind a run.
const ListLag = 20

// A Reader gives one decision its facts and its clock. A fact that the snapshot lacks is reported as
// not known, and asked for: the caller then fetches it, and decides again.
type Reader struct {
	Seen         Snapshot
	Now          time.Time
	PollInterval time.Duration

	trouble   *Trouble
	needs     Needs
	sleep     time.Duration
	wholeJobs []cluster.Job // set, like busy, at the first call of Jobs
	busy      hostlist.Set
}

// NewReader returns a reader that calls the workspace less often while there is trouble.
func NewReader(seen Snapshot, trouble *Trouble, now time.Time, pollInterval time.Duration) *Reader {
	return &Reader{Seen: seen, Now: now, PollInterval: pollInterval, trouble: trouble, sleep: Slowest * pollInterval}
}

// Needs returns the facts that were asked for, and are not in the snapshot.
func (r *Reader) Needs() Needs { return r.needs }

// Sleep returns how long the next turn can wait.
func (r *Reader) Sleep() time.Duration { return r.sleep }

// WakeIn makes the next turn come after that wait, at the latest.
func (r *Reader) WakeIn(wait time.Duration) { r.sleep = max(min(r.sleep, wait), 0) }

// Due reports whether the time has come. If not, the next turn comes then.
func (r *Reader) Due(at time.Time) bool {
	if r.Now.Before(at) {
		r.WakeIn(at.Sub(r.Now))
		return false
	}
	return true
}

// QueuesAtOnce reports whether waiting work is queued without delay.
func (r *Reader) QueuesAtOnce() bool { return r.Seen.QueuesAtOnce() }

// Nodes returns the nodes as Slurm shows them.
func (r *Reader) Nodes() (_ cluster.Nodes, known bool) {
	r.needs.Nodes = !r.Seen.Nodes.Asked
	return r.Seen.Nodes.Value, r.Seen.Nodes.Known()
}

// SlurmStarted returns when slurmctld started.
func (r *Reader) SlurmStarted() (_ time.Time, known bool) {
	r.needs.SlurmStarted = !r.Seen.SlurmStarted.Asked
	return r.Seen.SlurmStarted.Value, r.Seen.SlurmStarted.Known()
}

// Jobs returns the jobs, with each heterogeneous job as one.
func (r *Reader) Jobs() (_ []cluster.Job, known bool) {
	r.needs.Jobs = !r.Seen.Jobs.Asked
	if r.busy == nil {
		r.wholeJobs, r.busy = cluster.WholeJobs(r.Seen.Jobs.Value), cluster.Busy(r.Seen.Jobs.Value)
	}
	return r.wholeJobs, r.Seen.Jobs.Known()
}

// Busy reports whether a job has started on the node. Its state cannot tell: with a suspended job it is idle.
func (r *Reader) Busy(name hostlist.Name) (busy, known bool) {
	_, known = r.Jobs()
	return r.busy.Has(name), known
}

// Reservations returns Slurm's.
func (r *Reader) Reservations() Fact[[]cluster.Reservation] {
	r.needs.Reservations = !r.Seen.Reservations.Asked
	return r.Seen.Reservations
}

// Demand returns what the jobs ask for, and what the nodes offer.
func (r *Reader) Demand() (_ Demand, known bool) {
	r.needs.Demand = !r.Seen.Demand.Asked
	return r.Seen.Demand.Value, r.Seen.Demand.Known()
}

// Silent returns those of the nodes on which nothing answers.
func (r *Reader) Silent(nodes hostlist.Set) hostlist.Set {
	if len(nodes) > 0 && !r.Seen.Silent.Asked {
		r.needs.Silent = nodes
	}
	return nodes.Filter(r.Seen.Silent.Value.Has)
}

// Pool returns the names in the pool.
func (r *Reader) Pool() (_ hostlist.Set, known bool) {
	r.needs.Pool = !r.Seen.Pool.Asked && r.MayCall()
	return r.Seen.Pool.Value, r.Seen.Pool.Known()
}

// Queue returns what the workspace's runs mean for our next one.
func (r *Reader) Queue() (_ terraform.Queue, known bool) {
	r.needs.Queue = !r.Seen.Queue.Asked && r.MayCall()
	return r.Seen.Queue.Value, r.Seen.Queue.Known()
}

// Inventory returns the resource list.
func (r *Reader) Inventory() (_ terraform.Inventory, known bool) {
	r.needs.Inventory = !r.Seen.Inventory.Asked && r.MayCall()
	return r.Seen.Inventory.Value, r.Seen.Inventory.Known()
}

// InventoryAtHand reports whether the resource list costs no request.
func (r *Reader) InventoryAtHand() bool { return r.Seen.Inventory.Asked }

// Run returns how a run stands.
func (r *Reader) Run(run terraform.Run) Fact[terraform.RunState] {
	if !r.Seen.Runs[run.Mark].Asked && r.MayCall() {
		r.needs.Runs = append(r.needs.Runs, run)
	}
	return r.Seen.Runs[run.Mark]
}

// Plan returns a run's plan.
func (r *Reader) Plan(run terraform.Run) Fact[terraform.Plan] {
	return ask(r.Seen.Plans, &r.needs.Plans, run)
}

// Progress returns how far a run has come.
func (r *Reader) Progress(run terraform.Run) Fact[terraform.Progress] {
	return ask(r.Seen.Progress, &r.needs.Progress, run)
}

// Report returns what the log of a finished run says.
func (r *Reader) Report(run terraform.Run) Fact[terraform.Report] {
	return ask(r.Seen.Reports, &r.needs.Reports, run)
}

func ask[T any](seen map[terraform.Mark]Fact[T], needs *[]terraform.Run, run terraform.Run) Fact[T] {
	if !seen[run.Mark].Asked {
		*needs = append(*needs, run)
	}
	return seen[run.Mark]
}
