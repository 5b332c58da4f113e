package diagnose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// Order is an order that is in force, or that will be.
type Order struct {
	Kind     orders.Kind  `json:"kind"`
	Nodes    hostlist.Set `json:"nodes,omitempty"`
	Spare    int          `json:"spare,omitempty"`
	From     time.Time    `json:"from,omitzero"`
	Until    time.Time    `json:"until,omitzero"`
	Who      string       `json:"who"`
	Why      string       `json:"why,omitempty"`
	Standing bool         `json:"standing"`
	Unmet    string       `json:"unmet,omitempty"`
	Text     string       `json:"text"`
}

// KeptVM is a VM that is billed, though its node takes no job.
type KeptVM struct {
	Node  hostlist.Name `json:"node"`
	Since time.Time     `json:"since"`
}

// orders returns those of the journal, and the next period of each standing order that it lacks.
func (v view) orders() []Order {
	orders := []Order{}
	for _, o := range v.policy.AllOrders(v.state(), v.now, v.reservations.Value) {
		o.Unmet = v.policy.WhyUnmet(o, v.nodes.Value)
		orders = append(orders, Order{
			Kind: o.Kind, Nodes: o.Nodes, Spare: o.Spare, From: o.From, Until: o.Until, Who: o.Who, Why: o.Why,
			Standing: o.Standing, Unmet: cmp.Or(o.Unmet, &fault.Cause{}).Text, Text: v.describe(o),
		})
	}
	return orders
}

func (v view) describe(o orders.Order) string {
	words := o.Wish()
	if o.From.After(v.now) {
		words += " from " + v.when(o.From)
	}
	if o.From.After(v.now) && !o.Until.IsZero() && o.Until.Sub(o.From) < 24*time.Hour {
		words += " until " + o.Until.In(v.now.Location()).Format("15:04")
	} else if !o.Until.IsZero() {
		words += " until " + v.when(o.Until)
	}
	return words + ", " + o.Origin()
}

func (v view) keptVMs() []KeptVM {
	kept, vms := []KeptVM{}, v.vms()
	for _, name := range hostlist.Keys(v.state().Kept).Sorted() {
		if since := v.state().Kept[name].Since; !since.IsZero() && (vms.Has(name) || !v.listing.Known()) {
			kept = append(kept, KeptVM{name, since})
		}
	}
	return kept
}

// pause returns the pause, if there is one. Without the journal, the nodes' reasons tell of it.
func (v view) pause() *fault.Cause {
	if v.journal.Known() {
		return v.state().Pause()
	}
	for _, name := range hostlist.Keys(v.nodes.Value).Sorted() {
		if r := v.reason(name); r.Paused() {
			return r.Cause
		}
	}
	return nil
}

func (v view) explainPause(cause *fault.Cause) Finding {
	f := finding("paused", Fail, "%s", cause.Text).Because(cause).
		WithNext("if the work is done, run slurm-tfe unpause")
	if o := v.state().CurrentPause(); o != nil && !o.Until.IsZero() {
		return f.With("jobs that need a new node wait until " + v.when(o.Until))
	}
	return f.With("jobs that need a new node wait until the pause ends")
}

func (v view) explainKept(name hostlist.Name, why reason.Reason) Finding {
	f := finding("kept", Warn, "its VM is kept as it is, so it takes no job")
	if since := v.state().Kept[name].Since; !since.IsZero() {
		f = f.With(fmt.Sprintf("%s has been kept since %s", name, v.when(since)))
	}
	switch order := v.orderFor(orders.Keep, name); {
	case order != "":
		return f.With(order).WithNext("to end that now, run slurm-tfe keep --cancel {nodes}")
	case v.journal.Known():
		return f.With(why.Cause.Text).
			WithNext("to end that, take {nodes} out of the keep setting, and " + runReconcile)
	}
	return f.With(why.Cause.Text)
}

// orderFor returns a line of evidence for the node's order of that kind, if it has one.
func (v view) orderFor(kind orders.Kind, name hostlist.Name) string {
	if o := v.state().OrderFor(kind, name); o != nil {
		return "the order: " + v.describe(*o)
	}
	return ""
}
