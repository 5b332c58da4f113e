package pool_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

func TestANewRequestReplacesOnlyWhatAnEarlierOneStillHadToAskSlurm(t *testing.T) {
	both, n1 := hostlist.Of("n1", "n2"), hostlist.Of("n1")
	for name, test := range map[string]struct {
		asked hostlist.Set
		next  pool.Request
		left  string
	}{
		"the opposite, by hand":      {both, pool.Request{Verb: pool.Suspend, Nodes: n1, Ask: n1}, "n2"},
		"the opposite, from Slurm":   {both, pool.Request{Verb: pool.Suspend, Nodes: n1}, "n[1-2]"},
		"the same again":             {both, pool.Request{Verb: pool.Resume, Nodes: n1, Ask: n1}, "n[1-2]"},
		"the earlier one is Slurm's": {nil, pool.Request{Verb: pool.Suspend, Nodes: n1, Ask: n1}, "n[1-2]"},
		"without Slurm":              {nil, pool.Request{Verb: pool.Resume, Nodes: n1, NoSlurm: true}, "n2"},
	} {
		var state pool.State
		state.Accept(pool.Request{Verb: pool.Resume, Nodes: both, Ask: test.asked})
		state.Accept(test.next)
		if left := state.Requests[0].Nodes.String(); left != test.left {
			t.Errorf("%s: the earlier request has %s, want %s", name, left, test.left)
		}
	}
}

func TestARequestThatNoCommandCouldHaveMadeIsInvalid(t *testing.T) {
	for name, r := range map[string]pool.Request{
		"an unknown verb":        {Verb: "explode"},
		"a resume with an order": {Verb: pool.Resume, Order: &orders.Order{}},
		"a missing order":        {Verb: pool.GiveOrder},
		"a bad name":             {Verb: pool.Resume, Nodes: hostlist.Of(`n"1`)},
	} {
		if r.Check() == nil || (pool.State{Requests: []pool.Request{r}}).Check() == nil {
			t.Errorf("%s passes", name)
		}
	}
}
