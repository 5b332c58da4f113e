// Package fault describes what went wrong in the form that people read: the
// cause, its evidence and the next step.
package fault

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
)

// Kind sorts causes by what can be done about them. The values are stored in
// the journal, and appear in --json output and metrics.
type Kind string

// Causes on this machine.
const (
	Usage    Kind = "usage"    // a bad command line
	Settings Kind = "settings" // a bad setting or settings file
	Slurm    Kind = "slurm"    // Slurm is absent, silent or unwilling
)

// Causes that keep a request from the workspace.
const (
	Outage     Kind = "outage"      // no usable answer from the service
	Blocked    Kind = "blocked"     // a lock, or a run that is not ours to move
	Stuck      Kind = "stuck"       // a run of ours does not move, whatever we ask
	Token      Kind = "token"       // the token is rejected
	Forbidden  Kind = "forbidden"   // no permission, or a wrong id
	Workspace  Kind = "workspace"   // the pool variable or the addresses are unusable
	Claim      Kind = "claim"       // the workspace belongs to another cluster, or another state folder
	Paused     Kind = "paused"      // an administrator has paused scaling
	UnsafePlan Kind = "unsafe_plan" // a plan does more than its run is for
)

// Causes that keep a node from coming up.
const (
	Capacity      Kind = "capacity"      // the cloud's quota or stock
	Transient     Kind = "transient"     // likely to pass on another try
	Credentials   Kind = "credentials"   // the cloud or an SSH server refuses them
	Configuration Kind = "configuration" // the Terraform code is broken
	NotOffered    Kind = "not_offered"   // the cloud lacks or refuses the image, the flavor or another part
	Exists        Kind = "exists"        // the cloud has a resource of that name that Terraform does not know
	Undeletable   Kind = "undeletable"   // the cloud does not delete the VM
	Provisioning  Kind = "provisioning"  // the script that configures the cluster fails
	Missing       Kind = "missing"       // main.tf has no such node
	Abandoned     Kind = "abandoned"     // a person discarded or cancelled the run
	OldVM         Kind = "old_vm"        // a VM from before Slurm's request is in the way
	UnknownVM     Kind = "unknown_vm"    // nobody has given up the VM that the node still has
	UntrackedVM   Kind = "untracked_vm"  // a VM has left the state, and no run has destroyed it
	Unreachable   Kind = "unreachable"   // slurmd registered, but slurmctld cannot reach it
	Timeout       Kind = "timeout"       // slurmd did not register in time
	Registration  Kind = "registration"  // slurmd registered less than slurm.conf says
	Unknown       Kind = "unknown"
)

// Passes reports whether waiting can help.
func (k Kind) Passes() bool { return k == Outage || k == Blocked }

// StopsAll reports whether any other node would fail in the same way.
func (k Kind) StopsAll() bool {
	return slices.Contains([]Kind{
		Outage, Blocked, Stuck, Token, Forbidden, Workspace, Claim, UnsafePlan,
		Credentials, Configuration, Provisioning,
	}, k)
}

// Cause is an error that a person can act on.
type Cause struct {
	Kind     Kind     `json:"kind"`
	Text     string   `json:"text"`
	Evidence []string `json:"evidence,omitempty"`
	Next     string   `json:"next,omitempty"`
	// Quota is set on a lack of Capacity that the end of other VMs may end.
	Quota bool `json:"quota,omitempty"`
	// Origin is the id of the cause that this one words anew, if any.
	Origin ID `json:"id,omitempty"`
}

// ID names a cause. It stays the same when the cause is wrapped, or gets another next step.
type ID string

// ID returns the cause's. Causes that were made with the same kind and text have the same.
func (c *Cause) ID() ID {
	if c.Origin != "" {
		return c.Origin
	}
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(string(c.Kind) + " " + c.Text)) // it cannot fail
	return ID(strconv.FormatUint(sum.Sum64(), 36))
}

// Same reports whether both are one cause, however each is worded.
func Same(a, b *Cause) bool { return a != nil && b != nil && a.ID() == b.ID() }

// Wrap returns the same cause, with words before its text.
func (c *Cause) Wrap(format string, args ...any) *Cause {
	out := *c
	out.Origin, out.Text = c.ID(), fmt.Sprintf(format, args...)+": "+c.Text
	return &out
}

// New returns a cause whose text is formatted as by fmt.Sprintf.
func New(kind Kind, format string, args ...any) *Cause {
	return &Cause{Kind: kind, Text: fmt.Sprintf(format, args...)}
}

// OverQuota returns a cause for which the cloud's quota is to blame.
func OverQuota(words string) *Cause { return &Cause{Kind: Capacity, Text: words, Quota: true} }

func (c *Cause) Error() string { return c.Text }

// WithNext returns a copy of c that names the next step.
func (c *Cause) WithNext(format string, args ...any) *Cause {
	out := *c
	out.Next = fmt.Sprintf(format, args...)
	return &out
}

// WithEvidence returns a copy of c with one more line of evidence.
func (c *Cause) WithEvidence(format string, args ...any) *Cause {
	out := *c
	out.Evidence = append(slices.Clip(c.Evidence), fmt.Sprintf(format, args...))
	return &out
}

// Of returns the cause in err. An error that has none is of kind Unknown.
func Of(err error) *Cause {
	if err == nil {
		return nil
	}
	if c, ok := errors.AsType[*Cause](err); ok {
		return c
	}
	return &Cause{Kind: Unknown, Text: err.Error()}
}

// Is reports whether err has a cause of one of the kinds.
func Is(err error, kinds ...Kind) bool {
	return err != nil && slices.Contains(kinds, Of(err).Kind)
}
