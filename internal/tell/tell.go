// Package tell decides what becomes of the jobs that lose a node, and what those that end are told.
package tell

import (
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Message tells the owners of jobs that end the same thing, so that a thousand jobs make one call of scontrol.
type Message struct {
	Words string // they follow the names of the nodes
	Jobs  []cluster.Job
	Nodes hostlist.Set // those that the jobs have lost
}

// Text is what the owners read.
func (m Message) Text() string {
	return cluster.ReasonPrefix + text.Clip(m.Nodes.String(), 200) + " " + m.Words
}

// A Teller collects the messages of one decision.
type Teller struct {
	read     *snapshot.Reader
	messages []Message
	lost     map[hostlist.Name]*fault.Cause // the nodes that go back to Slurm after a failure
	released []cluster.Job

	requeueOnResumeFailure bool
}

// NewTeller returns one that has told nothing.
func NewTeller(read *snapshot.Reader, requeueOnResumeFailure bool) *Teller {
	return &Teller{
		read: read, lost: map[hostlist.Name]*fault.Cause{},
		requeueOnResumeFailure: requeueOnResumeFailure,
	}
}

// Messages returns all that is to be told.
func (t *Teller) Messages() []Message { return t.messages }

// Released returns the requeued jobs that may start again at once.
func (t *Teller) Released() []cluster.Job { return t.released }

// AtStake returns a job that waits for the node, and would end if it lost the node.
func (t *Teller) AtStake(name hostlist.Name) (_ cluster.JobID, known bool) {
	jobs, known := t.read.Jobs()
	for _, job := range jobs {
		if t.atStake(job, name) {
			return job.ID, known
		}
	}
	return "", known
}

func (t *Teller) atStake(job cluster.Job, name hostlist.Name) bool {
	return job.NoRequeue && !job.Started() && job.Nodes.Has(name) && len(t.lostBy(job)) == 0
}

// NoteLoss notes that the node goes back to Slurm for that cause, which takes it from its job.
func (t *Teller) NoteLoss(name hostlist.Name, cause *fault.Cause) { t.lost[name] = cause }

// A Loss is a job that loses some of the nodes that it waits for.
type Loss struct {
	Job   cluster.Job
	Nodes hostlist.Set
}

// An Outlook returns the hold that a node's failure has led to, and whether another node may do better.
type Outlook func(hostlist.Name, *fault.Cause) (_ reason.Reason, nextMayDo bool)

// OfLosses returns the jobs that lose a node. Those that end are told, and the others are released where that is safe.
func (t *Teller) OfLosses(outlook Outlook) (losses []Loss) {
	if len(t.lost) == 0 {
		return nil
	}
	jobs, _ := t.read.Jobs()
	for _, job := range jobs {
		if lost := t.lostBy(job); job.State == cluster.Configuring && len(lost) > 0 {
			t.settle(job, lost, outlook)
			losses = append(losses, Loss{job, lost})
		}
	}
	return losses
}

func (t *Teller) settle(job cluster.Job, lost hostlist.Set, outlook Outlook) {
	first := lost.Sorted()[0]
	hold, nextMayDo := outlook(first, t.lost[first])
	isUp := func(name hostlist.Name) bool { return t.read.Seen.Nodes.Value[name].On() }
	requeuedAnyway := t.requeueOnResumeFailure && !job.Interactive && !lost.Any(isUp)
	switch {
	case job.NoRequeue && !requeuedAnyway:
		t.tell(job, lost, "could not start: "+reason.Words(t.lost[first])+hold.Ending()+
			"; this job cannot be requeued, so it ends")
	// Slurm's wait guards a credential that a running slurmd has revoked. It
	// also keeps a job from failing on node after node when none can start.
	case nextMayDo && !job.Nodes.Any(isUp):
		t.released = append(t.released, job)
	}
}

func (t *Teller) lostBy(job cluster.Job) hostlist.Set {
	return job.Nodes.Filter(func(name hostlist.Name) bool { return t.lost[name] != nil })
}

// tell adds the job to the message with those words.
func (t *Teller) tell(job cluster.Job, nodes hostlist.Set, words string) {
	i := slices.IndexFunc(t.messages, func(m Message) bool { return m.Words == words })
	if i < 0 {
		i, t.messages = len(t.messages), append(t.messages, Message{Words: words, Nodes: hostlist.Set{}})
	}
	m := &t.messages[i]
	m.Jobs = append(m.Jobs, job)
	maps.Copy(m.Nodes, nodes)
}
