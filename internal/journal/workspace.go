package journal

import (
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Workspace says which workspace some work is for.
type Workspace struct {
	ID string `json:"workspace"`
	// Route is the API's URL and the pool variable's name. Format 1 lacks it.
	Route string `json:"route,omitempty"`
	// Own is set if a command's flags or environment chose these, and not the files.
	Own bool `json:"own_settings,omitempty"`
	// Unproven is set until the workspace has answered. A mistyped one never does.
	Unproven bool `json:"unproven,omitempty"`
}

// Same reports whether both are one workspace. When the settings files change the
// route, that is a correction, and the workspace is still the same.
func (w Workspace) Same(other Workspace) bool {
	return w.ID == other.ID && (w.Route == other.Route || w.Route == "" || other.Route == "" || !w.Own && !other.Own)
}

func (w Workspace) String() string {
	if w.Own {
		return w.ID + " (" + w.Route + ")"
	}
	return w.ID
}

// Accepts returns an error if work for the workspace must wait, because the work in
// flight is for another.
func (j Journal) Accepts(w Workspace) error {
	old := j.Workspace
	isNew, isCorrected := old.ID == "", old.Unproven && (!w.Own || old.Own)
	if isNew || isCorrected || old.Same(w) || !j.State.Working() {
		return nil
	}
	cause := fault.New(fault.Settings, "the settings name workspace %s, but the work on %s is for %s, and stays there",
		w, text.Clip(j.State.Busy().String(), 200), old)
	switch {
	case w.Own:
		return cause.WithNext("wait until slurm-tfe status shows no work in flight")
	case old.Own:
		return cause.WithNext(
			"to finish that work, run slurm-tfe reconcile with the flags or environment that began it")
	}
	return cause.WithNext("finish that work with slurm-tfe reconcile --workspace %s; "+
		"if that workspace is gone for good, delete journal.json in state_dir", old.ID)
}

// Bind makes the journal that of a workspace that it accepts.
func (j *Journal) Bind(w Workspace) {
	w.Unproven = j.Workspace.Unproven
	if !j.Workspace.Same(w) {
		j.State.ForgetWorkspace()
		j.Service, w.Unproven = tfe.Memory{}, true
	}
	j.Workspace = w
}

// Expiry returns the dates that were last learnt, if they are those of the workspace.
func (j Journal) Expiry(w Workspace, service tfe.Options) terraform.Expiry {
	if j.Workspace.ID != w.ID {
		return terraform.Expiry{}
	}
	return j.Service.Expiry(service)
}
