package step

import (
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// A fact is something that is true of the node before its step acts.
type fact interface{ addTo(*scene) }

type given []fact

// shown is a part of how Slurm shows the node.
type shown struct {
	flags  cluster.Flags
	reason string
}

func (f shown) addTo(s *scene) {
	s.given.Slurm.Flags |= f.flags
	s.given.Slurm.Reason += f.reason
}

var (
	off           = shown{flags: cluster.PoweredDown}
	poweringUp    = shown{flags: cluster.PoweringUp}
	poweringDown  = shown{flags: cluster.PoweringDown}
	downAsked     = shown{flags: cluster.PowerDownAsked}
	allocated     = shown{flags: cluster.Allocated}
	completing    = shown{flags: cluster.Completing}
	rebooting     = shown{flags: cluster.Rebooting}
	notResponding = shown{flags: cluster.NotResponding}
	invalid       = shown{cluster.InvalidReg | cluster.Drain, "Low RealMemory"}
	ourDrain      = shown{cluster.Drain, cluster.ReasonPrefix + "a test"}
	ourDown       = shown{cluster.Down, cluster.ReasonPrefix + "a test"}
	slurmsDrain   = shown{cluster.Drain, "Prolog error"}
	personsDrain  = shown{cluster.Drain, "bad DIMM"}
	personsDown   = shown{cluster.Down, "bad DIMM"}
	timedOut      = shown{cluster.PoweredDown | cluster.Down, cluster.ReasonResumeTimeout}
)

// around is a fact of the other parts.
type around func(*scene)

func (f around) addTo(s *scene) { f(s) }

var errSilent = fault.New(fault.Unknown, "no answer")

var (
	silent     around = func(s *scene) { s.given.Shown, s.seen.Nodes.Err = false, errSilent }
	hidden     around = func(s *scene) { s.given.Shown = false }
	excluded   around = func(s *scene) { s.given.Excluded = true }
	undeclared around = func(s *scene) { s.given.Declared = false }
	closing    around = func(s *scene) { s.seen.Closing = true }

	jobsUnknown around = func(s *scene) { s.seen.Jobs.Err = errSilent }
	poolUnknown around = func(s *scene) { s.seen.Pool.Err = errSilent }
	listUnknown around = func(s *scene) { s.seen.Inventory.Err = errSilent }
	listAtHand  around = func(s *scene) { s.seen.Inventory.Asked = true }
	inPool      around = func(s *scene) { s.seen.Pool.Value = hostlist.Of(n1) }
	listed      around = func(s *scene) { s.seen.Inventory.Value.VMs = hostlist.Of(n1) }
	vanished    around = func(s *scene) { s.vms.VanishedVMs.Add(n1) }

	noRunInFlight around = func(s *scene) { s.runs.free = true }
	noAddresses   around = func(s *scene) { s.runs.noAddresses = true }
	irreversible  around = func(s *scene) { s.runs.irreversible = true }
	inAnyBuild    around = func(s *scene) { s.runs.builds = true }
	incus         around = func(s *scene) { s.runs.restartLooksLikeBoot = true }
	blocked       around = func(s *scene) { s.runs.blocker = fault.New(fault.Blocked, "locked") }

	paused       around = func(s *scene) { s.orders.paused = true }
	kept         around = func(s *scene) { s.orders.kept = true }
	keptFromJobs around = func(s *scene) { s.orders.keptFromJobs = true }
	onHold       around = func(s *scene) { s.holds.Holds[n1] = holds.Hold{} }

	bootTimeout around = func(s *scene) { s.timeout = "10m" }
	wasLate     around = func(s *scene) { s.work.LastError = ErrTimeout }
	hadError    around = func(s *scene) { s.work.LastError = errSilent }
	longAgo     around = func(s *scene) { s.work.Since = noon.Add(-45 * time.Minute) }

	busy        = job(cluster.Job{State: "RUNNING"})
	jobWaits    = job(cluster.Job{State: cluster.Configuring})
	jobAtStake  = job(cluster.Job{State: cluster.Configuring, NoRequeue: true})
	outage      = trouble(fault.Outage)
	badToken    = trouble(fault.Token)
	noRecord    = standing(vm.NoRecord)
	inUse       = standing(vm.InUse)
	unknownVM   = standing(vm.Unknown)
	clusterHeld = clusterHold(holds.GoodPlan, fault.Configuration)
	guardOn     = clusterHold(holds.GuardOff, fault.Settings)
	destroyRun  = clusterHold(holds.EndOfDestroyRun, fault.Blocked)
)

func job(j cluster.Job) around {
	j.ID, j.Nodes = cluster.JobID(j.State), hostlist.Of(n1)
	return func(s *scene) { s.seen.Jobs.Value = append(s.seen.Jobs.Value, j) }
}

func trouble(kind fault.Kind) around {
	return func(s *scene) { s.trouble, _ = s.trouble.After(fault.New(kind, "a test"), noon) }
}

func standing(is vm.Standing) around { return func(s *scene) { s.vms.Records.Set(n1, is, noon) } }

func clusterHold(awaits holds.Awaited, kind fault.Kind) around {
	hold := holds.ClusterHold{Awaits: awaits, Cause: fault.New(kind, "a test"), NotBefore: noon.Add(time.Minute)}
	return func(s *scene) { s.holds.ClusterHold = new(hold) }
}

// A trait is something that the work knows. A step can gain or lose it.
type trait struct {
	name string
	set  func(*Work)
	has  func(*Work) bool
}

func (f trait) addTo(s *scene) {
	f.set(&s.work)
	if !f.has(&s.work) {
		panic(fmt.Sprintf("the step %s cannot be %s", s.work.Step, f.name))
	}
}

// traits has them all.
var traits []trait

func newTrait(name string, set func(*Work), has func(*Work) bool) trait {
	traits = append(traits, trait{name, set, has})
	return trait{name, set, has}
}

// field is the trait that a field is not zero. A row that starts with it has that value.
func field[T comparable](name string, value T, of func(*Work) *T) trait {
	var zero T
	return newTrait(name, func(w *Work) { *of(w) = value }, func(w *Work) bool { return *of(w) != zero })
}

func remembered(name string, drain AdminDrain) trait {
	return newTrait(name, func(w *Work) { w.AdminDrain = new(drain) },
		func(w *Work) bool { return w.AdminDrain != nil && *w.AdminDrain == drain })
}

// own returns the step's own fields, or empty ones if it is another step.
func own[S any, P interface {
	*S
	stage
}](w *Work) P {
	if s, ok := w.stage.(P); ok {
		return s
	}
	return new(S)
}

func removalOf(w *Work) *removal {
	if w.Step == Replace {
		return &own[replacing](w).removal
	}
	return &own[destroying](w).removal
}

var (
	adminDrain   = remembered("adminDrain", AdminDrain{Reason: "bad DIMM"})
	adminDown    = remembered("adminDown", AdminDrain{Reason: "bad DIMM", Down: true})
	adminSettled = remembered("adminSettled", AdminDrain{Reason: "bad DIMM", Settled: true})

	verified     = field("verified", true, func(w *Work) *bool { return &w.Verified })
	unregistered = field("unregistered", true, func(w *Work) *bool { return &w.NeverRegistered })
	called       = field("called", true, func(w *Work) *bool { return &w.Called })
	blamed       = field("blamed", Blamed, func(w *Work) *Group { return &w.Suspect })
	noSlurm      = field("noSlurm", true, func(w *Work) *bool { return &w.NoSlurm })
	force        = field("force", true, func(w *Work) *bool { return &w.Force })
	stalled      = field("stalled", noon.Add(-time.Hour), func(w *Work) *time.Time { return &w.Stalled })
	told         = field("told", true, func(w *Work) *bool { return &w.WaitsOn })
	superseded   = field("superseded", true, func(w *Work) *bool { return &w.Superseded })
	cause        = field("cause", errSilent, func(w *Work) **fault.Cause { return &w.Cause })
	powerDown    = field("powerDown", true, func(w *Work) *bool { return &w.PowerDown })
	override     = field("override", true, func(w *Work) *bool { return &w.Override })
	trial        = field("trial", true, func(w *Work) *bool { return &w.Trial })
	inSync       = field("inSync", true, func(w *Work) *bool { return &w.InSync })
	lastError    = field("lastError", errOldVM, func(w *Work) **fault.Cause { return &w.LastError })
	built        = field("built", noon.Add(-time.Minute), func(w *Work) *time.Time { return &w.Built.Ended })
	inRun        = field("inRun", "m", func(w *Work) *terraform.Mark { return &w.Attempt.Mark })
	failures     = field("failures", MaxTries-1, func(w *Work) *int { return &w.Attempt.Failures })
	lost         = field("lost", 1, func(w *Work) *int { return &w.Attempt.Lost })
	delayed      = field("delayed", noon.Add(time.Minute), func(w *Work) *time.Time { return &w.Attempt.NotBefore })

	oldVM     = field("oldVM", true, func(w *Work) *bool { return &own[checking](w).OldVM })
	offered   = field("offered", true, func(w *Work) *bool { return &own[building](w).Offered })
	mayExist  = field("mayExist", true, func(w *Work) *bool { return &own[building](w).MayExist })
	version   = field("version", "sv-1", func(w *Work) *terraform.StateVersion { return &own[building](w).Version })
	closed    = field("closed", true, func(w *Work) *bool { return &removalOf(w).Closed })
	noSlurmd  = field("noSlurmd", true, func(w *Work) *bool { return &removalOf(w).NoSlurmd })
	destroyed = field("destroyed", true, func(w *Work) *bool { return &own[releasing](w).Destroyed })
	adopted   = newTrait("adopted", func(w *Work) { own[checking](w).Adopted = true },
		func(w *Work) bool { return w.VM().Adopted })
)
