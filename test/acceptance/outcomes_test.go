package acceptance

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestWarmStraightAfterUnpauseIsMet(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe pause").exits(0, "Scaling is paused").lacks("drained")
	c.run("slurm-tfe warm node1 --for 1h").exits(0, "cannot be met now", "has paused scaling").lacks("will be up")
	c.run("slurm-tfe unpause").exits(0, "The pause has ended").lacks("drained")
	c.run("slurm-tfe warm node2 --for 1h").exits(0, "node2 will be up").lacks("paused")
	c.awaitVMs("node1", "node2")
}

func TestACommandSaysThatItsRequestIsOnlyRecordedWhileNoFollowerTakesIt(t *testing.T) {
	c := start(t, lab.Options{})
	store := journal.NewStore(c.Path("state/slurm-tfe"))
	c.run("slurm-tfe unpause").exits(0) // so that the state folder is the Slurm user's
	var lock *journal.FollowerLock
	c.await("the test stands in for a follower that is busy", func() bool {
		lock, _ = store.TryFollowerLock()
		return lock != nil
	})
	c.run("slurm-tfe warm node2 --for 1h").exits(1, "only recorded").lacks("will be up")
	c.run("slurm-tfe-resume node1").exits(0, "only recorded")
	lock.Unlock()
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitVMs("node1", "node2")
}

func TestKeepSaysWhenThereIsNoVMAndFailsWhenItIsTooLate(t *testing.T) {
	c := start(t, lab.Options{})
	c.bringUp("node1")
	c.run("slurm-tfe keep node2").exits(0, "node2 has no VM to keep").lacks("is kept")

	c.pause(true)
	c.run("slurm-tfe-suspend node1").exits(0)
	c.awaitRun(2, "applying")
	c.run("slurm-tfe keep node1").exits(1, "node1: it is too late").lacks("is kept")
	c.pause(false)
	c.awaitVMs()
}

func TestRecoverWithoutForceDoesNotEndAJobThatCannotBeRequeued(t *testing.T) {
	c := start(t, lab.Options{Stuck: "node1"})
	job := c.submit("true", "-w", "node1", "--no-requeue")
	c.awaitVMs("node1")
	c.run("slurm-tfe recover --rebuild --yes node1").exits(1, "^refused +node1", "--force")
	c.awaitJob(job, "CONFIGURING")
}

func TestTheNotificationOfARefusedPlanLinksToItsRun(t *testing.T) {
	c := start(t, lab.Options{Tofu: true})
	chat := c.webhook(atOnce)
	c.ws.Edit(func(s *workspace.Settings) { s.VolumeCommit++ })
	c.submit("true")
	c.reconcileUntil("a message has come", func() bool { return len(chat.all()) > 0 })
	c.received(chat, "(?s)Cause: .*"+replacesHome+`.*\nRun: http\S+/runs/run-Lab0001\n`)
}
