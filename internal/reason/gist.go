package reason

import (
	"cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// Slurm shows a node's reason and a job's comment to every user, and a cloud's error can hold a
// password. So they get one of the fixed wordings of this file, and never the text of a cause.

// A gist starts a node's reason.
type gist string

// gistWidth is what our prefix leaves of the 20 characters that sinfo -R shows.
const gistWidth = 9

const (
	gistStopping gist = "stopping"
	gistKept     gist = "kept"
	gistPaused   gist = "paused"
	gistFailed   gist = "failed"
)

// A wording is all that every user may read of a cause.
type wording struct {
	gist  gist
	words string
}

var wordings = map[fault.Kind]wording{
	fault.Settings:      {"settings", "an administrator must change a setting of slurm-tfe"},
	fault.Outage:        {"outage", "Terraform Cloud gives no usable answer"},
	fault.Blocked:       {"blocked", "the workspace is locked, or busy with another run"},
	fault.Stuck:         {"run stuck", "a Terraform run does not move"},
	fault.Token:         {"token", "Terraform Cloud rejected the token"},
	fault.Forbidden:     {"no access", "slurm-tfe may not use the workspace"},
	fault.Claim:         {"not ours", "the workspace belongs to another cluster or controller"},
	fault.Workspace:     {"workspace", "the workspace cannot be used as it is"},
	fault.Paused:        {gistPaused, "an administrator has paused scaling"},
	fault.UnsafePlan:    {"bad plan", "the plan would change more than these nodes"},
	fault.Capacity:      {"no room", "the cloud has no room for the VM"},
	fault.Credentials:   {"denied", "the cloud or an SSH server denied the request"},
	fault.Configuration: {"bad code", "the Terraform code has an error"},
	fault.NotOffered:    {"refused", "the cloud does not offer what the VM needs"},
	fault.Exists:        {"VM exists", "the cloud already has a resource of that name"},
	fault.UnknownVM:     {"unknown", "it has a VM that Slurm does not know of"},
	fault.Timeout:       {"no boot", "slurmd did not register in time"},
	fault.Unreachable:   {"no answer", "the controller cannot reach new nodes"},
	fault.Transient:     {gistFailed, "the cloud had a temporary error"},
	fault.Undeletable:   {gistFailed, "the cloud did not destroy the VM"},
	fault.Provisioning:  {gistFailed, "the script that configures the cluster failed"},
	fault.Missing:       {gistFailed, "the Terraform code has no such node"},
	fault.Abandoned:     {gistFailed, "a person stopped the Terraform run"},
	fault.OldVM:         {gistFailed, "an older VM was in the way"},
	fault.Registration:  {gistFailed, "slurmd registered less than slurm.conf says"},
}

var (
	quotaWording = wording{"quota", "the cloud's quota is used up"}
	otherWording = wording{gistFailed, "there was an error that an administrator can look up"}
)

func wordingOf(cause *fault.Cause) wording {
	if cause.Quota {
		return quotaWording
	}
	return cmp.Or(wordings[cause.Kind], otherWording)
}

// causeOf is the reverse of wordingOf. Earlier releases wrote the cloud's words, of which it keeps none.
func causeOf(w wording) *fault.Cause {
	if w.gist == quotaWording.gist {
		return fault.OverQuota(quotaWording.words)
	}
	for kind, known := range wordings {
		gistIsEnough := w.gist == known.gist && w.gist != gistFailed
		if w == known || gistIsEnough {
			return fault.New(kind, "%s", known.words)
		}
	}
	return fault.New(fault.Unknown, "%s", otherWording.words)
}
