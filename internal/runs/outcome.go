package runs

import (
	"cmp"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// evidence is all that tells what a finished run did: its log where there is one,
// and else the resource list. Its status alone proves nothing.
type evidence struct {
	run      Run
	log      snapshot.Fact[terraform.Report]
	list     snapshot.Fact[terraform.Inventory]
	vanished hostlist.Set // the list has shown these since the cloud lost them
	polls    int          // since the run ended
	caughtUp bool         // the list is known to show the run's work
}

var (
	errMoved            = fault.New(fault.Transient, "the workspace's addresses have changed")
	errNothingToDestroy = fault.New(fault.Unknown,
		"Terraform finds no VM to destroy, though the resource list shows one; "+
			"it was probably deleted in the cloud's console").
		WithNext("if the VM does exist, tag it pool in main.tf, or list it in SuspendExcNodes")
)

// wholeLog reports whether a node's absence from the log means anything.
func (e evidence) wholeLog() bool { return e.log.Known() && !e.log.Value.Partial }

func (e evidence) listIsFresh() bool { return e.caughtUp || e.polls >= snapshot.ListLag }

func (e evidence) moved() bool {
	return e.list.Known() && e.list.Value.Addresses.Instance != e.run.Addresses.Instance
}

// cause says why the run failed, where no error names the node.
func (e evidence) cause() *fault.Cause {
	switch log := e.log.Value; {
	case e.run.Status == terraform.PolicyFailed:
		return fault.New(fault.Abandoned, "a policy ended run %s", e.run.ID).
			WithNext("the run's page names the policy; exempt slurm-tfe's runs from it")
	case e.run.Status.Abandoned():
		return fault.New(fault.Abandoned, "run %s was %s", e.run.ID, e.run.Status)
	case e.run.Status == terraform.Lost:
		return fault.New(fault.Transient, "the service no longer shows run %s", e.run.ID).WithNext("slurm-tfe doctor")
	case log.Other == nil && len(log.Failed) > 0:
		return fault.New(fault.Transient, "another node's error ended run %s", e.run.ID)
	default:
		return cmp.Or(log.Other, log.Provisioner, fault.New(fault.Unknown, "run %s errored", e.run.ID).
			WithNext("read the run's log in the workspace"))
	}
}

// notReached is the outcome of a node that a failed run did nothing for.
func (e evidence) notReached() step.Outcome {
	log := e.log.Value
	namesNothing := log.Other != nil || len(log.Failed) == 0 && log.Provisioner == nil
	if e.run.Status == terraform.Errored && namesNothing {
		return step.Outcome{Result: step.Unblamed, Cause: e.cause()}
	}
	return step.Outcome{Result: step.Failed, Cause: e.cause()}
}

// ofEnding is the outcome in a run that we ended. It has no result if the run went on all the same.
func (e evidence) ofEnding(name hostlist.Name) step.Outcome {
	switch end := e.run.Ending; {
	case end == nil || e.run.Status == terraform.Applied || e.run.Status == terraform.Errored:
		return step.Outcome{}
	case end.Why == Unwanted, end.Why == Hanging && len(e.run.Hung) > 0 && !e.run.Hung.Has(name):
		return step.Outcome{Result: step.Again, Cause: end.Cause}
	default:
		return step.Outcome{Result: step.Failed, Cause: end.Cause}
	}
}

func (e evidence) ofDestroy(name hostlist.Name) step.Outcome {
	status, listed := e.run.Status, e.list.Value.VMs.Has(name)
	switch ended := e.ofEnding(name); {
	case ended.Result != step.Undecided:
		return ended
	case e.log.Value.Failed[name] != nil:
		return step.Outcome{Result: step.Failed, Cause: e.log.Value.Failed[name]}
	case e.log.Value.Destroyed.Has(name):
		return step.Outcome{Result: step.Succeeded}
	case e.log.Value.Vanished.Has(name):
		return step.Outcome{Result: step.Vanished}
	case e.moved():
		return step.Outcome{Result: step.Failed, Cause: errMoved}
	case !e.list.Known():
	case !listed && (status.Succeeded() || e.listIsFresh()): // else the list may not even show the VM yet
		return step.Outcome{Result: step.Absent}
	case listed && !status.Succeeded() && (e.polls >= 1 || e.wholeLog()):
		return e.notReached()
	case listed && status == terraform.NoChanges && e.polls >= snapshot.ListLag: // such a run saves no state
		return step.Outcome{Result: step.Vanished, Cause: errNothingToDestroy}
	case listed && e.polls >= snapshot.ListLag:
		return step.Outcome{Result: step.Unchanged}
	}
	return step.Outcome{}
}

// ofBuild takes the node's progress before this run, and whether a VM that this run
// left alone may be the node's own.
func (e evidence) ofBuild(name hostlist.Name, before step.Progress, mayExist bool) step.Outcome {
	switch ended := e.ofEnding(name); {
	case ended.Result != step.Undecided:
		return ended
	case e.log.Value.Failed[name] != nil:
		return step.Outcome{Result: step.Failed, Cause: e.log.Value.Failed[name]}
	case e.log.Value.Created.Has(name):
		return e.built()
	case !e.list.Asked:
		return step.Outcome{}
	case !e.list.Known() && e.run.Status == terraform.Applied && !e.wholeLog() && e.polls >= snapshot.ListLag:
		return e.built() // ResumeTimeout covers the doubt
	case !e.list.Known() && (e.run.Status.Succeeded() || !e.wholeLog()):
		return step.Outcome{}
	case e.moved():
		return step.Outcome{Result: step.Failed, Cause: errMoved}
	case e.list.Value.VMs.Has(name):
		return e.listed(name, before, mayExist)
	}
	return e.unlisted(before)
}

func (e evidence) built() step.Outcome {
	if e.run.Status == terraform.Errored && !e.log.Known() {
		return step.Outcome{Result: step.ProbablyDone, Cause: e.cause()}
	}
	log := e.log.Value
	return step.Outcome{Result: step.Succeeded, Cause: cmp.Or(log.Provisioner, log.Other), Unsaved: log.Other != nil}
}

// listed judges a node that has a VM, which no log says this run created.
func (e evidence) listed(name hostlist.Name, before step.Progress, mayExist bool) step.Outcome {
	status, earlier, version := e.run.Status, before.VM(), e.list.Value.Versions[name]
	neverBuilt := before.Built.Ended.IsZero()
	noOtherBuild := before.Attempt.Failures > 0 || !earlier.MayExist || e.vanished.Has(name)
	untouched := status == terraform.NoChanges || status == terraform.Applied && e.wholeLog()
	switch {
	case untouched && !mayExist && !earlier.MayExist && !e.run.Waited:
		return step.Outcome{Result: step.Unchanged}
	case status.Abandoned() && (neverBuilt || earlier.Version != ""),
		status == terraform.Errored && e.wholeLog() && neverBuilt && noOtherBuild:
		return e.unlisted(before) // what is listed is old, or the remains of an earlier try
	case status != terraform.Errored || e.log.Known():
		return e.built()
	case earlier.Version != "" && version != "" && version != earlier.Version:
		// A node that failed stays listed, tainted, and the next try replaces it.
		// One that was built is left as it is.
		return step.Outcome{Result: step.Failed, Cause: e.cause()}
	case earlier.Version == "" || e.polls >= 1:
		return step.Outcome{Result: step.ProbablyDone, Cause: e.cause(), Version: version}
	}
	return step.Outcome{}
}

// unlisted judges a node with no sign of a VM.
func (e evidence) unlisted(before step.Progress) step.Outcome {
	status := e.run.Status
	sure := (e.wholeLog() || status == terraform.NoChanges) && !before.VM().MayExist && !e.run.Waited
	switch {
	case status.Succeeded() && (sure || e.listIsFresh()):
		cause := fault.New(fault.Missing, "run %s succeeded without building it: main.tf has no such pool node",
			e.run.ID).
			WithNext("give main.tf an instance of that name, tagged pool and node")
		return step.Outcome{Result: step.Failed, Cause: cause}
	case status.Succeeded(), !e.wholeLog() && !status.Abandoned() && !e.listIsFresh():
		return step.Outcome{}
	case e.wholeLog() && !before.Built.Ended.IsZero(): // an earlier try built it, and the list lags
		return e.built()
	}
	return e.notReached()
}
