package tfe

import (
	"context"
	"net/http"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Workspace is the workspace's own state and settings.
type Workspace struct {
	Name         string
	Organization string
	AutoApply    bool
	// Locker is "a user" or "a team", with its id, if a person has locked it.
	Locker     string
	Locked     bool
	CurrentRun terraform.RunID
	// Local is set if its execution mode is local, in which the service carries out no run.
	Local       bool
	Resources   int
	AutoDestroy time.Time // zero if none is planned
	// Permissions is nil if the service does not show them.
	Permissions *Permissions

	lockedByUnknown bool
}

// Permissions is what the token may do in the workspace.
type Permissions struct {
	QueueRun       bool `json:"can-queue-run"`
	Apply          bool `json:"can-queue-apply"`
	UpdateVariable bool `json:"can-update-variable"`
}

// Workspace reads the workspace.
func (c *Client) Workspace(ctx context.Context) (Workspace, error) {
	type attributes struct {
		Name        string       `json:"name"`
		AutoApply   bool         `json:"auto-apply"`
		Locked      bool         `json:"locked"`
		Permissions *Permissions `json:"permissions"`
		Mode        string       `json:"execution-mode"`
		Resources   int          `json:"resource-count"`
		AutoDestroy string       `json:"auto-destroy-at"`
	}
	doc, err := get[resource[attributes]](ctx, c, c.workspacePath(""))
	if err != nil {
		return Workspace{}, err
	}
	a, related := doc.Data.Attributes, doc.Data.Relationships
	ws := Workspace{
		Name: c.clean(a.Name), Organization: c.clean(related["organization"].Data.ID),
		AutoApply: a.AutoApply, Locked: a.Locked, Permissions: a.Permissions,
		Local: a.Mode == "local", Resources: a.Resources,
		CurrentRun: terraform.RunID(c.clean(related["current-run"].Data.ID)),
	}
	if by := related["locked-by"].Data; a.Locked && by.Type != "runs" {
		ws.Locker = c.clean(by.ID)
		ws.lockedByUnknown = by.ID == ""
	}
	ws.AutoDestroy, _ = time.Parse(time.RFC3339, a.AutoDestroy) // a date that cannot be read must not stop scaling
	c.Memory.Organization, c.Memory.Name, c.Memory.Dates.AutoDestroy = ws.Organization, ws.Name, ws.AutoDestroy
	return ws, nil
}

// Occupant is who has the workspace, other than a given run.
type Occupant struct {
	terraform.Blocker
	Run Run // the current run, which may have ended
}

// Occupant returns who keeps runs other than the given one from starting.
func (c *Client) Occupant(ctx context.Context, ws Workspace, ours terraform.RunID) (Occupant, error) {
	var o Occupant
	if ws.CurrentRun != ours {
		run, err := c.currentRun(ctx, ws)
		if err != nil {
			return o, err
		}
		o.Run = run
	}
	switch {
	case ws.Locker != "":
		o.Kind, o.By = terraform.Locked, ws.Locker
	case o.Run.ID == "" || o.Run.Status.Final():
		if ws.lockedByUnknown {
			o.Kind = terraform.Locked
		}
	case o.Run.destroys():
		o.Kind, o.By = terraform.DestroyRun, string(o.Run.ID)
	case o.Run.Status.AwaitsWorker():
		o.Kind, o.By = terraform.NoWorker, string(o.Run.ID)
	case o.Run.Status.AwaitsOverride():
		o.Blocker = c.policyStop(ctx, o.Run.ID)
	case o.Run.NeedsPerson:
		o.Kind, o.By = terraform.OtherWaits, string(o.Run.ID)
	default:
		o.Kind, o.By = terraform.OtherRun, string(o.Run.ID)
	}
	return o, nil
}

// currentRun returns the run at the head of the queue, or an empty one.
func (c *Client) currentRun(ctx context.Context, ws Workspace) (Run, error) {
	if ws.CurrentRun == "" {
		return Run{}, nil
	}
	run, err := c.Run(ctx, ws.CurrentRun)
	if isStatus(err, http.StatusNotFound) { // the workspace has just answered, so only the run is gone
		return Run{}, nil
	}
	return run, err
}
