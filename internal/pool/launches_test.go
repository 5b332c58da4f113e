package pool_test

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/test/sim"
)

// restartedUnderJobs returns a story in which slurmctld has just restarted. The job on cpu1 had
// started a minute before that, and the one on cpu2 just before.
func restartedUnderJobs(t *testing.T) (w sim.Story, last *sim.Job) {
	w = tell(t)
	w.BringUp("cpu1", "cpu2", "gpu1")
	w.Slurm.Land("cpu1")
	w.Wait(time.Minute)
	last = w.Slurm.Land("cpu2")
	w.Slurm.Restart()
	w.Policy.HasProlog, w.Policy.LaunchTimeout = true, 25*time.Second
	w.Forget()
	return w, last
}

func TestTheNodeOfTheLastJobBeforeARestartRegistersOnceSlurmWouldMissTheJob(t *testing.T) {
	w, _ := restartedUnderJobs(t)
	w.Wait(15 * time.Second)
	w.Slurm.Land("gpu1")
	reconcile(w)
	w.WantUpdates("cpu2")

	w.Wait(5 * time.Second)
	w.Slurm.SqueueSilent = true
	reconcile(w)
	w.Slurm.SqueueSilent = false
	reconcile(w)
	reconcile(w)
	w.WantUpdates("cpu1")
	w.WantUpdates("cpu2", cluster.SetUndrain)
	w.WantUpdates("gpu1")
}

func TestANodeThatIsBeingSuspendedIsNotMadeToRegister(t *testing.T) {
	w, _ := restartedUnderJobs(t)
	w.Wait(time.Minute)
	w.ByHand("cpu2", pool.Request{Verb: pool.Suspend, Force: true})
	reconcile(w)
	w.WantUpdates("cpu2", cluster.SetPowerDownForce)
}

func TestNoNodeIsMadeToRegisterWithoutNeed(t *testing.T) {
	for name, arrange := range map[string]func(sim.Story, *sim.Job){
		"there is no prolog":    func(w sim.Story, _ *sim.Job) { w.Policy.HasProlog = false },
		"it is no batch job":    func(_ sim.Story, job *sim.Job) { job.Interactive = true },
		"the job is ending":     func(_ sim.Story, job *sim.Job) { job.State = cluster.Ending },
		"it has a drain":        func(w sim.Story, _ *sim.Job) { w.Slurm.Scontrol(cluster.SetDrain, "cpu2", "DIMM") },
		"it is to be suspended": func(w sim.Story, _ *sim.Job) { w.Slurm.Node("cpu2").Flags |= cluster.PowerDownAsked },
		"it does not answer":    func(w sim.Story, _ *sim.Job) { w.Slurm.Node("cpu2").Flags |= cluster.NotResponding },
	} {
		t.Run(name, func(t *testing.T) {
			w, job := restartedUnderJobs(t)
			arrange(w, job)
			w.Wait(time.Minute)
			reconcile(w)
			w.WantUpdates("cpu2")
		})
	}
}
