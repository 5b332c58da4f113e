package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

type orderOptions struct {
	kind               orders.Kind
	length, at, reason string
	partition          string
	spare              int
	cancel, dryRun     bool
}

// order gives or cancels an order, and tells what came of it.
func (s *session) order(ctx context.Context, opts orderOptions, args []string) error {
	r := journal.NewRequest(pool.GiveOrder, time.Now())
	if opts.partition != "" {
		nodes, err := s.poolNodesOf(ctx, opts.partition)
		if err != nil {
			return err
		}
		args = append(args, nodes.String())
	}
	o, err := opts.toOrder(args, r.At)
	if err != nil {
		return err
	}
	if o.Until.Sub(o.From) == longest {
		s.errOut.say("--for %s was cut to 100 years, the longest that an order lasts.", opts.length)
	}
	o.Who, r.Order = s.caller, &o
	if opts.cancel {
		r.Verb = pool.CancelOrder
	}
	conn, err := s.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := s.requests.CheckOrder(ctx, r); err != nil {
		return err
	}
	var skipping request.Skipping
	if opts.cancel {
		skipping, err = s.requests.PlanCancel(ctx, o)
		if err != nil {
			return err
		}
		r.Skips, o.Nodes = skipping.Periods, o.Nodes.Without(skipping.Nodes())
	}
	if opts.dryRun {
		return s.rehearseOrder(ctx, conn, r, skipping)
	}
	ticket, err := s.submitted(s.requests.Submit(r))
	if err != nil {
		return err
	}
	outcome, err := s.requests.AwaitOrder(ctx, ticket)
	if err != nil {
		return err
	}
	for _, sentence := range describeSkipping(skipping) {
		s.out.say("%s", sentence)
	}
	s.printOrderOutcome(r, outcome)
	return reportedIf(outcome.Failed())
}

func (s *session) poolNodesOf(ctx context.Context, partition string) (hostlist.Set, error) {
	partitions, err := s.slurm.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	saving, err := s.slurm.PowerSaving(ctx)
	if err != nil {
		return nil, err
	}
	all, known := partitions[partition]
	nodes := all.Without(saving.Excluded)
	switch {
	case !known:
		return nil, fault.New(fault.Usage, "Slurm has no partition %q", text.Clip(partition, 40)).
			WithNext("give one of: %s", strings.Join(slices.Sorted(maps.Keys(partitions)), ", "))
	case len(nodes) == 0:
		return nil, fault.New(fault.Usage, "partition %s has no node that Slurm suspends", partition).
			WithNext("its nodes need no warm order")
	}
	return nodes, nil
}

func (s *session) rehearseOrder(ctx context.Context, conn *agent.Connection, r pool.Request,
	skipping request.Skipping) error {
	r.Nodes = r.Order.Nodes.Union(skipping.Nodes())
	plan, err := s.requests.Rehearse(ctx, conn, r)
	if err != nil {
		return err
	}
	outcome := request.OutcomeOfOrder(r, plan.State, plan.Events)
	for _, sentence := range append(describeSkipping(skipping), describeOrder(*r.Order, outcome)...) {
		s.out.say("The real command would print: %s", sentence)
	}
	return s.printDryRun(plan)
}

func (opts orderOptions) toOrder(args []string, now time.Time) (orders.Order, error) {
	nodes, err := hostlist.Expand(args...)
	o := orders.Order{Kind: opts.kind, Nodes: nodes, Spare: opts.spare, From: now}
	o.Why = text.Clip(text.Line(opts.reason), 100)
	switch {
	case err != nil:
		return o, err
	case len(nodes) == 0 && o.Kind != orders.Pause:
		return o, errNoNode
	case opts.cancel:
		return o, nil
	case o.Spare < 0 || o.Spare > len(nodes):
		cause := fault.New(fault.Usage, "--spare is %d, but the hostlist has %s",
			o.Spare, text.Count(len(nodes), "node"))
		return o, cause.WithNext("give a number from 1 to %d", len(nodes))
	case opts.length == "" && o.Kind == orders.Warm:
		return o, fault.New(fault.Usage, "warm nodes are billed, so the order needs an end").
			WithNext("add --for, such as --for 3h")
	}
	o.From, o.Until, err = opts.period(now)
	return o, err
}

// period reads --at and --for.
func (opts orderOptions) period(now time.Time) (from, until time.Time, err error) {
	from = now
	if opts.at != "" {
		from, err = schedule.ParseMoment(opts.at, now)
	}
	if err != nil || opts.length == "" {
		return from, until, err
	}
	length, err := parseLength("--for", opts.length)
	until = from.Add(length)
	if err == nil && !until.After(now) {
		err = fault.New(fault.Usage, "that order would have ended at %s", diagnose.Clock(until)).
			WithNext("check --at and --for")
	}
	return from, until, err
}

// callerName returns who runs this command. It must be asked before root becomes the Slurm user.
func callerName() string {
	name := "user " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return text.Clip(text.Line(cmp.Or(os.Getenv("SUDO_USER"), name)), 40)
}
