package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Plan is the result of a decision. It stands only if Needs is empty.
type Plan struct {
	Needs   Needs
	State   State
	Actions []Action // in the order in which to do them
	Events  []Event
	Sleep   time.Duration // until the next step, unless a request comes first
}

// ActionKind is one thing that a step can do.
type ActionKind string

// The kinds of action. Those on nodes are named after scontrol's states.
const (
	Probe      ActionKind = "probe"
	TellJob    ActionKind = "tell_job"
	Undrain    ActionKind = "undrain"
	SetIdle    ActionKind = "idle"
	SetResume  ActionKind = "resume"
	Drain      ActionKind = "drain"
	ForceDown  ActionKind = "power_down_force"
	SetDown    ActionKind = "down"
	PowerUp    ActionKind = "power_up"
	ReleaseJob ActionKind = "release_job"
	WritePool  ActionKind = "write_pool"
	QueueRun   ActionKind = "queue_run"
)

// actionOrder matters: a kind is held before a job is requeued, and the run
// comes after the drains and the write of the pool.
var actionOrder = []ActionKind{
	Probe, TellJob, Undrain, SetIdle, SetResume, Drain, ForceDown, SetDown, PowerUp, ReleaseJob, WritePool, QueueRun,
}

// Vital reports whether no run may be queued if this action fails.
func (k ActionKind) Vital() bool { return k == Drain || k == ForceDown || k == WritePool }

// Action is one thing to do, and why.
type Action struct {
	Kind   ActionKind    `json:"action"`
	Reason string        `json:"reason"`
	Nodes  hostlist.Set  `json:"nodes,omitempty"`
	Job    cluster.JobID `json:"job,omitempty"`

	// For WritePool and QueueRun.
	Add     hostlist.Set `json:"add,omitempty"`
	Remove  hostlist.Set `json:"remove,omitempty"`
	Pool    hostlist.Set `json:"pool,omitzero"`
	Targets []Address    `json:"targets,omitempty"`
	Mark    Mark         `json:"-"`
}

// EventKind is one thing that can happen to a node or a run.
type EventKind string

// The kinds of event.
const (
	Requested EventKind = "requested"
	RunEnded  EventKind = "run_ended"
	Adopted   EventKind = "adopted"
	Orphaned  EventKind = "orphan"
	Rebuilt   EventKind = "rebuild"
	Built     EventKind = "built"
	Ready     EventKind = "ready"
	Retried   EventKind = "retry"
	Failed    EventKind = "failed"
	Probed    EventKind = "probe"
	Destroyed EventKind = "destroyed"
	Off       EventKind = "off"
	Held      EventKind = "held"
	Lifted    EventKind = "lifted"
	Spared    EventKind = "spared"
	Refused   EventKind = "refused"
	Dropped   EventKind = "dropped"
	Waiting   EventKind = "waiting"
	RunQueued EventKind = "run_queued"
)

// eventOrder is the order in which the events of one step are told.
var eventOrder = []EventKind{
	Requested, RunEnded, Adopted, Orphaned, Rebuilt, Built, Ready, Retried, Failed, Probed,
	Destroyed, Off, Held, Lifted, Spared, Refused, Dropped, Waiting, RunQueued,
}

// Event is a line of the log and of the history.
type Event struct {
	At     time.Time    `json:"at"`
	Kind   EventKind    `json:"event"`
	Nodes  hostlist.Set `json:"nodes,omitempty"`
	Text   string       `json:"text"`
	Run    RunID        `json:"run,omitempty"`
	Cause  fault.Kind   `json:"cause,omitempty"`
	Next   string       `json:"next,omitempty"`
	Timing Timing       `json:"timing,omitzero"`
}

// Timing is where the time to ready went, in seconds.
type Timing struct {
	Queue float64 `json:"queue_seconds"`
	Apply float64 `json:"apply_seconds"`
	Boot  float64 `json:"boot_seconds"`
}

// Total returns the seconds from the request to ready.
func (t Timing) Total() float64 { return t.Queue + t.Apply + t.Boot }

// A draft gathers actions and events, and merges those that differ only in
// their node: a thousand nodes make one scontrol call and one line of log.
type draft struct {
	actions map[actionKey]hostlist.Set
	events  map[eventKey]hostlist.Set
}

type actionKey struct {
	kind   ActionKind
	reason string
	job    cluster.JobID
}

type eventKey struct {
	kind       EventKind
	text, next string
	run        RunID
	cause      fault.Kind
	timing     Timing
}

func gather[K comparable](groups map[K]hostlist.Set, key K, names ...hostlist.Name) {
	if groups[key] == nil {
		groups[key] = hostlist.Set{}
	}
	for _, name := range names {
		groups[key].Add(name)
	}
}

func (d draft) do(kind ActionKind, name hostlist.Name, reason string) {
	gather(d.actions, actionKey{kind: kind, reason: reason}, name)
}

func (d draft) note(kind EventKind, name hostlist.Name, text string) {
	gather(d.events, eventKey{kind: kind, text: text}, name)
}

func (d draft) noteCause(kind EventKind, name hostlist.Name, run RunID, cause *fault.Cause) {
	gather(d.events, eventKey{kind: kind, text: cause.Text, next: cause.Next, cause: cause.Kind, run: run}, name)
}

func (d draft) sortedActions() []Action {
	var actions []Action
	for key, nodes := range d.actions {
		actions = append(actions, Action{Kind: key.kind, Reason: key.reason, Job: key.job, Nodes: nodes})
	}
	slices.SortFunc(actions, func(a, b Action) int {
		return cmp.Or(slices.Index(actionOrder, a.Kind)-slices.Index(actionOrder, b.Kind),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Job, b.Job))
	})
	return actions
}

func (d draft) sortedEvents(now time.Time) []Event {
	var events []Event
	for key, nodes := range d.events {
		events = append(events, Event{
			At: now, Kind: key.kind, Nodes: nodes, Text: key.text, Next: key.next, Run: key.run, Cause: key.cause, Timing: key.timing,
		})
	}
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(slices.Index(eventOrder, a.Kind)-slices.Index(eventOrder, b.Kind),
			cmp.Compare(a.Text, b.Text), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Timing.Total(), b.Timing.Total()))
	})
	return events
}
