package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// checkOrders must follow checkTimer, whose finding it reads.
func (e *exam) checkOrders(now time.Time) {
	timer := slices.IndexFunc(e.findings, func(f diagnose.Finding) bool {
		return f.Code == "timer" && f.Level != diagnose.OK
	})
	if len(e.Config.Warm) > 0 && timer >= 0 {
		e.add(failure("orders",
			"the standing order at %s will not start, because no timer runs slurm-tfe reconcile",
			e.Config.Warm[0].Where).
			WithNext("%s", e.findings[timer].Next))
	}
	for _, s := range e.Config.Warm {
		e.checkDeclared("orders", s.Where, s.Nodes)
		if !s.MayCome(now) {
			e.add(warning("orders", "the standing order at %s can never apply: it is for %s", s.Where, s).
				WithNext("correct its dates, or remove it"))
		}
	}
	for _, rate := range e.Config.Prices {
		e.checkDeclared("prices", rate.Where, rate.Nodes)
	}
	e.checkPause(now)
}

// checkReservations warns of one whose warm nodes stay idle, because JupyterHub's jobs do not name it.
func (e *exam) checkReservations(ctx context.Context, now time.Time) {
	if !e.Policy.Warm.NeedReservations() {
		return
	}
	reservations, err := e.Slurm.Reservations(ctx)
	if err != nil {
		e.add(cannotCheck("orders", "the reservations", err))
	}
	standing := e.Policy.Warm.Orders(now, reservations, e.Policy.Excluded, nil)
	for _, r := range reservations {
		followed := slices.ContainsFunc(standing, func(o orders.Order) bool { return o.Reservation == r.Name })
		if followed && !r.Magnetic {
			e.add(warning("orders",
				"reservation %s is not magnetic, so only a job that names it gets its warm nodes", r.Name).
				With("any other job waits for a new VM, while those nodes are idle and billed",
					"without flex, so may a job whose time limit ends after the reservation").
				WithNext("run scontrol update reservationname=%s flags+=magnetic,flex", text.ShellWord(r.Name)))
		}
	}
}

func (e *exam) checkDeclared(code diagnose.Code, where string, nodes hostlist.Set) {
	if e.Config.Slurm == nil { // checkSlurm reports that
		return
	}
	if lacking := nodes.Without(e.Config.Slurm.Nodes); len(lacking) > 0 {
		f := warning(code, "%s names %s, which slurm.conf does not have", where, text.Clip(lacking.String(), 200))
		f.Nodes, f.NamesNodes = lacking, true
		e.add(f.WithNext("correct the hostlist; sinfo lists the nodes"))
	}
}

func (e *exam) checkPause(now time.Time) {
	state := e.journal.Value.State
	o := state.CurrentPause()
	if o == nil || o.Forgotten(now) { // addProblems reports a forgotten pause
		return
	}
	f := warning("pause", "scaling has been paused for %s", text.Elapsed(now.Sub(o.From)))
	if !o.Until.IsZero() {
		f.Text += ", and starts again at " + diagnose.Clock(o.Until)
	}
	e.add(f.With(state.Pause().Text, "jobs that need a new node wait, and the VMs of suspended nodes are billed").
		WithNext("when the work is done, run slurm-tfe unpause"))
}
