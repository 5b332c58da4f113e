package notify

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
)

func (s *site) order(verb pool.Verb, o orders.Order) {
	o.From, o.Who = s.Now, "alice"
	s.History = append(s.History, s.State.Accept(pool.Request{Verb: verb, At: s.Now, Order: &o})...)
}

func (s *site) suspend(name hostlist.Name, trial bool) {
	s.State.Work = map[hostlist.Name]step.Work{
		name: {Intent: step.Intent{Since: s.Now, Trial: trial}, Progress: step.Progress{Step: step.Destroy}},
	}
}

func TestOrdersThatStayUnmetAreOneProblem(t *testing.T) {
	s := newSite(t)
	for _, name := range []hostlist.Name{"gpu1", "gpu2"} {
		s.order(pool.GiveOrder, orders.Order{
			Kind: orders.Warm, Nodes: hostlist.Of(name), Why: "class", Unmet: noQuota, UnmetSince: s.Now,
		})
	}
	s.pass(4 * time.Minute).got(Mail)
	s.pass(time.Hour).got(Mail, "a warm order cannot be met | gpu[1-2] | no quota | by alice: class | slurm-tfe status")
	s.State.Orders[0].Unmet, s.State.Orders[1].Unmet = nil, nil
	s.pass(time.Hour).got(Mail, "Ended")
}

func TestAForgottenPauseIsOneProblemWithTheVMsThatWaitForIt(t *testing.T) {
	s := newSite(t)
	s.order(pool.GiveOrder, orders.Order{Kind: orders.Pause, Why: "upgrade"})
	s.suspend("node1", false)
	s.State.Orphans = map[hostlist.Name]time.Time{"node2": s.Now}
	s.pass(2 * time.Hour).got(Mail)
	s.pass(time.Hour).got(Mail,
		"may have been forgotten | alice has paused scaling: upgrade | Nodes: node1 | billed | slurm-tfe unpause")
	s.order(pool.CancelOrder, orders.Order{Kind: orders.Pause})
	s.pass(overdue).got(Mail, "Ended")
	s.pass(time.Minute).got(Mail, "may still be billed | node1")
}

func TestAPauseWithAnEndIsNotForgotten(t *testing.T) {
	s := newSite(t)
	s.order(pool.GiveOrder, orders.Order{Kind: orders.Pause, Until: s.Now.Add(day)})
	s.pass(3 * time.Hour).got(Mail)
}

func TestATrialPlanIsNoBilledVM(t *testing.T) {
	s := newSite(t)
	s.suspend("node1", true)
	s.pass(time.Hour).got(Mail)
}
