package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

const (
	billJobs     = 100_000
	billNodes    = 100
	billAccounts = 50
)

var billNodeList = fmt.Sprintf("node[1-%d]", billNodes)

func billLab() lab.Options {
	return lab.Options{Nodes: billNodeList, Settings: map[string]string{"prices": "{'" + billNodeList + "': 0.19}"}}
}

// bill shares out last month's cost, from a real slurmdbd. The plain method only lists the jobs, with sacct.
func (b *bench) bill() error {
	month := usage.Dates(usage.MonthOf(usage.MonthOf(time.Now()).First.AddDate(0, -1, 0)), time.Local)
	return b.inLab(billLab(), func(l *lab.Lab) error {
		accounting, err := l.StartAccounting(b.ctx)
		if err != nil {
			return err
		}
		defer accounting.Close()
		err = errors.Join(accounting.SQL(b.ctx, insertJobs(month)), recordVMs(l, month, billNodes, 23*time.Hour))
		if err != nil {
			return err
		}
		const layout = "2006-01-02T15:04:05"
		plain, err := b.timed(l, billJobs, "sacct", "--noheader", "--parsable2", "--allusers", "--allocations",
			"--starttime="+month.From.Format(layout), "--endtime="+month.To.Format(layout))
		if err != nil {
			return err
		}
		const headingAndNoJob = 2
		ours, err := b.timed(l, billAccounts+headingAndNoJob,
			"slurm-tfe", "usage", "--month=last", "--by=account", "--csv")
		const target = 10 * time.Second
		b.rows = append(b.rows, row{
			"the bill of 100,000 jobs, by account", ours.String(), plain.String() + " (sacct alone)",
			target.String(), ours > target,
		})
		return err
	})
}

// insertJobs returns SQL for jobs of up to two hours, which overlap on their nodes. Every tenth has four nodes.
func insertJobs(month usage.Span) string {
	const longest = 7200
	return fmt.Sprintf(`insert ignore into lab_job_table (id_job, account, nodelist, tres_alloc, state,
			time_submit, time_eligible, time_start, time_end)
		select seq, concat('group', seq mod %[4]d),
			if(seq mod 10, concat('node', 1 + seq * 7 mod %[5]d), 'node[1-4]'), concat('1=', 1 + seq mod 8), 3,
			start, start, start, start + 1 + seq * 31 mod %[6]d
		from (select seq, %[1]d + seq * %[2]d div %[3]d as start from seq_1_to_%[3]d) as jobs`,
		month.From.Unix(), month.To.Unix()-month.From.Unix()-longest, billJobs, billAccounts, billNodes, longest)
}

// recordVMs has the records show that many VMs of that length each day, on the nodes in turn.
func recordVMs(l *lab.Lab, span usage.Span, perDay int, length time.Duration) error {
	store, c := usage.Store(l.Path("state/slurm-tfe")), usage.Cluster{Policy: pool.Policy{
		SuspendTime: func(hostlist.Name) (time.Duration, bool) { return 10 * time.Minute, true },
	}}
	names, _ := hostlist.Expand(billNodeList)
	look, err := usage.Look{}, os.MkdirAll(string(store), 0o755)
	apart := 24 * time.Hour * billNodes / time.Duration(perDay)
	for at := span.From; at.Before(span.To) && err == nil; at = at.Add(apart) {
		for _, step := range []struct {
			after time.Duration
			state string
			vm.Change
		}{
			{0, "powering_up", vm.Change{Built: names}},
			{3 * time.Minute, "allocated", vm.Change{}},
			{length - 12*time.Minute, "idle", vm.Change{}},
			{length - 2*time.Minute, "powering_down", vm.Change{}},
			{length, "powered_down", vm.Change{Gone: names}},
		} {
			nodes := cluster.Nodes{}
			for name := range names {
				nodes[name] = cluster.Node{Flags: cluster.ParseFlags(step.state + "+cloud")}
			}
			look.At, look.Seen.Nodes = at.Add(step.after), snapshot.Learn(nodes, nil)
			step.At, step.Noted = look.At, look.At
			look.State.Changes = []vm.Change{step.Change}
			err = errors.Join(err, store.Record(c, look))
		}
	}
	return err
}

// billOfAYear measures how the bill grows with the number of VMs.
func (b *bench) billOfAYear() error {
	const days, few, many = 365, 100, 1000
	year := usage.Span{From: time.Now().Add(-days * 24 * time.Hour), To: time.Now().Add(-time.Hour)}
	figures := map[int][]float64{}
	for _, perDay := range []int{few, many} {
		err := b.inLab(billLab(), func(l *lab.Lab) error {
			if err := recordVMs(l, year, perDay, time.Hour); err != nil {
				return err
			}
			cmd := l.Command(b.ctx, "slurm-tfe", "usage", "--since=366d", "--json")
			out, err := cmd.Output()
			var report usage.Report
			if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil {
				return err
			}
			if want := float64(days * perDay); report.Hours.Total != want {
				return fmt.Errorf("the year has %g hours, not %g", report.Hours.Total, want)
			}
			used, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
			cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			figures[perDay] = []float64{cpu.Seconds(), float64(used.Maxrss) / 1e3, megabytesOfLives(l)}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for i, what := range []string{"seconds of CPU", "MB of memory", "MB of files"} {
		const most = 12 // ten, and the noise
		b.rows = append(b.rows, row{
			"a year of 1,000 VMs a day: " + what, fmt.Sprintf("%.1f", figures[many][i]),
			fmt.Sprintf("%.1f (100 VMs a day)", figures[few][i]), "in proportion",
			figures[many][i] > most*figures[few][i],
		})
	}
	return nil
}

func megabytesOfLives(l *lab.Lab) (size float64) {
	files, _ := filepath.Glob(l.Path("state/slurm-tfe/usage-vms/*"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += float64(info.Size()) / 1e6
		}
	}
	return size
}

// timed returns how long a command takes. It must print that many lines.
func (b *bench) timed(l *lab.Lab, want int, program string, args ...string) (time.Duration, error) {
	cmd, start := l.Command(b.ctx, program, args...), time.Now()
	out, err := cmd.Output()
	if lines := strings.Count(string(out), "\n"); err != nil || lines != want {
		return 0, errors.Join(err, fmt.Errorf("%s printed %d lines, not %d", program, lines, want))
	}
	return time.Since(start).Round(100 * time.Millisecond), nil
}
