package cli

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

type recoverOptions struct{ yes, force, rebuild, dryRun, wait bool }

func (a *app) recoverCommand() *cobra.Command {
	var opts recoverOptions
	cmd := &cobra.Command{
		Use:   "recover [HOSTLIST]...",
		Short: "Return nodes that are down, drained or stuck to service",
		Long: `Return to service the nodes that power saving left down, drained or stuck, after
destroying any VM left behind. With no hostlist, recover all such nodes. It shows
its plan and asks first. A node that an administrator drained needs its name and --force.`,
		Example: "  slurm-tfe recover\n  slurm-tfe recover --rebuild node3",
		RunE: a.withSession(func(s *session, cmd *cobra.Command, args []string) error {
			return s.recover(cmd.Context(), opts, args)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&opts.force, "force", false, "also recover a node that an administrator drained or set down")
	flags.BoolVar(&opts.rebuild, "rebuild", false, "give the nodes fresh VMs")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print the plan, and change nothing")
	flags.BoolVar(&opts.wait, "wait", true, "watch until the end")
	return cmd
}

func (s *session) recover(ctx context.Context, opts recoverOptions, args []string) error {
	if len(args) == 0 && (opts.force || opts.rebuild) {
		return fault.New(fault.Usage, "--force and --rebuild need the names of the nodes").WithNext("slurm-tfe status lists them")
	}
	agent, err := s.connect()
	if err != nil {
		return err
	}
	defer agent.Close()
	r := journal.NewRequest(pool.Recover, time.Now())
	r.Force, r.Rebuild = opts.force, opts.rebuild
	if r.Nodes, err = s.toRecover(ctx, args); err != nil {
		return err
	}
	if len(r.Nodes) == 0 {
		s.out.say("No node needs to be recovered.")
		return nil
	}
	if opts.dryRun {
		return s.dryRun(ctx, agent, r)
	}

	plan, err := s.rehearse(ctx, agent, r)
	if err != nil {
		return err
	}
	refused := s.printRehearsal(plan)
	for _, e := range plan.Events {
		if e.Kind == pool.Refused {
			r.Nodes = r.Nodes.Without(e.Nodes)
		}
	}
	if len(r.Nodes) > 0 {
		if err := s.carryOut(ctx, opts, r); err != nil {
			return err
		}
	}
	if refused {
		return errReported
	}
	return nil
}

func (s *session) toRecover(ctx context.Context, args []string) (hostlist.Set, error) {
	names, err := hostlist.Expand(args...)
	if err != nil {
		return nil, err
	}
	nodes, err := s.slurm.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		j, _ := s.store.Load() // without one, more nodes count as stuck
		names = pool.Stranded(j.State, nodes)
	}
	if err := slurm.CheckKnown(names, nodes, s.cfg.Slurm); err != nil {
		return nil, err
	}
	return names, s.mustBeInCharge(ctx)
}

func (s *session) carryOut(ctx context.Context, opts recoverOptions, plan pool.Request) error {
	outcome := "go back in service"
	if opts.rebuild {
		outcome = "come up on a new VM"
	}
	s.out.say("%s will then %s.", plan.Nodes, outcome)
	if !opts.yes {
		if err := s.confirm(ctx); err != nil {
			return err
		}
	}
	s.started = time.Now() // the person may have thought for long
	r := journal.NewRequest(pool.Recover, s.started)
	r.Nodes, r.Force, r.Rebuild = plan.Nodes, plan.Force, plan.Rebuild
	w, err := s.submit(r)
	if err != nil {
		return err
	}
	if opts.rebuild { // the follower holds this back until the old VMs are gone
		resume := journal.NewRequest(pool.Resume, time.Now())
		resume.Nodes, resume.Ask, resume.Rebuild = r.Nodes, r.Nodes, true
		if w, err = s.submit(resume); err != nil {
			return err
		}
	}
	return w.watch(ctx, opts.wait)
}

func (s *session) confirm(ctx context.Context) error {
	unchanged := fault.New(fault.Unknown, "nothing was changed")
	if !term.IsTerminal(int(s.stdin.Fd())) {
		return unchanged.WithNext("add --yes, as there is no terminal to ask for confirmation")
	}
	_, _ = fmt.Fprint(s.errOut, "Go ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if slices.Contains([]string{"y", "yes"}, word) {
			return nil
		}
	case <-ctx.Done():
	}
	return unchanged
}
