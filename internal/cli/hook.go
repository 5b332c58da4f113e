package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

type hookOptions struct {
	verb                                   pool.Verb
	wait, noSlurm, force, dryRun, whenIdle bool
	reason                                 string
}

var hookHelp = map[pool.Verb][2]string{
	pool.Resume: {"Give nodes their VMs",
		`Slurm's ResumeProgram. It adds the nodes to the pool, queues a run, and follows
them until slurmd has registered. By hand, it first asks Slurm to power
the nodes up.`},
	pool.Suspend: {"Destroy the VMs of nodes",
		`Slurm's SuspendProgram. It takes the nodes out of the pool, queues a run, and
keeps them drained until their VMs are gone. By hand, it first asks Slurm to
power the nodes down, and refuses a node that has a job.`},
	pool.ResumeFail: {"Destroy the VMs of nodes that did not come up",
		`Slurm's ResumeFailProgram. It probes and destroys the VMs of nodes that reached
ResumeTimeout, then returns the nodes to service.`},
}

func (a *app) hookCommand(verb pool.Verb) *cobra.Command {
	opts := hookOptions{verb: verb}
	cmd := &cobra.Command{
		Use:   string(a.program) + " HOSTLIST...",
		Short: hookHelp[verb][0],
		Long: hookHelp[verb][1] + `

A background process (the follower) does the work, so it continues when this
program ends. Exit status: 0 done, 1 failed, 2 bad usage or settings.`,
		Example:           "  " + string(a.program) + " 'node[1-3]' gpu1",
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withSession(func(s *session, cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("wait") {
				opts.wait = a.out.terminal
			}
			if opts.whenIdle {
				order := orderOptions{kind: orders.WhenIdle, reason: opts.reason, dryRun: opts.dryRun}
				return s.order(cmd.Context(), order, args)
			}
			err := s.hook(cmd.Context(), opts, args)
			// Under Slurm, the log is all that anyone sees.
			if err != nil && !opts.dryRun && !errors.Is(err, errReported) {
				cause, nodes := fault.Of(err), text.Clip(text.Line(strings.Join(args, " ")), 200)
				s.log.Error().Str("nodes", nodes).Str("next", cause.Next).Msg(cause.Text)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.wait, "wait", false, "watch until the end (the default on a terminal)")
	flags.BoolVar(&opts.noSlurm, "no-slurm", false,
		"change only the workspace, when slurmctld is down or not installed")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print the pool change and the targets, and change nothing")
	if verb != pool.Resume {
		flags.BoolVar(&opts.force, "force", false, "destroy the VM even if the node has a job, which Slurm requeues")
	}
	if verb == pool.Suspend {
		flags.BoolVar(&opts.whenIdle, "when-idle", false,
			"give the nodes no new job, and suspend each once its jobs have ended")
		flags.StringVar(&opts.reason, "reason", "", "a reason to show in status and history (with --when-idle)")
		cmd.MarkFlagsMutuallyExclusive("when-idle", "force")
		cmd.MarkFlagsMutuallyExclusive("when-idle", "no-slurm")
	}
	return cmd
}

var errNoNode = fault.New(fault.Usage, "no node is named").WithNext("give a hostlist, such as 'node[1-3]'")

func (s *session) hook(ctx context.Context, opts hookOptions, args []string) error {
	names, badName := hostlist.Expand(args...)
	if len(names) == 0 {
		return cmp.Or[error](badName, errNoNode)
	}
	conn, err := s.connect()
	if err != nil {
		return cmp.Or(badName, err)
	}
	defer conn.Close()

	r := journal.NewRequest(opts.verb, time.Now())
	r.Force, r.NoSlurm, r.FromSlurm, r.ByHand = opts.force, opts.noSlurm, slurm.StartedUs(), s.byHand()
	// An error here can leave some nodes in the request, and those are served.
	objection := s.requests.CheckHook(ctx, &r, request.HookCall{
		Names: names, BadName: badName, ReadPool: conn.Workspace.ReadPool,
	})
	switch {
	case len(r.Nodes) == 0 || objection != nil && opts.dryRun:
		return objection
	case opts.dryRun:
		plan, err := s.requests.Rehearse(ctx, conn, r)
		if err != nil {
			return err
		}
		return s.printDryRun(plan)
	}
	ticket, err := s.submitted(s.requests.Submit(r))
	if err != nil {
		return err
	}
	if fault.Is(objection, fault.Slurm) {
		return objection
	}
	if objection != nil {
		opts.wait = false
	}
	return cmp.Or(objection, s.watch(ctx, ticket, opts.wait))
}

// byHand reports whether a person or a script has called. Slurm gives its hooks no HOME,
// which tells even if a wrapper has put the hook in the background.
func (s *session) byHand() bool {
	hasHome := slices.ContainsFunc(s.environ, func(pair string) bool { return strings.HasPrefix(pair, "HOME=") })
	return hasHome && !slurm.StartedUs()
}
