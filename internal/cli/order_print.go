package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func (a *app) printOrderOutcome(r pool.Request, outcome request.OrderOutcome) {
	for _, sentence := range describeOrder(*r.Order, outcome) {
		a.out.say("%s", sentence)
	}
	if cause := outcome.Obstacle; cause != nil {
		words := cause.Text
		if r.Order.Kind == orders.Pause {
			words = "scaling has stopped: " + words
		}
		a.complain(words, cause.Evidence, cause.Next)
	}
	for _, e := range outcome.Refusals {
		a.complain(e.Nodes.String()+": "+e.Text, nil, e.Next)
	}
}

// describeOrder returns a sentence for each thing that has come of the order.
func describeOrder(o orders.Order, outcome request.OrderOutcome) (sentences []string) {
	if o.Kind == orders.Pause {
		return describePause(outcome)
	}
	for _, effect := range slices.Sorted(maps.Keys(outcome.Nodes)) {
		sentences = append(sentences, describeEffect(o, effect, outcome.Nodes[effect]))
	}
	return sentences
}

func describeSkipping(s request.Skipping) (sentences []string) {
	if len(s.Already) > 0 {
		sentences = append(sentences, fmt.Sprintf("The standing order for %s skips a period already.", s.Already))
	}
	for _, o := range s.Periods {
		sentences = append(sentences, fmt.Sprintf("The standing order for %s skips its period from %s%s.",
			o.Nodes, diagnose.Clock(o.From), until(o)))
	}
	left := s.Nodes()
	for _, o := range s.Returns {
		sentences = append(sentences, fmt.Sprintf("It returns for %s at %s.", o.Nodes, diagnose.Clock(o.From)))
		left = left.Without(o.Nodes)
	}
	if len(left) > 0 {
		sentences = append(sentences, fmt.Sprintf("It has no later period for %s.", left))
	}
	return sentences
}

func describeEffect(o orders.Order, effect request.Effect, nodes hostlist.Set) string {
	are := "are"
	if len(nodes) == 1 {
		are = "is"
	}
	switch effect {
	case request.Unmet:
		return fmt.Sprintf("The warm order for %s cannot be met now. It stays active%s.", nodes, until(o))
	case request.Starting:
		return fmt.Sprintf("%s is still starting. Its VM will be kept%s.", nodes, until(o))
	case request.NoVM:
		return fmt.Sprintf("%s has no VM to keep. It gets no job%s, unless you run slurm-tfe keep --cancel %[1]s.",
			nodes, until(o))
	case request.Suspending:
		return fmt.Sprintf("%s %s being suspended now.", nodes, are)
	case request.Off:
		return fmt.Sprintf("%s %s already powered down.", nodes, are)
	case request.Ended:
		return fmt.Sprintf("The %s order for %s has ended.", o.Kind, nodes)
	case request.StillOrdered:
		return fmt.Sprintf("%s %s still in another %s order, which slurm-tfe status shows.", nodes, are, o.Kind)
	case request.Pending:
		return fmt.Sprintf("The keep order for %s is recorded, but has not taken effect yet. "+
			"slurm-tfe status shows when it has.", nodes)
	default:
		return describeInForce(o, nodes)
	}
}

func describeInForce(o orders.Order, nodes hostlist.Set) string {
	from := diagnose.Clock(o.From)
	switch {
	case o.Kind == orders.Keep:
		return fmt.Sprintf("The VM of %s is kept%s. The node gets no new job.", nodes, until(o))
	case o.Kind == orders.WhenIdle:
		return fmt.Sprintf("%s will be suspended when idle. slurm-tfe status shows which nodes still have jobs.", nodes)
	case o.Spare > 0:
		return fmt.Sprintf("%d of %s will be idle and ready from %s%s.", o.Spare, nodes, from, until(o))
	}
	return fmt.Sprintf("%s will be up from %s%s.", nodes, from, until(o))
}

func describePause(outcome request.OrderOutcome) []string {
	sentences, lagging := []string{"Scaling was not paused."}, "Slurm still shows %s as drained for the pause."
	if outcome.Unpaused {
		sentences = []string{"The pause has ended."}
	}
	if o := outcome.Pause; o != nil {
		sentences = []string{"Scaling is paused" + cmp.Or(until(*o), " until you run slurm-tfe unpause") + "."}
		lagging = "Slurm does not show %s as drained yet, so a job can still be sent there."
	}
	if nodes := outcome.Nodes[request.Pending]; len(nodes) > 0 {
		sentences = append(sentences, fmt.Sprintf(lagging, nodes))
	}
	switch {
	case outcome.Pause == nil:
	case len(outcome.Pause.Served) > 0:
		sentences = append(sentences, fmt.Sprintf("Jobs already wait for %s, so those VMs are built first. "+
			"Wait until slurm-tfe status shows no run before you apply.", outcome.Pause.Served))
	case outcome.Run != nil:
		sentences = append(sentences, fmt.Sprintf(
			"A run is still in progress (%s). Wait until slurm-tfe status shows none before you apply.",
			terraform.Describe("resume", outcome.Run.Build, "suspend", outcome.Run.Destroy)))
	}
	return sentences
}

func until(o orders.Order) string {
	if o.Until.IsZero() {
		return ""
	}
	return " until " + diagnose.Clock(o.Until)
}
