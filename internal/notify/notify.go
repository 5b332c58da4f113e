// Package notify tells an administrator, by mail and by webhook, when a problem starts,
// once a day while it lasts, and when it ends.
//
// Package health says what the problems are. A record in the state folder says who has been told what.
package notify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
)

// Channel is a way to reach someone, named by its setting.
type Channel config.Key

// The channels.
const (
	Mail    = Channel(config.KeyNotifyEmail)
	Webhook = Channel(config.KeyNotifyURL)
)

// sendTimeout is how long one receiver has for all its messages. Both together fit in
// the minute between two runs of reconcile.
const sendTimeout = 20 * time.Second

// Notifier sends the messages of one cluster.
type Notifier struct {
	receivers     map[Channel]func(context.Context, message) error
	cluster, host string
	dir, spare    string
	secrets       []string
	log           zerolog.Logger
}

// New returns the notifier that the settings describe. If they name no receiver, it does nothing.
func New(cfg *config.Config, log zerolog.Logger) *Notifier {
	n := &Notifier{
		receivers: map[Channel]func(context.Context, message) error{}, dir: cfg.StateDir,
		spare: spareFor(cfg.StateDir), secrets: cfg.Secrets(), log: log,
	}
	n.host, _ = os.Hostname() // a message is still useful without it
	n.cluster = n.host
	if cfg.Slurm != nil {
		n.cluster = cmp.Or(cfg.Slurm.ClusterName, n.host)
	}
	if to := cfg.Recipients(); len(to) > 0 {
		n.receivers[Mail] = mailer{to}.send
	}
	if cfg.NotifyURL != "" {
		n.receivers[Webhook] = webhook{cfg.NotifyURL, cfg.Service()}.send
	}
	return n
}

// Channels returns those that are set up.
func (n *Notifier) Channels() []Channel { return slices.Sorted(maps.Keys(n.receivers)) }

// Test sends a test message, and leaves the record alone.
func (n *Notifier) Test(ctx context.Context, to Channel) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m := n.compose("Test from "+n.cluster, "This is a test from slurm-tfe doctor --notify. You need not do anything.")
	if err := n.receivers[to](ctx, m); err != nil {
		return Clean(fault.Of(err), n.secrets)
	}
	return nil
}

// Notify records the report's notices, and sends the messages that are due. One
// that cannot be sent is logged, and tried again by a later call.
func (n *Notifier) Notify(ctx context.Context, report health.Report) {
	if len(n.receivers) == 0 {
		return
	}
	report.Notices = slices.Clone(report.Notices)
	for i, notice := range report.Notices {
		report.Notices[i].Cause = Clean(notice.Cause, n.secrets)
	}
	k := keeper{spareDir: n.spare}
	defer k.close()
	if errors.Is(k.lock(ctx, n.dir), errBusy) {
		return
	}
	r := decode(newest(n.dir, n.spare))
	save := func() error { return k.save(ctx, r) }
	r.observe(report)
	// With no record, each reconcile would repeat the message. Once an hour is better than that, or never.
	if err := save(); err != nil {
		if report.At.Minute() != 0 {
			return
		}
		n.log.Warn().Err(err).Msg("cannot record which notifications were sent, so they are sent every hour")
	}
	for _, to := range n.Channels() {
		n.deliver(ctx, r, to, report.At)
		_ = save() // it has just worked, or been logged
	}
	r.forget(n.Channels(), report.At)
	_ = save()
}

func (n *Notifier) deliver(ctx context.Context, r *record, to Channel, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	for _, topic := range slices.Sorted(maps.Keys(r.Episodes)) {
		e := r.Episodes[topic]
		stage, due := e.news(to, now)
		if !due || !r.mayTry(to, now) {
			continue
		}
		m := n.describe(e, stage)
		if err := n.receivers[to](ctx, m); err != nil {
			cause := Clean(fault.Of(err), n.secrets)
			r.failed(to, cause, now)
			n.log.Warn().Str("next", cause.Next).Msgf("%s: %s; the message will be tried again", to, cause.Text)
			return
		}
		e.told(to, now)
		delete(r.Failures, to)
		n.log.Info().Msgf("%s: sent %s", to, m.subject)
	}
}
