package cli

import (
	"errors"
	"os"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/logs"
	"github.com/slurm-tfe/slurm-tfe/internal/request"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// A session is a command's settings, and what is made from them.
type session struct {
	*app
	cfg      *config.Config
	cfgErr   error  // the settings are usable as far as they could be read
	caller   string // who has run the command
	log      zerolog.Logger
	slurm    *slurm.Client
	requests *request.Client
}

// open loads the settings. Root then becomes the Slurm user for good, so every
// file that it makes is that user's, and no link can lead it where that user
// could not go.
func (a *app) open(cmd *cobra.Command) (*session, error) {
	s, sources := &session{app: a, caller: callerName()}, config.NewSources(a.configFile, cmd.Flags(), a.environ)
	s.cfg, s.cfgErr = config.Load(sources)
	a.out.secrets, a.errOut.secrets = s.cfg.Secrets(), s.cfg.Secrets()
	if os.Geteuid() == 0 {
		if err := leaveRoot(s.cfg, s.cfgErr); err != nil {
			return nil, err
		}
	}
	files, err := config.Load(sources.Files())
	ownSettings := s.cfg.Compare(files) || err != nil
	s.log = logs.New(s.cfg, string(a.program))
	s.slurm = slurm.NewClient(s.cfg.Slurm, s.cfg.SlurmBinDir)
	s.requests = &request.Client{
		Config: s.cfg, OwnSettings: ownSettings, Slurm: s.slurm, Store: journal.NewStore(s.cfg.StateDir), Log: s.log,
	}
	_ = s.requests.Store.MakePrivate(s.cfg.MetricsFile) // doctor tells of a failure
	return s, nil
}

func fileExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// leaveRoot makes root the Slurm user, if there is one.
func leaveRoot(cfg *config.Config, cfgErr error) error {
	conf := cfg.Slurm
	if conf == nil {
		if fileExists(cfg.SlurmConf) {
			return cfgErr // we cannot tell who the Slurm user is, so we write nothing
		}
		return nil
	}
	id, err := conf.Identity()
	if err != nil || id.UID == 0 {
		return err
	}
	if err := errors.Join(syscall.Setgroups(id.Groups), syscall.Setgid(id.GID), syscall.Setuid(id.UID)); err != nil {
		return fault.New(fault.Settings, "cannot become %s: %v", conf.User, err).WithNext("run this as that user")
	}
	return nil
}

// connect returns a connection, for a command that needs all its settings.
func (s *session) connect() (*agent.Connection, error) {
	if s.cfgErr != nil {
		return nil, s.cfgErr
	}
	return agent.Connect(s.cfg, s.log)
}

// A runE is what cobra calls to run a command.
type runE = func(*cobra.Command, []string) error

// withSession makes a command's RunE.
func (a *app) withSession(run func(*session, *cobra.Command, []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(cmd)
		if err != nil {
			return err
		}
		return run(s, cmd, args)
	}
}

// withCluster makes the RunE of a command that only reports.
func (a *app) withCluster(run func(*diagnose.Cluster, *session, *cobra.Command, []string) error) runE {
	return a.withSession(func(s *session, cmd *cobra.Command, args []string) error {
		c := diagnose.Open(s.cfg, s.cfgErr)
		defer c.Close()
		return run(c, s, cmd, args)
	})
}

// complain prints a cause on the standard error.
func (a *app) complain(words string, evidence []string, next string) {
	a.errOut.item(string(a.program)+": ", 2, words, evidence, next)
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }
