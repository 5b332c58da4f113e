package acceptance

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

func TestAnIdleReconcileAsksLittleOfALargeWorkspaceAndStillFindsAnOrphanAtOnce(t *testing.T) {
	c := start(t, lab.Options{Nodes: "node[1-600]"})
	c.must(c.Configure(settings{"metrics_file": c.Path("run/metrics"), "log_level": "info"}))
	c.claimed()
	c.run("slurm-tfe reconcile").exits(0)
	others := []string{c.Path("run/metrics"), c.Path("log/slurm_resume.log")}
	before, written := len(c.ws.Requests("")), c.writeTimes(others...)
	c.run("slurm-tfe reconcile").exits(0)
	if asked := c.ws.Requests("")[before:]; len(asked) > 3 {
		t.Errorf("it made %d requests: %v", len(asked), asked)
	}
	for file, at := range c.writeTimes(others...) {
		if at != written[file] && file != "usage.json" { // the usage is written ever less often
			t.Errorf("it wrote %s", file)
		}
	}

	saved := c.ReadFile("state/slurm-tfe/resources.json")
	wrong := strings.Replace(saved, `instances[\"login1\"]`, `instances[\"node2\"]`, 1)
	if wrong == saved {
		t.Fatalf("the copy of the list is %q", saved)
	}
	c.must(c.WriteFile("state/slurm-tfe/resources.json", wrong))
	c.run("slurm-tfe reconcile").exits(0).lacks("node2")
	if j := c.ReadFile("state/slurm-tfe/journal.json"); strings.Contains(j, "node2") {
		t.Errorf("the journal took the copy's word: %s", j)
	}

	c.buildByHand("node1", `["node1"]`)
	c.ws.SetPool(`[]`)
	c.run("slurm-tfe reconcile").exits(0, `orphan +node1`)
}
