// Package event has the things that can happen to a node or a run, which make up the log and the history.
package event

// Kind is one such thing. The values are stored in the journal, and appear in --json output.
type Kind string

// The kinds of event.
const (
	Requested   Kind = "requested"
	RunEnded    Kind = "run_ended"
	Adopted     Kind = "adopted"
	Orphaned    Kind = "orphan"
	UnknownVM   Kind = "unknown_vm" // nobody has given up the VM of a node that is off
	UntrackedVM Kind = "untracked_vm"
	Rebuilt     Kind = "rebuild"
	Built       Kind = "built"
	Ready       Kind = "ready"
	Retried     Kind = "retry"
	Failed      Kind = "failed"
	Probed      Kind = "probe"
	Destroyed   Kind = "destroyed"
	Off         Kind = "off"
	MadeRoom    Kind = "room" // idle nodes are suspended for one that the quota has refused
	Held        Kind = "held"
	Lifted      Kind = "lifted"
	Spared      Kind = "spared"
	Refused     Kind = "refused"
	Dropped     Kind = "dropped"
	Waiting     Kind = "waiting"
	RunQueued   Kind = "run_queued"
	Changed     Kind = "changed"     // the plan guard let an unexpected change through
	RunStopped  Kind = "run_stopped" // we discard or cancel a run
	Stopped     Kind = "stopped"     // the whole cluster is held
	Ordered     Kind = "ordered"
	OrderEnded  Kind = "order_ended"
	Skipped     Kind = "skipped" // a person has cancelled one period of a standing order
	Restarted   Kind = "restarted"
	Unsafe      Kind = "audit" // the audit refused a part of our own plan
)
