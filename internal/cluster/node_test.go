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
