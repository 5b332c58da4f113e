package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hiera"
	"github.com/slurm-tfe/slurm-tfe/internal/hooks"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the pool variable, and print the lines to add",
		Long: `Create the pool variable if the workspace lacks it, and print the lines for
slurm.conf, data.yaml and main.tf. It never changes the pool.

A workspace serves one cluster, whose name is in the variable's description with
the id of its state folder. With --claim, this controller takes the place of the
one that is named there. Run that after you rebuild a controller or rename a cluster.`,
		Args: cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing")
	claim := cmd.Flags().Bool("claim", false, "take the workspace over from another cluster or controller")
	cmd.RunE = a.withSession(func(s *session, cmd *cobra.Command, _ []string) error {
		if !*claim {
			s.printSetUp()
		}
		return s.ensurePool(cmd.Context(), *dryRun, *claim)
	})
	return cmd
}

func (s *session) printSetUp() {
	name := s.cfg.PoolVariable
	_, _ = fmt.Fprintf(s.out, `# slurm.conf
ResumeProgram=%s
SuspendProgram=%s
ResumeFailProgram=%s
ResumeRate=0
%s

# data.yaml (encrypt the token with eyaml)
%s: ENC[PKCS7,...]
%s: %s
`, hooks.Path(string(Resume)), hooks.Path(string(Suspend)), hooks.Path(string(ResumeFail)),
		s.prologLine(), hiera.Token, hiera.Workspace, cmp.Or(s.cfg.Workspace, "ws-..."))
	if name != "pool" {
		_, _ = fmt.Fprintf(s.out, "%s: %s\n", hiera.PoolVariable, name)
	}
	_, _ = fmt.Fprintf(s.out, `
# main.tf, at the top
variable %q { description = "Slurm's cloud nodes that have a VM" }

# main.tf, in the cluster's module, whose nodes get tags = ["node", "pool"]
pool      = var.%s
hieradata = file("data.yaml")

`, name, name)
	if cause := s.cfg.Policy().GuardObstacle(); cause != nil {
		_, _ = fmt.Fprintf(s.out, "# %s\n# next: %s\n\n", cause.Text, cause.Next)
	}
}

// prologLine is the line for slurm.conf, unless the site has a prolog of its own.
func (s *session) prologLine() string {
	var set hooks.Prologs
	if s.cfg.Slurm != nil {
		set = hooks.SortPrologs(s.cfg.Slurm.Prologs)
	}
	switch ours := hooks.Path(hooks.Prolog); {
	case len(set.Callers) > 0:
		return "PrologSlurmctld=" + set.Callers[0]
	case len(set.Others) > 0:
		return "# Keep your PrologSlurmctld, and " + hooks.CallPrologFrom(set.Others[0], ours)
	default:
		return "PrologSlurmctld=" + ours
	}
}

func (s *session) ensurePool(ctx context.Context, dryRun, claim bool) error {
	if err := cmp.Or(s.cfgErr, s.cfg.Require()); err != nil {
		return err
	}
	cloud, err := tfe.New(s.cfg.Service(), s.log)
	if err != nil {
		return err
	}
	defer cloud.Close()
	name := s.cfg.PoolVariable
	switch exists, err := cloud.HasPool(ctx); {
	case err != nil:
		return err
	case exists && claim:
		return s.claim(ctx, cloud, dryRun)
	case exists:
		s.out.say("# The workspace already has the variable %s; it is left as it is.", name)
		_, err := cloud.ReadPool(ctx)
		return err
	case dryRun:
		s.out.say("# This would create the variable %s in the workspace.", name)
		return nil
	}
	if err := cloud.CreatePool(ctx); err != nil {
		return err
	}
	s.out.say("# Created the variable %s in the workspace, with the value [].", name)
	if claim {
		return s.claim(ctx, cloud, false)
	}
	return nil
}

func (s *session) claim(ctx context.Context, cloud *tfe.Client, dryRun bool) error {
	cluster, standby := s.cfg.Service().Cluster, s.requests.CheckInCharge(ctx)
	switch {
	case cluster == "":
		return fault.New(fault.Settings, "%s gives no ClusterName to claim the workspace for", s.cfg.SlurmConf).
			WithNext("run this on the controller")
	case standby != nil: // with a state folder of its own, it would stop the controller that does the work
		return standby
	case dryRun:
		s.out.say("This would assign the workspace to the cluster %s.", cluster)
		return nil
	}
	if err := cloud.Claim(ctx, true); err != nil {
		return err
	}
	s.out.say("The workspace now belongs to the cluster %s, with the state folder %s.", cluster, s.cfg.StateDir)
	if s.cfg.ProxyURL != "" {
		s.out.say("The proxy cannot tell another controller so. If there is one, stop it.")
	}
	return nil
}
