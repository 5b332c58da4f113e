package health

import (
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Month is the cost of a calendar month so far. It is zero if no budget is watched.
type Month struct {
	Name     string    `json:"month"` // such as 2027-01
	Cost     float64   `json:"cost"`
	Budget   float64   `json:"budget"`
	Forecast float64   `json:"forecast,omitempty"` // for the whole month
	Passed   time.Time `json:"-"`                  // the day on which the cost passed the budget
	Warned   time.Time `json:"-"`                  // when it was first clear that it would

	Unpriced hostlist.Set `json:"unpriced,omitempty"` // the nodes that the cost leaves out
}

func (m Month) String() string {
	words := fmt.Sprintf("this month has cost %.2f so far, of a budget of %.2f", m.Cost, m.Budget)
	if len(m.Unpriced) > 0 {
		words += "; " + m.LeavesOut()
	}
	return words
}

// LeavesOut names the nodes that have no price.
func (m Month) LeavesOut() string {
	return fmt.Sprintf("the budget leaves out %s, for which no price is set", text.Clip(m.Unpriced.String(), 200))
}

func (c *check) budget() []Problem {
	m := c.Month
	p := ofCluster(OverBudget, fault.New(fault.Usage, "%s", m).
		WithNext("slurm-tfe usage --month %s --by account shows who used it; the budget stops nothing", m.Name))
	switch {
	case !m.Passed.IsZero():
		p.What, p.Since = "the budget is spent", m.Passed
	case !m.Warned.IsZero() && m.Forecast > m.Budget:
		p.Code, p.What, p.Since = BudgetAtRisk, "the budget will not last", m.Warned
		p.Detail = fmt.Sprintf("at this rate, the month will cost %.2f", m.Forecast)
	default:
		return nil
	}
	p.filing.topic = Topic(p.Code) + "/" + Topic(m.Name)
	return []Problem{p}
}
