package step

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Work is one node on its way up or down. Its three parts last for different times.
type Work struct {
	Known
	Intent
	Progress
}

// Known is what has been learnt of a node. It lasts as long as the node has work.
type Known struct {
	Verified        bool            `json:"verified,omitempty"` // it has been seen to be a pool node
	NeverRegistered bool            `json:"young,omitempty"`    // its old VM has not registered, so it still might
	Called          bool            `json:"called,omitempty"`   // Slurm has called ResumeProgram since it was off
	Suspect         Group           `json:"suspect,omitempty"`
	LastRun         terraform.RunID `json:"last_run,omitempty"`
	AdminDrain      *AdminDrain     `json:"closure,omitempty"`
	Serves          []Request       `json:"serves,omitempty"` // it is replaced, never edited
}

// Intent is what was asked for. It lasts until the work turns round.
type Intent struct {
	Since   time.Time `json:"since"`
	NoSlurm bool      `json:"no_slurm,omitempty"`
	Force   bool      `json:"force,omitempty"`
	Stalled time.Time `json:"stalled,omitzero"` // since when the service, or someone else, has kept it waiting

	WaitsOn    bool `json:"told,omitempty"`   // past the usual limits, as giving it up would end its job
	Superseded bool `json:"lapsed,omitempty"` // Slurm has powered it down since, so the next resume is a new one

	Cause     *fault.Cause `json:"cause,omitempty"`     // why it could not be started
	PowerDown bool         `json:"returning,omitempty"` // Slurm has yet to be made to power it down
	Override  bool         `json:"override,omitempty"`  // recover --force lifts an administrator's drain
	Trial     bool         `json:"trial,omitempty"`     // it has no VM, and only gives a held cluster a plan to try
}

// Progress is how far one step has come. It lasts until the next step.
type Progress struct {
	Step      Step             `json:"step"`
	InSync    bool             `json:"synced,omitempty"` // the pool variable matches the step
	LastError *fault.Cause     `json:"snag,omitempty"`   // what went wrong last, if the step goes on
	Built     boots.BuildTimes `json:"-"`                // of the run that built its VM, if one has
	Attempt   Attempt          `json:"-"`                // of the steps that need a run

	stage stage // nil is a step that has only begun
}

// Attempt is a step's record of its runs.
type Attempt struct {
	Mark      terraform.Mark `json:"mark,omitempty"` // of the run that carries the step now
	Failures  int            `json:"tries,omitempty"`
	Lost      int            `json:"lost,omitempty"` // runs that never reached the workspace
	NotBefore time.Time      `json:"not_before,omitzero"`
}

// Group names the suspects of a failed run that may share the next. Other nodes have none.
type Group string

// Blamed is the group of the nodes whose own destroy has failed.
const Blamed Group = "blamed"

// Goal returns where the work takes the node.
func (p Progress) Goal() Goal { return p.Step.Goal() }

// HasOnlyRemains reports whether any VM that the node has is what a failed try of this build has left.
func (p Progress) HasOnlyRemains() bool {
	return p.Step == Build && p.Attempt.Failures > 0 && p.Built.Ended.IsZero()
}

// VM returns what the step knows of the node's VM.
func (p Progress) VM() VM { return p.ownStage().vm() }

func (p Progress) ownStage() stage { return steps[p.Step].clone(p.stage) }

// storedWork is the part of the journal's format that all steps share. The step's own
// fields stand beside these.
type storedWork struct {
	Goal Goal `json:"goal"`
	Known
	Intent
	Progress
	boots.BuildTimes
	Attempt
}

// storedAs has the steps that are stored under a name that both goals share.
var storedAs = map[Step]Step{CheckUp: "check", CheckDown: "check", Replace: Destroy}

// MarshalJSON writes the work as the journal stores it.
func (w Work) MarshalJSON() ([]byte, error) {
	stored := storedWork{w.Goal(), w.Known, w.Intent, w.Progress, w.Built, w.Attempt}
	stored.Step = cmp.Or(storedAs[w.Step], w.Step)
	shared, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	own, err := json.Marshal(w.ownStage())
	if err != nil || string(own) == "{}" {
		return shared, err
	}
	return slices.Concat(shared[:len(shared)-1], []byte(","), own[1:]), nil // two objects become one
}

// UnmarshalJSON reads the work from the journal.
func (w *Work) UnmarshalJSON(data []byte) error {
	var stored storedWork
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*w = Work{stored.Known, stored.Intent, stored.Progress}
	w.Built, w.Attempt = stored.BuildTimes, stored.Attempt
	for step, name := range storedAs {
		if name == stored.Step && step.Goal() == stored.Goal {
			w.Step = step
		}
	}
	if w.Goal() == "" {
		return fmt.Errorf("unknown step %q", w.Step)
	}
	w.stage = w.ownStage()
	return json.Unmarshal(data, w.stage)
}
