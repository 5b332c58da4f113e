package request

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// slurmTimeout is the part of Patience for which a hook waits for Slurm. Some
// versions do not answer while they wait for the hook.
const slurmTimeout = 2500 * time.Millisecond

const noSlurmHint = "--no-slurm changes the workspace without it"

// HookCall is what a hook was called with.
type HookCall struct {
	Names    hostlist.Set
	BadName  error // of a part of the hostlist that could not be read
	ReadPool func(context.Context) (hostlist.Set, error)
}

// CheckHook puts in the request the nodes to serve. It may do so even if it returns an
// error, as one wrong name must not strand the nodes that Slurm is already powering.
func (c *Client) CheckHook(ctx context.Context, r *pool.Request, call HookCall) error {
	if r.NoSlurm {
		return c.checkWithoutSlurm(ctx, r, call)
	}
	if err := c.Slurm.Check(); err != nil {
		return cmp.Or[error](call.BadName, withHint(fault.Of(err)))
	}
	brief, cancel := context.WithTimeout(ctx, slurmTimeout)
	defer cancel()
	nodes, err := c.Slurm.Nodes(brief)
	if err != nil {
		return c.checkUnanswered(r, call, err)
	}

	underWay := call.Names.Filter(func(name hostlist.Name) bool { return pool.UnderWay(r.Verb, nodes[name]) })
	if err := cmp.Or(call.BadName, slurm.CheckKnown(call.Names, nodes, c.Config.Slurm)); err != nil {
		if len(underWay) == 0 {
			return err
		}
		r.Nodes = underWay
		return fault.Of(err).WithEvidence("continuing with %s, which Slurm is already powering", underWay)
	}
	if !r.FromSlurm || r.Force { // a call of Slurm's that comes late must not undo what has happened since
		r.Ask = call.Names.Without(underWay)
	}
	if !r.FromSlurm { // Slurm calls its hooks only where it is in charge
		if err := c.CheckInCharge(ctx); err != nil {
			return err
		}
	}
	r.Nodes = call.Names
	return nil
}

func (c *Client) checkWithoutSlurm(ctx context.Context, r *pool.Request, call HookCall) error {
	if other, ok := errors.AsType[*NotInCharge](c.CheckInCharge(ctx)); ok && !other.NoneAnswers {
		return other
	}
	checked := call.Names
	forcedDown := r.Force && r.Verb != pool.Resume
	if forcedDown && c.checkDeclared(checked) != nil { // a VM in the pool can outlive its node
		inPool, err := call.ReadPool(ctx)
		if err != nil {
			return err
		}
		checked = checked.Without(inPool)
	}
	if err := cmp.Or(call.BadName, c.checkDeclared(checked)); err != nil {
		return err
	}
	r.Nodes = call.Names
	return nil
}

// checkUnanswered is for a request that Slurm could not be asked about. A person's request is
// carried out once Slurm answers. A request from Slurm only makes the follower check those nodes.
func (c *Client) checkUnanswered(r *pool.Request, call HookCall, err error) error {
	bad := cmp.Or(call.BadName, c.checkDeclared(call.Names))
	switch {
	case !r.ByHand:
		r.Nodes = call.Names // the follower drops those that Slurm does not know
	case bad != nil:
		return bad
	default:
		r.Nodes, r.Ask = call.Names, call.Names
	}
	if errors.Is(err, slurm.ErrSilent) && c.Slurm.Listens() {
		return bad // Slurm is only slow
	}
	return withHint(fault.Of(err)).
		WithEvidence("the request is recorded, and is carried out if Slurm answers within ten minutes")
}

func withHint(cause *fault.Cause) *fault.Cause {
	return cause.WithNext("%s; or %s", cmp.Or(cause.Next, "check Slurm"), noSlurmHint)
}

// checkDeclared returns an error for names that slurm.conf, if there is one, lacks.
func (c *Client) checkDeclared(names hostlist.Set) error {
	if c.Config.Slurm == nil || len(c.Config.Slurm.Nodes) == 0 {
		return nil
	}
	if unknown := names.Without(c.Config.Slurm.Nodes); len(unknown) > 0 {
		return fault.New(fault.Usage, "%s has no node %s", c.Config.SlurmConf, text.Clip(unknown.String(), 200)).
			WithNext("check the names")
	}
	return nil
}
