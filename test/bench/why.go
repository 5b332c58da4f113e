package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// A report is what one run of a command takes and gives.
type report struct{ memoryMB, outputMB, seconds float64 }

func (r report) String() string {
	return fmt.Sprintf("%.0f MB of memory, %.1f MB of output, %.1f s", r.memoryMB, r.outputMB, r.seconds)
}

func (r *report) Write(p []byte) (int, error) {
	r.outputMB += float64(len(p)) / (1 << 20)
	return len(p), nil
}

// why asks why jobs wait while every node is drained. The baseline is Slurm's own
// account of the same jobs, which names no cause.
func (b *bench) why() error {
	const nodes, few, many, limitMB = "node[1-5000]", 1000, 10_000, 100
	conf := []string{"MaxArraySize=20000", "MaxJobCount=20000"}
	return b.inLab(lab.Options{Nodes: nodes, Conf: conf}, func(l *lab.Lab) error {
		if _, err := l.Slurm(b.ctx, "scontrol", "update", "nodename="+nodes, "state=drain", "reason=work"); err != nil {
			return err
		}
		queued := 0
		for _, jobs := range []int{few, many} {
			if err := b.queueJobs(l, queued, jobs); err != nil {
				return err
			}
			queued = jobs
			ours, err := b.measureReport(l, "slurm-tfe", "why --json")
			if err != nil {
				return err
			}
			plain, err := b.measureReport(l, "scontrol", "show job")
			if err != nil {
				return err
			}
			b.rows = append(b.rows, row{
				what: fmt.Sprintf("why --json: %d jobs wait for 5000 drained nodes", jobs),
				ours: ours.String(), plain: "scontrol show job: " + plain.String(),
				target: fmt.Sprintf("%d MB of memory", limitMB), missed: ours.memoryMB > limitMB,
			})
		}
		return nil
	})
}

// queueJobs fills the queue up. An update of an array's tasks makes each a job of its own, which
// is much faster than an sbatch for each.
func (b *bench) queueJobs(l *lab.Lab, queued, wanted int) error {
	id, err := l.Submit(b.ctx, "true", fmt.Sprintf("--array=1-%d", wanted-queued))
	if err != nil {
		return err
	}
	tasks := fmt.Sprintf("jobid=%s_[1-%d]", id, wanted-queued-1)
	if _, err := l.Slurm(b.ctx, "scontrol", "update", tasks, "comment=apart"); err != nil {
		return err
	}
	return b.await("the jobs", func() bool {
		out, _ := l.Slurm(b.ctx, "squeue", "--noheader", "--format=%i")
		return strings.Count(strings.TrimSpace(out), "\n")+1 == wanted
	})
}

func (b *bench) measureReport(l *lab.Lab, program, args string) (report, error) {
	var written report
	var memory float64
	cmd := l.Command(b.ctx, program, strings.Fields(args)...)
	cmd.Stdout, cmd.Stderr = &written, os.Stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return report{}, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return report{memory, written.outputMB, time.Since(start).Seconds()}, err
		case <-time.After(5 * time.Millisecond):
			memory = max(memory, peakMB(cmd.Process.Pid))
		}
	}
}
