package doctor

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
)

func TestDoctorChecksOrders(t *testing.T) {
	now := time.Date(2027, 1, 12, 9, 0, 0, 0, time.Local)
	const cron = "* * * * * slurm slurm-tfe reconcile\n"
	for name, c := range map[string]struct {
		yaml, crontab string
		paused        time.Duration
		want          string
	}{
		"no order, no timer": {want: `^$`},
		"all is well":        {yaml: "warm: [{nodes: node1}]\nprices: {node1: 2}", crontab: cron, want: `^$`},
		"no timer": {yaml: "warm: [{nodes: node1}]",
			want: `^fail orders .*yaml:1 will not start.*systemctl enable`},
		"unknown warm nodes": {yaml: "warm: [{nodes: 'node[1-4]'}]", crontab: cron,
			want: `^warn orders .*yaml:1 names node\[3-4\]`},
		"a date that passed": {yaml: "warm: [{nodes: node1, when: 2026-01-12}]", crontab: cron,
			want: `^warn orders .* can never apply: it is for node1 2026-01-12`},
		"an unknown price": {yaml: "prices: {gpu1: 3}", want: `^warn prices .*yaml:1 names gpu1`},
		"a pause":          {paused: time.Minute, want: `^warn pause scaling has been paused for \w+; .*unpause`},
	} {
		root := t.TempDir()
		if err := os.Mkdir(root+"/etc", 0o755); err != nil {
			t.Fatal(err)
		}
		for file, content := range map[string]string{
			"slurm.conf": "NodeName=node[1-2]\n", "slurm-tfe.yaml": c.yaml, "crontab": c.crontab,
		} {
			if err := os.WriteFile(root+"/etc/"+file, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cfg, err := config.Load(config.Sources{Environ: []string{"SLURM_CONF=" + root + "/etc/slurm.conf"}})
		if err != nil {
			t.Fatal(err)
		}
		e := &exam{Cluster: &diagnose.Cluster{Config: cfg}}
		if c.paused > 0 {
			e.journal.Value.State.Orders = []orders.Order{{Kind: orders.Pause, From: now.Add(-c.paused)}}
		}
		e.checkTimer(root)
		e.checkOrders(now)
		var got strings.Builder
		for _, f := range e.findings[1:] {
			fmt.Fprintf(&got, "%s %s %s; %s\n", f.Level, f.Code, f.Text, f.Next)
		}
		if !regexp.MustCompile(c.want).MatchString(got.String()) {
			t.Errorf("%s: got %q, want %s", name, got.String(), c.want)
		}
	}
}
