package cluster

import "testing"

func TestTheFirstOfSeveralReasonsTellsWhoseNodeItIs(t *testing.T) {
	type verdict struct {
		by       Author
		timedOut bool
	}
	for reason, want := range map[string]verdict{
		"ResumeTimeout reached":                       {Slurm, true},
		"Not responding : ResumeTimeout reached":      {Slurm, true},
		"slurm-tfe: a : b : ResumeTimeout reached":    {Us, true},
		"bad DIMM : ResumeTimeout reached":            {Person, false},
		"POWER_DOWN_ASAP : Not responding":            {Slurm, false},
		"bad DIMM : Not responding":                   {Person, false},
		"Not responding since Monday, do not restart": {Person, false},
	} {
		n := Node{Flags: Cloud | Down | PoweredDown, Reason: reason}
		if got := (verdict{n.ClosedBy(), n.TimedOut()}); got != want {
			t.Errorf("%q gives %+v, want %+v", reason, got, want)
		}
	}
}

func TestSlurmsOwnDrainsAreNotAPersons(t *testing.T) {
	for reason, want := range map[string]Author{
		"Prolog error": SlurmCheck, "Epilog error : Not responding": SlurmCheck, "Kill task failed": SlurmCheck,
		"Kill task failed (JobId=7 StepId=0)": SlurmCheck, "Low socket*core*thread count, Low CPUs": SlurmCheck,
		"Low RealMemory (reported:900 < 100.00% of configured:1000)": SlurmCheck,
		"gres/gpu count reported lower than configured (0 < 1)":      SlurmCheck,

		"Prolog error, looking into it": Person, "bad DIMM : Prolog error": Person, "slurm-tfe: Prolog error": Us,
	} {
		if got := (Node{Flags: Drain, Reason: reason}).ClosedBy(); got != want {
			t.Errorf("%q is by %d, want %d", reason, got, want)
		}
	}
}

func TestANodeIsDeadOnlyWhileSlurmHasItDownForSilence(t *testing.T) {
	for n, want := range map[Node]bool{
		{State: "down+cloud+not_responding", Reason: "Not responding"}:                  true,
		{State: "down+cloud", Reason: "Not responding"}:                                 false,
		{State: "down+cloud+powered_down+not_responding", Reason: "Not responding"}:     false,
		{State: "idle+cloud+completing+not_responding"}:                                 false,
		{State: "down+cloud+drain+not_responding", Reason: "bad DIMM : Not responding"}: false,
	} {
		n.Flags = ParseFlags(n.State)
		if n.Dead() != want {
			t.Errorf("%+v: want dead: %t", n, want)
		}
	}
}

func TestAFailedRebootIsSlurmsFindingUnlessAPersonGaveAReason(t *testing.T) {
	const issued = "reboot requested : reboot issued"
	for n, want := range map[Node]Author{
		{Flags: Down, Reason: issued + " : reboot timed out"}:                           SlurmCheck,
		{Flags: Down | Drain, Reason: "Reboot ASAP : reboot issued : reboot timed out"}: SlurmCheck,
		{Flags: Down, Reason: issued + " : ResumeTimeout reached"}:                      Slurm,
		{Flags: Down, Reason: "new kernel : reboot issued : reboot timed out"}:          Person,
		{Flags: Down, Reason: "Not responding : cable cut"}:                             Person,
		{Flags: Down, Reason: issued}:                                                   Person,
		{Flags: Down | Rebooting, Reason: issued + " : Not responding"}:                 Person,
	} {
		if got := n.ClosedBy(); got != want {
			t.Errorf("%+v is by %d, want %d", n, got, want)
		}
	}
}
