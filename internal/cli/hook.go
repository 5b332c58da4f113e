package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	// hookPatience keeps a hook under 5 s, with room to start and to exit.
	hookPatience = 4500 * time.Millisecond
	// slurmPatience is the part of that for which a hook waits for Slurm. Some
	// versions do not answer while they wait for the hook.
	slurmPatience = 2500 * time.Millisecond
)

type hookOptions struct {
	verb                                   pool.Verb
	wait, noSlurm, force, dryRun, whenIdle bool
	reason                                 string
}

var hookHelp = map[pool.Verb][2]string{
	pool.Resume: {"Give nodes their VMs", `Slurm's ResumeProgram. It adds the nodes to the pool, queues a run, and follows
them until slurmd has registered. By hand, it first asks Slurm to power
the nodes up.`},
	pool.Suspend: {"Destroy the VMs of nodes", `Slurm's SuspendProgram. It takes the nodes out of the pool, queues a run, and
keeps them drained until their VMs are gone. By hand, it first asks Slurm to
power the nodes down, and refuses a node that has a job.`},
	pool.ResumeFail: {"Destroy the VMs of nodes that did not come up", `Slurm's ResumeFailProgram. It probes and destroys the VMs of nodes that reached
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
				return s.order(cmd.Context(), orderOptions{kind: pool.WhenIdleOrder, reason: opts.reason, dryRun: opts.dryRun}, args)
			}
			err := s.hook(cmd.Context(), opts, args)
			if err != nil && !opts.dryRun && !errors.Is(err, errReported) { // under Slurm, the log is all that anyone sees
				cause := fault.Of(err)
				s.log.Error().Str("nodes", text.Clip(text.Line(strings.Join(args, " ")), 200)).Str("next", cause.Next).Msg(cause.Text)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.wait, "wait", false, "watch until the end (the default on a terminal)")
	flags.BoolVar(&opts.noSlurm, "no-slurm", false, "change only the workspace, when slurmctld is down or not installed")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print the pool change and the targets, and change nothing")
	if verb != pool.Resume {
		flags.BoolVar(&opts.force, "force", false, "suspend a node even if it has a job, which Slurm requeues")
	}
	if verb == pool.Suspend {
		flags.BoolVar(&opts.whenIdle, "when-idle", false, "give the nodes no new job, and suspend each once its jobs have ended")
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
	r.Nodes, r.Force, r.NoSlurm, r.FromSlurm = names, opts.force, opts.noSlurm, slurm.StartedUs()
	// An error here can leave some nodes in the request, and those are served.
	objection := s.vet(ctx, conn, &r, badName)
	switch {
	case len(r.Nodes) == 0 || objection != nil && opts.dryRun:
		return objection
	case opts.dryRun:
		return s.dryRun(ctx, conn, r)
	}
	w, err := s.submit(r)
	if err != nil {
		return err
	}
	if fault.Is(objection, fault.Slurm) {
		return objection
	}
	if objection != nil {
		opts.wait = false
	}
	return cmp.Or(objection, w.watch(ctx, opts.wait))
}

const noSlurmHint = "--no-slurm changes the workspace without it"

// vet checks the request against Slurm, and leaves in it the nodes to serve.
func (s *session) vet(ctx context.Context, conn *agent.Connection, r *pool.Request, badName error) error {
	names := r.Nodes
	r.Nodes = nil
	if r.NoSlurm {
		checked := names
		if r.Force && r.Verb != pool.Resume && s.declared(names) != nil { // a VM in the pool can outlive its node
			inPool, err := conn.Workspace.ReadPool(ctx)
			if checked = names.Without(inPool); err != nil {
				return err
			}
		}
		if err := cmp.Or(badName, s.declared(checked)); err != nil {
			return err
		}
		r.Nodes = names
		return nil
	}
	if err := s.slurm.Check(); err != nil {
		return cmp.Or[error](badName, fault.Of(err).WithNext("%s; or %s", fault.Of(err).Next, noSlurmHint))
	}
	ctx, cancel := context.WithTimeout(ctx, slurmPatience)
	defer cancel()
	nodes, err := s.slurm.Nodes(ctx)
	if err != nil {
		return s.vetUnanswered(r, names, cmp.Or(badName, s.declared(names)), err)
	}

	underWay := names.Filter(func(name hostlist.Name) bool { return r.Verb.UnderWay(nodes[name]) })
	if err := cmp.Or(badName, slurm.CheckKnown(names, nodes, s.cfg.Slurm)); err != nil {
		if r.Nodes = underWay; len(underWay) > 0 {
			return fault.Of(err).WithEvidence("continuing with %s, which Slurm is already powering", underWay)
		}
		return err
	}
	if r.Ask = names.Without(underWay); len(r.Ask) > 0 {
		if err := s.mustBeInCharge(ctx); err != nil && ctx.Err() == nil { // else the follower checks
			return err
		}
	}
	r.Nodes = names
	return nil
}

// vetUnanswered records a request that Slurm could not be asked about. A person's is
// carried out once Slurm answers. Slurm's own only makes the follower look.
func (s *session) vetUnanswered(r *pool.Request, names hostlist.Set, bad, err error) error {
	switch {
	case !s.byHand():
		r.Nodes = names // the follower drops those that Slurm does not know
	case bad != nil:
		return bad
	default:
		r.Nodes, r.Ask = names, names
	}
	if errors.Is(err, slurm.ErrSilent) && s.slurm.Listens() {
		return bad // it is only slow
	}
	return fault.Of(err).WithEvidence("the request is recorded, and is carried out if Slurm answers within ten minutes").
		WithNext("%s; or %s", cmp.Or(fault.Of(err).Next, "check Slurm"), noSlurmHint)
}

// byHand reports whether a person or a script has called. Slurm gives its hooks no HOME,
// which tells even if a wrapper has put the hook in the background.
func (s *session) byHand() bool {
	return !slurm.StartedUs() && slices.ContainsFunc(s.environ, func(pair string) bool { return strings.HasPrefix(pair, "HOME=") })
}

// declared returns an error for names that slurm.conf, if there is one, lacks.
func (s *session) declared(names hostlist.Set) error {
	if s.cfg.Slurm == nil || len(s.cfg.Slurm.Nodes) == 0 {
		return nil
	}
	if unknown := names.Without(s.cfg.Slurm.Nodes); len(unknown) > 0 {
		return fault.New(fault.Usage, "%s has no node %s", s.cfg.SlurmConf, text.Clip(unknown.String(), 200)).WithNext("check the names")
	}
	return nil
}

func (s *session) mustBeInCharge(ctx context.Context) error {
	host, _ := os.Hostname()
	controller, self, err := s.slurm.InCharge(ctx, host)
	if err == nil && !self {
		return &notInCharge{fault.New(fault.Slurm, "%s is the controller in charge", controller).WithNext("run this on %s", controller)}
	}
	return err
}

type notInCharge struct{ *fault.Cause }

func (e *notInCharge) Unwrap() error { return e.Cause }
