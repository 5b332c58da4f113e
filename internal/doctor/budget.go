package doctor

import "github.com/slurm-tfe/slurm-tfe/internal/health"

// checkBudget warns of nodes whose cost cannot count towards the budget.
func (e *exam) checkBudget(m health.Month) {
	if len(m.Unpriced) > 0 {
		f := warning("prices", "%s", m.LeavesOut())
		f.Nodes, f.NamesNodes = m.Unpriced, true
		e.add(f.WithNext("add them to the prices setting; write 0 for a node that costs nothing"))
	}
}
