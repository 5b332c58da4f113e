package request

import (
	"context"
	"fmt"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// A controller has n1, which it is powering up, and n2, which is off.
type controller struct{ slow, stopped, standsBy bool }

func (controller) Reservations(context.Context) ([]cluster.Reservation, error) { return nil, nil }

func (c controller) Check() error  { return nil }
func (c controller) Listens() bool { return !c.stopped }

func (c controller) Nodes(context.Context) (cluster.Nodes, error) {
	if c.slow || c.stopped {
		return nil, slurm.ErrSilent
	}
	return cluster.Nodes{"n1": {Flags: cluster.PoweringUp}, "n2": {Flags: cluster.PoweredDown}}, nil
}

func (c controller) InCharge(context.Context, string) (string, bool, error) {
	return "mgmt2", !c.standsBy, nil
}

func TestAHookServesTheNodesThatItCanAndObjectsToTheRest(t *testing.T) {
	resume, suspend := pool.Request{Verb: pool.Resume}, pool.Request{Verb: pool.Suspend}
	forcedInSlurm := pool.Request{Verb: pool.Suspend, Force: true}
	direct := pool.Request{Verb: pool.Suspend, NoSlurm: true}
	forced := pool.Request{Verb: pool.Suspend, NoSlurm: true, Force: true}
	for name, c := range map[string]struct {
		slurm     controller
		request   pool.Request
		names     string
		fromSlurm bool
		want      string // the nodes served, those that Slurm is asked for, and the kind of the objection
	}{
		"all is well":                {controller{}, resume, "n1,n2", false, "n[1-2]|n2|"},
		"Slurm's resume is late":     {controller{}, resume, "n1,n2", true, "n[1-2]||"},
		"Slurm's suspend is late":    {controller{}, suspend, "n1,n2", true, "n[1-2]||"},
		"Slurm's script has --force": {controller{}, forcedInSlurm, "n1", true, "n1|n1|"},
		"one name is unknown":        {controller{}, resume, "n1,n2,x1", false, "n1||usage"},
		"another host is in charge":  {controller{standsBy: true}, resume, "n2", false, "|n2|slurm"},
		"Slurm is slow":              {controller{slow: true}, resume, "n2", false, "n2|n2|"},
		"Slurm is stopped":           {controller{stopped: true}, resume, "n2", false, "n2|n2|slurm"},
		"a slow Slurm has called":    {controller{slow: true}, resume, "n2", true, "n2||"},
		"a typing mistake, and slow": {controller{slow: true}, resume, "n2,x1", false, "||usage"},
		"a stray VM":                 {controller{}, direct, "stray1", false, "||usage"},
		"a stray VM, with --force":   {controller{}, forced, "stray1", false, "stray1||"},
		"a static VM, with --force":  {controller{}, forced, "login1", false, "||usage"},
	} {
		client := Client{Config: &config.Config{}, Slurm: c.slurm}
		client.Config.Slurm = &slurm.Conf{Nodes: hostlist.Of("n1", "n2")}
		names, badName := hostlist.Expand(c.names)
		c.request.FromSlurm, c.request.ByHand = c.fromSlurm, !c.fromSlurm
		err := client.CheckHook(t.Context(), &c.request, HookCall{
			Names: names, BadName: badName,
			ReadPool: func(context.Context) (hostlist.Set, error) { return hostlist.Of("stray1"), nil },
		})
		var objection fault.Kind
		if err != nil {
			objection = fault.Of(err).Kind
		}
		if got := fmt.Sprintf("%s|%s|%s", c.request.Nodes, c.request.Ask, objection); got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}
