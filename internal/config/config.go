package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Config is the settings, with slurm.conf and what was learnt in reading them.
type Config struct {
	Settings
	Origins   map[Key]Origin
	SlurmConf string      // where slurm.conf is, or would be
	Slurm     *slurm.Conf `json:"-"` // nil if there is no slurm.conf

	OwnWorkspace bool  // the command, and not the files, has chosen the workspace or the way to it
	FromFiles    []Key // the settings that were the same as the files' when the command read them

	Files         []string       // settings files that were read
	Unreadable    []string       // settings files that this user may not read
	HieraProblems []*fault.Cause // those that did not stop the loading
	Ignored       []*fault.Cause // keys and lines that have no effect
	Mistakes      []Mistake
	SpawnTimeout  time.Duration // JupyterHub's, if hiera sets it
}

// Require returns an error unless the settings name a workspace and a token.
func (c *Config) Require() error {
	var cause *fault.Cause
	switch {
	case c.Token == "":
		cause = fault.New(fault.Settings, "no API token is set").
			WithNext("set token or token_file in slurm-tfe.yaml, TFE_TOKEN in env.secrets, or tfe_token in data.yaml")
	case c.Workspace == "":
		cause = fault.New(fault.Settings, "no workspace is set").
			WithNext("set workspace in slurm-tfe.yaml, TFE_WORKSPACE in env.secrets, or tfe_workspace in data.yaml")
	default:
		return nil
	}
	for _, path := range c.Files {
		cause = cause.WithEvidence("read: %s", path)
	}
	for _, path := range c.Unreadable {
		cause = cause.WithEvidence("not readable: %s", path).WithNext("run as root or as the Slurm user")
	}
	return cause
}

// BaseURL returns the URL that stands for the API's root.
func (c *Config) BaseURL() string { return cmp.Or(c.ProxyURL, c.APIURL) }

func (c *Config) checkScheme() error {
	key := KeyProxyURL
	if c.ProxyURL == "" {
		key = "api_url"
	}
	if u, err := url.Parse(c.BaseURL()); err != nil || c.AllowHTTP || tfe.Private(u) {
		return err
	}
	return fault.New(fault.Settings, "%s: %s is plain http, which would expose the token", c.Origins[key], key).
		WithNext("use https, or set allow_http: true on a network that you trust")
}

// Service returns what is needed to reach the workspace.
func (c *Config) Service() tfe.Options {
	opts := tfe.Options{
		BaseURL: c.BaseURL(), Strict: c.ProxyURL != "",
		Token: string(c.Token), TokenOrigin: string(c.Origins[KeyToken]),
		Workspace: c.Workspace, PoolVariable: c.PoolVariable, InstanceAddress: c.InstanceAddress,
		CAFile: c.CAFile, HTTPSProxy: string(c.HTTPSProxy), AllowHTTP: c.AllowHTTP,
	}
	if c.Slurm != nil {
		opts.Cluster, opts.State = c.Slurm.ClusterName, journal.NewIdentity(c.StateDir)
	}
	return opts
}

// Place returns which workspace the settings name.
func (c *Config) Place() journal.Workspace {
	return journal.Workspace{ID: c.Workspace, Route: c.BaseURL() + ", variable " + c.PoolVariable, Own: c.OwnWorkspace}
}

// Files returns the sources that every program has: the files beside slurm.conf.
func (s Sources) Files() Sources {
	return Sources{Environ: []string{"SLURM_CONF=" + slurm.ConfPath(s.getenv)}}
}

// Policy returns what the files tell the decision. It lacks what only slurmctld can say: see WithPowerSaving.
func (c *Config) Policy() pool.Policy {
	keep, _ := hostlist.Expand(c.Keep...) // Load has checked it
	p := pool.Policy{
		PollInterval: c.PollInterval, GiveUpAfter: c.GiveUpAfter, HoldOff: c.HoldOff, OrphanGrace: c.OrphanGrace,
		RunTimeout: c.RunTimeout, ReplaceDeadAfter: c.ReplaceDeadAfter, Keep: keep, ExtraTargets: c.ExtraTargets,
		KeepFailed: c.KeepFailed, BootTimeout: c.BootTimeout, Warm: c.Warm,
		Guard: terraform.Guard{Mode: c.PlanGuard, Allow: c.AllowChanges}, Proxy: c.ProxyURL != "",
		SuspendTime:   func(hostlist.Name) (time.Duration, bool) { return 0, false },
		SlurmdTimeout: 300 * time.Second, // Slurm's default
	}
	if c.Slurm != nil {
		p.Declared, p.Kinds = c.Slurm.Nodes, c.Slurm.Kinds()
		p.ResumeTimeout = c.Slurm.ResumeTimeout
	}
	return p
}

// PoolLock returns the path of the lock that slurm-autoscale-tfe takes too.
func (c *Config) PoolLock() string {
	dir := c.StateDir
	if c.Slurm != nil {
		dir = c.Slurm.StateSaveLocation
	}
	return filepath.Join(dir, "autoscale_tfe_pool.lock")
}

// Secrets returns the strings that must appear in no output.
func (c *Config) Secrets() []string {
	secrets := append([]string{string(c.Token)}, c.webhookSecrets()...)
	if u, err := url.Parse(string(c.HTTPSProxy)); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
	}
	return secrets
}

// TokenPath returns the file that the token was read from, if any.
func (c *Config) TokenPath() string {
	if path, _, ok := strings.Cut(string(c.Origins[KeyToken]), ":"); ok {
		return path
	}
	return ""
}

// TokenFromHiera reports whether hiera supplied the token.
func (c *Config) TokenFromHiera() bool {
	return strings.HasSuffix(string(c.Origins[KeyToken]), hieraSuffix)
}

const hieraSuffix = ", hiera"
