package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/scriptfile"
)

// writeProlog writes a site's prolog, which runs the commands and then ours. On a busy machine ours gives up, as it
// should, so the script runs it again. It keeps the last output beside itself.
func writeProlog(t *testing.T, path, commands string) string {
	return scriptfile.Write(t, path, "#!/bin/sh\nPATH=/usr/bin:/bin\n"+commands+"\n"+
		"while "+binDir+`/slurm-tfe-prolog 2>&1 | tee "$0.out" | grep -q 'slow to answer'; do :; done`+"\n")
}

// startedByProlog is what slurmctld logs when a prolog's end starts a job. Its 30-second tick has other words.
func startedByProlog(id string) string {
	return `prolog_running_decr: Configuration for JobId=` + id + `\b.* is complete`
}

func (c *cluster) awaitSlurmLog(pattern string) {
	c.t.Helper()
	c.awaitText("slurmctld.log", pattern, func() string { return c.ReadFile("log/slurmctld.log") })
}

func TestThePrologStartsAJobWhenItsNodesAreUpAndLetsARequeuedOneGo(t *testing.T) {
	script := writeProlog(t, filepath.Join(t.TempDir(), "prolog"), "")
	c := start(t, lab.Options{Stuck: "node[1-2]", Conf: []string{"PrologSlurmctld=" + script}})
	first, requeued := c.submit("true", "-w", "node1"), c.submit("true", "-w", "node2")
	c.awaitVMs("node1", "node2")

	c.VMs.Boot("node1")
	c.awaitSlurmLog(startedByProlog(first))
	c.awaitJob(first, "COMPLETED")

	// Its node is still starting, and Slurm holds the job for as long as its prolog runs.
	c.run("scontrol requeue", requeued).exits(0)
	c.awaitJob(requeued, "PENDING")
	c.run("scontrol update reqnodelist=node1 starttime=now jobid=" + requeued).exits(0)
	c.awaitJob(requeued, `COMPLETED\|node1`)
	c.run("slurm-tfe doctor --verbose").exits(0, "^ok +prolog .*it has run")
}

func TestTheSitesOwnPrologIsKeptAndItsTimeCountsTowardsTheTimeout(t *testing.T) {
	// A prolog waits until 10 s before the timeout, and the script has used up the rest.
	script := filepath.Join(t.TempDir(), "prolog")
	c := start(t, lab.Options{NoHooks: true, Conf: []string{
		"PrologSlurmctld=" + scriptfile.Write(t, script, "#!/bin/sh\n"), "PrologEpilogTimeout=21",
	}})
	c.run("slurm-tfe init").exits(0, "^ResumeRate=0", "at the end of "+regexp.QuoteMeta(script)).lacks("^Prolog")

	writeProlog(t, script, "sleep 12")
	c.submit("true")
	c.awaitText("the prolog's output", "PrologTimeout is near", func() string {
		out, _ := os.ReadFile(script + ".out")
		return string(out)
	})
}

func TestAJobWhosePrologIsKilledByARestartStillRuns(t *testing.T) {
	script := filepath.Join(t.TempDir(), "prolog")
	c := start(t, lab.Options{Conf: []string{
		"PrologSlurmctld=" + scriptfile.Write(t, script, "#!/bin/sh\n: >\"$0.began\"\nexec /bin/sleep 600\n"),
		"BatchStartTimeout=1",
	}})
	c.bringUp("node1")
	id := c.submit("true", "-w", "node1")
	c.await("the prolog runs", func() bool { _, err := os.Stat(script + ".began"); return err == nil })
	c.StopSlurmctld()
	scriptfile.Write(t, script, "#!/bin/sh\n")
	c.must(c.StartSlurmctld(t.Context()))

	c.awaitText("job "+id, "COMPLETED", func() string {
		c.run("slurm-tfe reconcile")
		c.run("scontrol update starttime=now jobid=" + id) // Slurm makes a requeued job wait for two minutes
		time.Sleep(2 * time.Second)
		return c.Job(t.Context(), id)
	})
}

func TestThePrologExitsZeroWhateverHappens(t *testing.T) {
	c := start(t, lab.Options{NoHooks: true})
	id := c.submit("true", "-w", "node1")
	c.awaitJob(id, "CONFIGURING")
	prolog := func(environment ...string) *exec.Cmd {
		cmd := c.Command(t.Context(), "slurm-tfe-prolog")
		cmd.Env = append(cmd.Env, "SLURM_SCRIPT_CONTEXT=prolog_slurmctld", "SLURM_CLUSTER_NAME=lab",
			"SLURM_JOB_ID="+id, "SLURM_JOB_NODELIST=node1")
		cmd.Env, cmd.SysProcAttr = append(cmd.Env, environment...), &syscall.SysProcAttr{Setpgid: true}
		return cmd
	}
	for variable, complaint := range map[string]string{
		"SLURM_SCRIPT_CONTEXT=":        "for slurmctld to run",
		"SLURM_JOB_NODELIST=node[":     `node\[`,
		"SLURM_CONF=":                  "slurmctld has not started",
		"SLURM_CONF=" + c.Path("none"): "no such file",
		"SLURM_CLUSTER_NAME=other":     `not that of the cluster "other"`,
	} {
		c.runCommand(prolog(variable)).exits(0, complaint+"|slow to answer")
	}

	slot := c.Path("state/slurm-tfe-prolog/slot-0")
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		c.must(os.RemoveAll(slot))
		cmd, ended := prolog(), make(chan error, 1)
		c.must(cmd.Start())
		go func() { ended <- cmd.Wait() }()
		c.await("the prolog waits", func() bool { _, err := os.Stat(slot); return err == nil || len(ended) > 0 })
		_ = cmd.Process.Signal(signal) // on a very busy machine, it has given up already
		if err := <-ended; err != nil {
			t.Errorf("after %s: %v", signal, err)
		}
	}
}
