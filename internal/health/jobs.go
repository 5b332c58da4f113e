package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	day = 24 * time.Hour
	// untimed is what a kind is taken to need until one of its nodes has come up.
	untimed = 15 * time.Minute
	// requeueWait is how long Slurm may take to give a job its next nodes, after a requeue or a hold.
	requeueWait = 5 * time.Minute
)

// Wait is a job that waits for us, from its first allocation until it has run. A requeue does not end it.
type Wait struct {
	Since time.Time     `json:"since"`
	Kind  hostlist.Kind `json:"kind"`           // the slowest that it waits for
	Freed time.Time     `json:"freed,omitzero"` // since when it has been pending, with nothing of ours in its way

	// First is its first allocation. It is zero if it has had none, or was requeued before any check saw it.
	First time.Time `json:"first,omitzero"`
	// Allocated is its last allocation of nodes that had to boot. Slurm shows that time as
	// its start, and moves its start to its first instruction only once they are up.
	Allocated time.Time `json:"allocated,omitzero"`
}

// usual returns how long a node of the kind needs to become ready.
func (c *check) usual(kind hostlist.Kind) time.Duration {
	return cmp.Or(c.State.TimeToReady[kind], untimed)
}

// usualFor returns how long the slowest of the nodes needs.
func (c *check) usualFor(nodes hostlist.Set) time.Duration {
	if len(nodes) == 0 {
		return untimed
	}
	return c.usual(c.slowest(nodes))
}

func (c *check) jobsWaiting() (found []Problem) {
	if !c.Jobs.Known() || !c.Nodes.Known() {
		return nil
	}
	c.next.Waiting = map[cluster.JobID]Wait{}
	if c.State.Pause() != nil {
		return nil
	}
	late, byFit := map[hostlist.Kind]*Problem{}, map[cluster.Fit]candidates{}
	for _, job := range c.Jobs.Value {
		id := job.ID.Whole()
		wait, nodes := c.waitOf(job, byFit)
		if _, counted := c.next.Waiting[id]; counted || wait.Since.IsZero() {
			continue
		}
		c.next.Waiting[id] = wait
		mayBeRunning := job.Started() && len(nodes) == 0
		if mayBeRunning || c.Now.Sub(wait.Since) <= c.usual(wait.Kind)+c.Policy.GiveUpAfter {
			continue
		}
		p := cmp.Or(late[wait.Kind], &Problem{Code: JobsWaiting, Nodes: hostlist.Set{}})
		p.Jobs, p.Since, late[wait.Kind] = append(p.Jobs, id), clock.Earlier(p.Since, wait.Since), p
		maps.Copy(p.Nodes, nodes)
	}
	for _, kind := range slices.Sorted(maps.Keys(late)) {
		p := *late[kind]
		if allUp := len(p.Nodes) > 0 && !p.Nodes.Any(c.isNotUp); allUp {
			p.Cause = NotStartedCause
			found = join(found, p)
			continue
		}
		p.Cause = unexplained("the cause is not known", "run slurm-tfe why "+string(p.Jobs[0]))
		found = join(found, c.explained(p, kind))
	}
	for i, p := range found {
		found[i].What = jobsHave(p.Jobs) + " waited too long for a node"
	}
	return found
}

// NotStartedCause is why a job stays CONFIGURING though nothing of ours is in its way.
var NotStartedCause = fault.New(fault.Slurm, "its nodes are up, but Slurm does not start it").
	WithNext("look in slurmctld's log for a PrologSlurmctld that does not end, or for restarts of slurmctld")

func (c *check) isNotUp(name hostlist.Name) bool { return !c.Nodes.Value[name].Registered() }

// join adds the result to the one that has the same cause, if there is one.
func join(results []Problem, p Problem) []Problem {
	i := slices.IndexFunc(results, func(other Problem) bool {
		return other.filing == p.filing && fault.Same(other.Cause, p.Cause)
	})
	if i < 0 {
		return append(results, p)
	}
	all := &results[i]
	all.Jobs, all.Nodes = append(all.Jobs, p.Jobs...), all.Nodes.Union(p.Nodes)
	all.Since = clock.Earlier(all.Since, p.Since)
	return results
}

func jobsHave(ids []cluster.JobID) string {
	if len(ids) == 1 {
		return "job " + string(ids[0]) + " has"
	}
	return text.Count(len(ids), "job") + " have"
}

// waitOf returns the job's wait, which is zero unless it is for us, and the nodes that it is known to lack.
func (c *check) waitOf(job cluster.JobRecord, byFit map[cluster.Fit]candidates) (Wait, hostlist.Set) {
	wait, waited := c.last.Waiting[job.ID.Whole()]
	freed := cmp.Or(wait.Freed, c.Now)
	inGrace := waited && c.Now.Sub(clock.Later(freed, job.Submitted)) < requeueWait
	wait.Freed = time.Time{}
	switch job.State {
	case cluster.Configuring:
		return c.configuring(job, wait)
	case cluster.Running: // Slurm says so before it has reached the nodes
		if onTrial := job.Nodes.Filter(c.State.OnTrial); waited && len(onTrial) > 0 {
			return wait, onTrial.Filter(c.isNotUp)
		}
	case cluster.Ending: // only its next state shows whether it has ended, and how
		if inGrace {
			wait.Freed = freed
			return wait, nil
		}
	case cluster.Pending:
		could, stop := c.candidatesOf(job, byFit), c.State.Stopped()
		keptOut := len(could.withheld) > 0 && job.Wants(could.nodes, job.Partitions)
		switch {
		case waited && keptOut:
			return wait, nil
		case inGrace:
			wait.Freed = freed
			return wait, nil
		case keptOut && stop != nil:
			return Wait{Since: cmp.Or(clock.Later(job.Submitted, stop.Since), c.Now), Kind: could.kind}, nil
		case keptOut && lacksNodes(job): // a job that only waits its turn on a busy cluster does not count
			return Wait{Since: c.keptOutSince(job), Kind: could.kind}, nil
		}
	}
	return Wait{}, nil
}

func (c *check) configuring(job cluster.JobRecord, wait Wait) (Wait, hostlist.Set) {
	lacking := job.Nodes.Filter(func(name hostlist.Name) bool { return !c.Nodes.Value[name].On() })
	if len(lacking) > 0 {
		wait.Allocated = job.Start
	} else { // Slurm has yet to start it
		lacking = job.Nodes.Filter(c.isPoolNode)
	}
	if len(lacking) == 0 {
		return Wait{}, nil
	}
	if job.Restarts == 0 {
		wait.First = cmp.Or(wait.First, job.Start)
	}
	wait.Since, wait.Kind = cmp.Or(wait.Since, c.asked(job, lacking)), c.slowest(lacking)
	return wait, lacking
}

// keptOutSince is for a job that no check has seen kept out. An older one may have waited for something else until now.
func (c *check) keptOutSince(job cluster.JobRecord) time.Time {
	const betweenChecks = 90 * time.Second
	if came := clock.Later(job.Submitted, job.Eligible); c.Now.Sub(came) <= betweenChecks {
		return clock.Earlier(came, c.Now)
	}
	return c.Now
}

// lacksNodes reports whether Slurm says so, or we have told the job that it waits for us.
func lacksNodes(job cluster.JobRecord) bool {
	_, toldByUs := reason.Parse(job.Comment)
	return toldByUs || strings.HasPrefix(job.Reason, "ReqNodeNotAvail") ||
		strings.HasPrefix(job.Reason, "Nodes required for job")
}

// asked returns when the first of the nodes was asked for on the job's behalf.
func (c *check) asked(job cluster.JobRecord, nodes hostlist.Set) time.Time {
	first := c.Now
	for name := range nodes {
		if s := c.status[name]; s.Goal == pool.Up {
			first = clock.Earlier(first, s.Since)
		}
	}
	return clock.Later(first, job.Start)
}

func (c *check) slowest(nodes hostlist.Set) hostlist.Kind {
	return c.Policy.Kinds.Of(slices.MaxFunc(nodes.Sorted(), func(a, b hostlist.Name) int {
		return cmp.Compare(c.usual(c.Policy.Kinds.Of(a)), c.usual(c.Policy.Kinds.Of(b)))
	}))
}
