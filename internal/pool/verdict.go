package pool

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

const (
	// MaxTries is how many runs a node gets when errors are transient.
	MaxTries = 3
	// listLag is how many polls the resource list may lag behind a run that
	// succeeded. After one that failed it gets a single poll: a job is waiting.
	listLag = 20
	// maxRetryWait is the longest wait between two tries at destroying a VM.
	maxRetryWait = 15 * time.Minute
)

// A trial finds what a finished run did to each of its nodes: from its log
// where there is one, else from the resource list.
type trial struct {
	*decider
	run    *Run
	report Fact[Report]
}

// judge gives the nodes of a finished run their outcome, and reports whether
// any is still in doubt.
func (d *decider) judge(run *Run) bool {
	if run.Status == RunApplied {
		d.eachCarried(run.Mark, run.Destroy, func(name hostlist.Name, w *Work) { d.destroyed(name, w, run) })
		if run.Ended.Equal(d.now) && d.carries(run) {
			d.wakeIn(0) // queue the next run first
			return true
		}
	}
	if !d.carries(run) {
		return false
	}
	t := trial{decider: d, run: run, report: d.seen.Reports[run.Mark]}
	hasLog := run.Status == RunApplied || run.Status == RunErrored
	if !t.report.Asked && !t.seen.Inventory.Asked && (!d.due(run.Looked.Add(d.backoff(run.Ended, run.Looked))) || !d.mayCall()) {
		return true
	}
	if hasLog && !t.report.Asked {
		d.needs.Reports = append(d.needs.Reports, *run)
		return true
	}
	run.Looked = d.now
	d.eachCarried(run.Mark, run.Destroy, t.judgeDestroy)
	d.eachCarried(run.Mark, run.Build, t.judgeBuild)
	return d.carries(run)
}

func (d *decider) carries(run *Run) bool {
	for _, nodes := range []hostlist.Set{run.Build, run.Destroy} {
		for name := range nodes {
			if d.Work[name].Mark == run.Mark {
				return true
			}
		}
	}
	return false
}

// waited reports whether the resource list has had that many polls to catch up.
func (t trial) waited(polls time.Duration) bool {
	return t.now.Sub(t.run.Ended) >= polls*t.PollInterval
}

// cause says why the run failed, where no error names the node.
func (t trial) cause() *fault.Cause {
	if t.run.Status.Abandoned() {
		return fault.New(fault.Abandoned, "run %s was %s", t.run.ID, t.run.Status)
	}
	return cmp.Or(t.report.Value.Other, t.report.Value.Provisioner,
		fault.New(fault.Unknown, "run %s errored", t.run.ID).WithNext("read the run's log in the workspace"))
}

func (t trial) judgeBuild(name hostlist.Name, w *Work) {
	w.LastRun = t.run.ID
	report := t.report.Value
	if cause := report.Failed[name]; cause != nil {
		t.notBuilt(name, w, cause)
		return
	}
	if report.Created.Has(name) {
		t.built(name, w)
		return
	}
	inventory, known := t.inventory()
	switch {
	case !known && t.run.Status == RunApplied && !t.report.Known() && t.waited(listLag):
		t.built(name, w) // ResumeTimeout covers the doubt
	case !known && (!t.seen.Inventory.Asked || t.run.Status.Succeeded() || !t.report.Known()):
	case known && inventory.Addresses.Instance != t.run.Addresses.Instance:
		t.retry(name, w, fault.New(fault.Transient, "the workspace's addresses have changed"))
	case inventory.VMs.Has(name):
		t.judgeListed(name, w, inventory)
	default:
		t.judgeUnlisted(name, w)
	}
}

// judgeListed handles a node that has a VM, which no log says this run created.
func (t trial) judgeListed(name hostlist.Name, w *Work, inventory Inventory) {
	untouched := t.run.Status == RunNoChanges || t.run.Status == RunApplied && t.report.Known()
	excused := w.Rerun || w.NoSlurm || t.run.Waited || t.Excluded.Has(name)
	switch version := inventory.Versions[name]; {
	case untouched && !excused:
		t.fail(name, w, errOldVM)
	case t.run.Status.Abandoned() && (w.Built.IsZero() || w.Version != ""),
		t.run.Status == RunErrored && t.report.Known() && w.Built.IsZero() && w.Tries > 0:
		t.judgeUnlisted(name, w) // what is listed may be the remains of an earlier try
	case t.run.Status != RunErrored || t.report.Known():
		t.built(name, w)
	case w.Version != "" && version != "" && version != w.Version:
		// A node that failed stays listed, tainted, and the next try replaces it.
		// One that was built is left as it is.
		t.giveUp(name, w, t.cause())
	case w.Version == "" || t.waited(1):
		w.Version = version
		t.built(name, w)
	}
}

// judgeUnlisted handles a node with no sign of a VM.
func (t trial) judgeUnlisted(name hostlist.Name, w *Work) {
	report := t.report.Value
	switch {
	case t.run.Status.Succeeded():
		if (t.report.Known() || t.run.Status == RunNoChanges) && !w.Rerun && !t.run.Waited || t.waited(listLag) {
			t.giveUp(name, w, fault.New(fault.Missing, "run %s succeeded without building it: main.tf has no such pool node", t.run.ID).
				WithNext("give main.tf an instance of that name, tagged pool and node"))
		}
	case !t.report.Known():
		if t.run.Status.Abandoned() || t.waited(1) {
			t.giveUp(name, w, t.cause())
		}
	case !w.Built.IsZero(): // an earlier try built it, and the list lags
		t.built(name, w)
	case report.Other == nil && len(report.Failed) > 0:
		t.notBuilt(name, w, fault.New(fault.Transient, "another node's error ended run %s", t.run.ID))
	default:
		t.notBuilt(name, w, t.cause())
	}
}

func (t trial) notBuilt(name hostlist.Name, w *Work, cause *fault.Cause) {
	if cause.Kind == fault.Transient && w.Tries+1 < MaxTries {
		w.Built = time.Time{}
		t.retry(name, w, cause)
		return
	}
	t.giveUp(name, w, cause)
}

func (t trial) giveUp(name hostlist.Name, w *Work, cause *fault.Cause) {
	t.fail(name, w, cause)
	w.Unbuilt = true
}

// built moves on a node that has its VM. If the run failed in a way that
// another might not, such as a provisioner's dropped connection, the node goes
// in one more: a run needs an instance among its targets.
func (t trial) built(name hostlist.Name, w *Work) {
	if w.Built.IsZero() {
		w.Started, w.Built = t.run.Started, t.run.Ended
		gather(t.events, eventKey{kind: Built, text: "it has its VM", run: t.run.ID}, name)
	}
	report := t.report.Value
	unexplained := t.run.Status == RunErrored && !t.report.Known()
	snag := cmp.Or(report.Provisioner, report.Other)
	if unexplained {
		snag = t.cause()
	}
	if snag != nil && (unexplained || snag.Kind == fault.Transient) && w.Tries+1 < MaxTries {
		t.retry(name, w, snag)
		return
	}
	old := w.Snag
	w.advance(Boot)
	w.Synced, w.Stalled = true, time.Time{}
	if snag != nil {
		w.Snag = snag
		t.noteCause(Waiting, name, t.run.ID, snag)
	} else if old != nil && old.Kind == fault.OldVM {
		w.Snag = old
	}
}

func (t trial) retry(name hostlist.Name, w *Work, cause *fault.Cause) {
	w.Tries++
	w.Mark, w.Rerun, w.Snag = "", true, cause
	if w.Step == Destroy {
		w.NotBefore = t.now.Add(doubling(t.PollInterval, 2*w.Tries-1, maxRetryWait))
	}
	t.noteCause(Retried, name, t.run.ID, cause)
}

func (t trial) judgeDestroy(name hostlist.Name, w *Work) {
	w.LastRun = t.run.ID
	if t.report.Value.Destroyed.Has(name) {
		t.destroyed(name, w, t.run)
		return
	}
	cause := t.report.Value.Failed[name]
	if cause == nil {
		inventory, known := t.inventory()
		switch {
		case !known:
			return
		case inventory.Addresses.Instance != t.run.Addresses.Instance:
			cause = fault.New(fault.Transient, "the workspace's addresses have changed")
		case !inventory.VMs.Has(name) && (t.run.Status.Succeeded() || t.waited(1)):
			t.destroyed(name, w, t.run)
			return
		case t.run.Status.Succeeded() && t.waited(listLag):
			t.survived(name, w)
			return
		case t.run.Status.Succeeded() || !t.waited(1):
			return
		default:
			cause = t.cause()
		}
	}
	if w.Goal == Up && (cause.Kind != fault.Transient || w.Tries+1 >= MaxTries) {
		t.fail(name, w, cause)
	}
	t.retry(name, w, cause)
}

// survived handles a VM that a successful run has left standing. More runs
// would not destroy it, but might replace it.
func (t trial) survived(name hostlist.Name, w *Work) {
	cause := fault.New(fault.Configuration, "its VM exists though it is not in the pool").
		WithNext("tag it pool in main.tf, or list it in SuspendExcNodes")
	if w.Goal == Up {
		t.fail(name, w, cause)
	} else {
		t.noteCause(Refused, name, t.run.ID, cause)
	}
	w.advance(Release)
}

func (d *decider) destroyed(name hostlist.Name, w *Work, run *Run) {
	gather(d.events, eventKey{kind: Destroyed, text: "its VM is gone", run: run.ID}, name)
	w.LastRun, w.Young, w.OldVM, w.Rerun = run.ID, false, false, false
	if w.Goal == Up {
		w.advance(Build)
		return
	}
	w.advance(Release)
	w.Gone = true
}
