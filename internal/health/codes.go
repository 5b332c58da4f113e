package health

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Code names a sort of problem. The values appear in --json output and metrics.
//
// A new code needs a row in this file, and a function in causeFinders that finds it. Nothing else lists the codes.
type Code string

// The results, which need no knowledge of the cause.
const (
	JobsWaiting      Code = "jobs_waiting"
	IdleVM           Code = "idle_vm"
	UnmetOrder       Code = "unmet_order"
	Unreachable      Code = "unreachable"
	JobsLost         Code = "jobs_lost"
	JobsGaveUp       Code = "jobs_gave_up"
	ReconcileFailing Code = "reconcile_failing"
)

// What concerns the whole cluster.
const (
	ClusterHold      Code = "cluster_hold"
	Workspace        Code = "workspace"
	WorkspaceChanged Code = "workspace_changed"
	FollowerFrozen   Code = "follower_frozen"
	Programs         Code = "programs"
	Audit            Code = "audit"
	NoFollower       Code = "no_follower"
	Waiting          Code = "waiting"
	Blocked          Code = "blocked"
	PoolEmptied      Code = "pool_emptied"
	Pause            Code = "pause"
	Mistake          Code = "settings"
	StateFolder      Code = "state_folder"
	Expiring         Code = "expiring"
	OverBudget       Code = "over_budget"
	BudgetAtRisk     Code = "budget_at_risk"
)

// What concerns some nodes.
const (
	Held        Code = "held"
	Retrying    Code = "retrying"
	TooFewNodes Code = "too_few_nodes"
	SlurmDrain  Code = "slurm_drain"
	NetworkDown Code = "network_down"
	Stray       Code = "stray"
	StrayName   Code = "stray_name"
	HiddenVM    Code = "hidden_vm"
	UntrackedVM Code = "untracked_vm"

	Orphan    = Code(pool.Orphan)
	UnknownVM = Code(pool.UnknownVM)
	Unserved  = Code(pool.Unserved)
	Unpooled  = Code(pool.Unpooled)
	LeftShut  = Code(pool.LeftShut)
	Vanished  = Code(pool.Vanished)
	Dead      = Code(pool.Dead)
	Unusable  = Code(pool.Unusable)
)

// Row is all that status, why, doctor, the notifications and the metrics know of a code.
// It needs a Title or a NotSent. With no more, it is a cause that is a warning, and is notified at once.
type Row struct {
	Role   Role
	Level  Level
	Effect Effect

	Cause       *fault.Cause // if that is always the same
	Next        string       // the next step, if the cause names none
	Began       string       // the words before the time at which it began, if that is shown
	Outlook     string       // what will happen by itself
	HasSchedule bool         // status tells when each of its nodes is next acted on
	DoctorCode  string       // if doctor has another name for it

	Title   string        // the subject of its notifications
	NotSent string        // or else, why it is not notified
	Topic   Topic         // the code itself, if it is empty
	More    string        // the command that shows more, if not the usual one
	Patient bool          // it may pass by itself, so it is sent only after give_up_after
	Linger  time.Duration // how long it must be absent to have ended; Settle if it is zero
	Repeat  Repeat
}

// Role is whether a code names what is felt, or the reason for it.
type Role int

// The roles.
const (
	Cause  Role = iota
	Result      // what users or the bill feel
	Stall       // a result that follows when scaling stops
)

// Level is how much a problem matters while it does not stop scaling. One that does is always a failure.
type Level int

// The levels.
const (
	Warning     Level = iota
	NodeFailure       // only a warning to doctor, as the installation works
	Failure
)

// Effect is what a problem does to scaling.
type Effect int

// The effects. The zero value is none.
const (
	Delays         Effect = iota + 1 // nodes come later than they should
	StopsIfItLasts                   // it delays them during its grace, and counts as a stop after that
	Stops                            // no node can be built until a person acts
)

// Repeat is which messages follow the first.
type Repeat int

// The ways to repeat.
const (
	UntilItEnds Repeat = iota // one each day, and one at its end
	DailyNews                 // one each day, but it has no end to tell of
	Never
)

const (
	scalingStopped = "scaling has stopped"
	itBegan        = "it began at"
	repaired       = "`reconcile` repairs it"

	runDoctor    = "run slurm-tfe doctor"
	runReconcile = "run slurm-tfe reconcile"
	runRecover   = "run slurm-tfe recover {nodes}"

	// noLinger is for a problem that one look shows to be over.
	noLinger time.Duration = -1
	// wholeMonth makes one problem of a forecast that comes and goes.
	wholeMonth = 31 * day
)

var rows = map[Code]Row{
	JobsWaiting: {
		Role: Stall, Level: Failure, Effect: Delays, Next: runDoctor, Began: itBegan,
		Title: "jobs wait too long for their nodes",
	},
	IdleVM: {
		Role: Stall, Next: runDoctor, Began: itBegan, HasSchedule: true,
		Title: "VMs that should be gone may still be billed", Topic: "billed",
	},
	UnmetOrder: {Role: Stall, Next: runDoctor, Began: itBegan, Title: "a warm order cannot be met", Topic: "unmet"},
	JobsLost:   {Role: Result, Title: "jobs have ended because a node failed", Repeat: DailyNews},
	JobsGaveUp: {
		Role: Result,
		Next: "if they came from JupyterHub, give it a longer start_timeout; to shorten the wait, " +
			"keep spare nodes up with slurm-tfe warm --spare, or use an image that has the software installed",
		Title: "jobs were cancelled while they waited for nodes", More: "slurm-tfe history",
		Linger: day, Repeat: DailyNews,
	},
	Unreachable: {Role: Result, Level: NodeFailure, Began: itBegan, Title: "new nodes cannot be reached"},
	ReconcileFailing: {
		Role: Result, Effect: StopsIfItLasts, Next: runDoctor, Began: itBegan,
		Title: scalingStopped, Topic: Stopped, Patient: true,
	},

	ClusterHold: {
		Effect: Stops, Next: runDoctor, Began: "it stopped at",
		Outlook: "jobs wait in the queue, and scaling starts again by itself once this is fixed",
		Title:   scalingStopped, Topic: Stopped,
	},
	Workspace:        {Effect: Stops, Title: scalingStopped, Topic: Stopped, Patient: true},
	WorkspaceChanged: {Effect: Stops, Title: scalingStopped, Topic: Stopped, Patient: true},
	Waiting:          {Effect: StopsIfItLasts, Began: itBegan, Title: scalingStopped, Topic: Stopped, Patient: true},
	Blocked:          {Effect: StopsIfItLasts, Title: scalingStopped, Topic: Stopped, Patient: true},
	Programs:         {Effect: Stops, Title: "Slurm does not call slurm-tfe", Patient: true},
	Audit: {
		Level: Failure, Effect: Stops, Title: "a safety check keeps stopping slurm-tfe", Patient: true,
	},
	FollowerFrozen: {Effect: Stops, Next: runReconcile + ", which replaces it", NotSent: "`reconcile` replaces it"},
	NoFollower: {
		Effect: Delays, Cause: plain("there is work to do, but no follower is running to do it"), Next: runReconcile,
		NotSent: "`reconcile` starts one",
	},
	Pause: {
		Began: itBegan, Title: "scaling is paused, and may have been forgotten", Topic: "paused", Linger: noLinger,
	},
	PoolEmptied: {
		Cause: plain("something keeps taking running nodes out of the pool, so a full apply would destroy them"),
		Next:  "find what else writes the pool variable, such as another autoscaler or the tfe provider, and stop it",
		Began: "it last happened at", Title: "something else keeps emptying the pool", Linger: day / 4,
	},
	Mistake: {Title: "a setting has a mistake", More: "slurm-tfe doctor", Linger: noLinger},
	StateFolder: {
		Level: Failure, Effect: Delays, Next: runDoctor,
		Outlook: "until this is fixed, requests can be lost, and other problems may not be noticed",
		Title:   "slurm-tfe cannot keep its state", More: "slurm-tfe doctor",
	},
	Expiring:     {Title: "the token or the workspace is about to expire", More: "slurm-tfe doctor", Linger: noLinger},
	OverBudget:   {Title: "this month's cost has passed the budget", Linger: wholeMonth, Repeat: Never},
	BudgetAtRisk: {Title: "this month's cost is going to pass the budget", Linger: wholeMonth, Repeat: Never},

	Held: {Title: "nodes stay drained until a person acts", More: "slurm-tfe why {node}"},
	Retrying: {
		HasSchedule: true, NotSent: "the next run may succeed, or else it becomes `jobs_waiting` or `idle_vm`",
	},
	TooFewNodes: {
		Level: NodeFailure, Began: "it was last tried at", NotSent: "the kind is `held` too, which is notified",
	},
	SlurmDrain: {Level: NodeFailure, Title: "Slurm has found a fault on a node", Patient: true},
	NetworkDown: {
		Level: NodeFailure,
		Cause: plain("Slurm has set it down; several nodes stopped answering together and none answers, " +
			"so the network is probably at fault").WithEvidence("no VM is replaced while that lasts"),
		Next:  "check the network; slurm-tfe probe {nodes} shows how far a connection gets",
		Title: "no node answers", Patient: true,
	},
	Stray: {
		Cause: plain("it has a VM that is billed, but it is not a node in slurm.conf"),
		Next: "to destroy the VM, run slurm-tfe-suspend --no-slurm --force {nodes}; " +
			"to keep it, add it to the keep setting",
		DoctorCode: "strays", Title: "VMs that are not Slurm nodes are billed", Patient: true,
	},
	UnknownVM: {Level: Failure, Cause: UnknownVMCause, Title: "nodes have VMs that Slurm does not know of"},
	UntrackedVM: {
		Level: NodeFailure,
		Cause: vm.ErrUntracked.WithEvidence("it may still run and be billed, and no run can destroy it").
			WithNext("look for the VM in the cloud's console, and delete it or import it; then " + runRecover),
		Title: "VMs that Terraform does not know may still be billed",
	},
	HiddenVM: {
		Cause: plain("it has a VM that is billed, and is in slurm.conf, but Slurm does not show it"),
		Next: "make it a node again: load slurm.conf, and give it a State other than FUTURE; " +
			"or, to destroy the VM, run slurm-tfe-suspend --no-slurm {nodes}",
		Title: "VMs of nodes that Slurm does not show are billed", Patient: true,
	},
	StrayName: {
		Cause: plain("it is no longer a node, and has no VM, but its name is still in the pool"),
		Next:  "take {nodes} out of the workspace's pool variable, or it gets a VM if main.tf has that name again",
		Title: "the pool has names that are no longer nodes", Patient: true,
	},
	Vanished: {
		Cause: plain("Slurm shows it as up, but it has no VM"), Next: "run slurm-tfe recover --rebuild {nodes}",
		Title: "nodes that Slurm shows as up have no VM", Patient: true,
	},
	Dead: {
		Level: NodeFailure,
		Cause: plain("Slurm has set it down, because its slurmd does not answer; its VM may have crashed"),
		Next:  runRecover, HasSchedule: true,
		NotSent: "Slurm suspends it after `SuspendTime`, or else it becomes `idle_vm`",
	},
	Orphan: {
		Cause: plain("Slurm does not want it, but it has a VM or is in the pool"), Next: runReconcile,
		HasSchedule: true, NotSent: "its VM is destroyed in time, or else it becomes `idle_vm`",
	},
	Unserved: {
		Cause: plain("Slurm is waiting for it, but slurm-tfe has no request for it"),
		Next:  runReconcile, NotSent: repaired,
	},
	Unpooled: {
		Cause: plain("it is running or kept, but is not in the pool, so a full apply would destroy it"),
		Next:  runReconcile, NotSent: repaired,
	},
	LeftShut: {
		Cause: plain("it is still out of service, though nothing is being done to it"),
		Next:  runReconcile, NotSent: repaired,
	},
	Unusable: {
		Cause: plain("it is powered down, but marked as not responding, so Slurm may give it no job"),
		Next:  runReconcile, NotSent: repaired,
	},
}

// UnknownVMCause says why a VM stays, and what a person can do about it.
var UnknownVMCause = vm.ErrUnknown.
	WithEvidence("the VM stays, and is billed; the node is drained").
	WithEvidence("if slurmctld has lost its state, jobs may still run there, and come back when you restore it").
	WithNext("to keep the VM, add it to the keep setting, or run slurm-tfe keep {nodes} " +
		"to have it destroyed in a day; to destroy it now, run slurm-tfe-suspend {nodes}")

// plain returns a cause of no particular kind.
func plain(words string) *fault.Cause { return &fault.Cause{Kind: fault.Unknown, Text: words} }

// Codes returns them all, in order.
func Codes() []Code { return slices.Sorted(maps.Keys(rows)) }

// Row returns what is known of the code.
func (c Code) Row() Row { return rows[c] }

// IsResult reports whether the code is for what users and the bill feel, and not for a cause of that.
func (c Code) IsResult() bool { return rows[c].Role != Cause }

// IsStall reports whether the code is for a result that follows when scaling stops.
func (c Code) IsStall() bool { return rows[c].Role == Stall }

func (c Code) isSent() bool { return rows[c].NotSent == "" }
