package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

func TestACronJobInACommentIsNoTimer(t *testing.T) {
	root := t.TempDir()
	scriptfile.Write(t, root+"/etc/crontab", "#* * * * * slurm slurm-tfe reconcile\n")
	e := examWith(terraform.Protect)
	e.checkTimer(root)
	if e.findings[0].Level != diagnose.Warn {
		t.Errorf("got %+v", e.findings)
	}
}

func examWith(mode terraform.GuardMode) *exam {
	return &exam{Cluster: &diagnose.Cluster{
		Config: &config.Config{}, Policy: pool.Policy{Guard: terraform.Guard{Mode: mode}},
	}}
}

func TestWithoutTheTimerOnlyAGuardedRunIsAtStake(t *testing.T) {
	for mode, want := range map[terraform.GuardMode]bool{
		terraform.Protect: true, terraform.Strict: true, terraform.Off: false,
	} {
		e := examWith(mode)
		e.checkTimer(t.TempDir())
		if got := fmt.Sprint(e.findings); strings.Contains(got, "nothing confirms its run") != want {
			t.Errorf("%s: got %s", mode, got)
		}
	}
}

func TestCredentialsAreKnownByEachOfTheirNames(t *testing.T) {
	for _, test := range []struct{ instance, variables, want string }{
		{"google_compute_instance", "GOOGLE_CREDENTIALS", "^ok"},
		{"google_compute_instance", "TFC_GCP_PROVIDER_AUTH", "^ok"},
		{"aws_instance", "TFC_AWS_PROVIDER_AUTH", "^ok"},
		{"azurerm_linux_virtual_machine", "TFC_VAULT_BACKED_AZURE_AUTH", "^ok"},
		{"openstack_compute_instance_v2", "OS_AUTH_URL OS_USERNAME OS_PASSWORD OS_PROJECT_NAME", "^ok"},
		{"openstack_compute_instance_v2", "OS_AUTH_URL OS_USERNAME", "variable OS_PASSWORD$"},
		{"aws_instance", "TFC_GCP_PROVIDER_AUTH", "variable AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY$"},
		{"hcloud_server", "HCLOUD_TOKEN", "^unknown"},
	} {
		var e exam
		e.checkCredentials(tfe.Variables{Environment: strings.Fields(test.variables)},
			terraform.Addresses{Instance: terraform.Address("module.a." + test.instance + `.instances["{node}"]`)})
		if got := fmt.Sprintf("^%s %s$", e.findings[0].Level, e.findings[0].Text); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAdviceIsGivenOnlyWhereItWouldHelp(t *testing.T) {
	timeout := []event.Event{{Kind: event.Failed, Cause: fault.Timeout, Text: step.ErrTimeout.Text}}
	late := []event.Event{{Kind: event.Failed, Cause: fault.Timeout, Text: "it missed boot_timeout"}}
	for _, test := range []struct {
		running slurm.Running
		history []event.Event
		want    diagnose.Code
	}{
		{slurm.Running{ResumeRate: 20}, nil, "resume_rate"},
		{slurm.Running{}, nil, ""},
		{slurm.Running{Release: 2302, IdleOnNodeSuspend: true}, nil, "drained_nodes"},
		{slurm.Running{Release: 2205, IdleOnNodeSuspend: true}, nil, ""},
		{slurm.Running{Release: 2605, IdleOnNodeSuspend: true, KeepsDrainedNodesUp: true}, nil, ""},
		{slurm.Running{Release: 2505}, timeout, "requeue"},
		{slurm.Running{Release: 2505}, late, ""},
		{slurm.Running{Release: 2411}, timeout, ""},
		{slurm.Running{Release: 2505, RequeueOnResumeFailure: true}, timeout, ""},
		{slurm.Running{Release: 2505}, []event.Event{{Kind: event.Failed, Cause: fault.Capacity}}, ""},
	} {
		var got diagnose.Code
		for _, f := range slurmAdvice(test.running, test.history) {
			got += f.Code
		}
		if got != test.want {
			t.Errorf("%+v: got %q, want %q", test.running, got, test.want)
		}
	}
}

func TestParallelismIsAdvisedAfterALargeRunUnlessItIsSet(t *testing.T) {
	ten, _ := hostlist.Expand("n[1-10]")
	history := []event.Event{
		{Kind: event.Built, Run: "run-1", Nodes: ten}, {Kind: event.Built, Run: "run-2", Nodes: ten},
	}
	if got := parallelismAdvice(nil, history); got != nil {
		t.Errorf("two runs of ten give %+v", got)
	}
	history[1].Run = "run-1"
	if got := parallelismAdvice(nil, history); len(got) != 1 || !strings.Contains(got[0].Next, "TFE_PARALLELISM=20") {
		t.Errorf("one run of twenty gives %+v", got)
	}
	if got := parallelismAdvice([]string{"TFE_PARALLELISM"}, history); got != nil {
		t.Errorf("it is set, but got %+v", got)
	}
}

func TestDoctorDoesNotAdviseApplyingACommitAgainstTheGuardsAdvice(t *testing.T) {
	refusal := fault.New(fault.UnsafePlan, "the plan would erase a volume").WithNext("do not apply any run")
	if got := adviceOnCommit(&pool.Obstacle{Cause: refusal}); got != refusal.Next {
		t.Errorf("got %q", got)
	}
}

func TestDoctorFindsTheTimerOrACronJob(t *testing.T) {
	for file, want := range map[string]diagnose.Level{
		"etc/systemd/system/timers.target.wants/slurm-tfe-reconcile.timer": diagnose.OK,
		"etc/cron.d/scaling": diagnose.OK,
		"usr/lib/systemd/system/slurm-tfe-reconcile.timer": diagnose.Warn, // installed, but not enabled
	} {
		root := t.TempDir()
		path := filepath.Join(root, file)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte("* * * * * slurm /usr/bin/slurm-tfe reconcile\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		e := examWith(terraform.Protect)
		e.checkTimer(root)
		if e.findings[0].Level != want {
			t.Errorf("%s: got %+v", file, e.findings)
		}
	}
}
