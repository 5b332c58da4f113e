package journal

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Version is the format that this release writes. A change that an older release would misread
// takes a new number. The json tags of the state's types are the format, and the fixtures detect a change.
const Version = 3

type file struct {
	Version int `json:"version"`
	Workspace
	Journal
	State state `json:"state"`
}

type state struct {
	pool.State
	Runs []run `json:"runs,omitempty"`
}

// run stores the blocker's fields beside the run's.
type run struct {
	runs.Run
	BlockerKind terraform.BlockerKind `json:"blocker_kind,omitempty"`
	BlockerBy   string                `json:"blocker,omitempty"`
	Policies    string                `json:"policies,omitempty"`
}

// Encode returns the content of journal.json.
func Encode(j Journal) ([]byte, error) {
	f := file{Version: Version, Workspace: j.Workspace, Journal: j, State: state{State: j.State}}
	for _, r := range j.State.Runs {
		f.State.Runs = append(f.State.Runs, run{r, r.Blocker.Kind, r.Blocker.By, r.Blocker.Policies})
	}
	return json.Marshal(f)
}

// Decode reads a journal of this release, or of any earlier one.
func Decode(data []byte) (Journal, error) {
	data = text.JSONWithoutLogins(data)
	var f file
	switch err := json.Unmarshal(data, &f); {
	case f.Version > Version:
		return Journal{}, fmt.Errorf("a later release wrote it, in format %d", f.Version)
	case err != nil:
		return Journal{}, err
	case f.Version < 1:
		return Journal{}, errors.New("it has no format version")
	}
	j := f.Journal
	j.Workspace, j.State = f.Workspace, f.State.Clone() // Clone makes the maps that the file lacks
	for _, r := range f.State.Runs {
		r.Blocker = terraform.Blocker{Kind: r.BlockerKind, By: r.BlockerBy, Policies: r.Policies}
		j.State.Runs = append(j.State.Runs, r.Run)
	}
	if err := j.State.Check(); err != nil {
		return Journal{}, err
	}
	err := j.migrate(f.Version, data)
	return j, err
}
