package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"
)

type waitOptions struct {
	run, boot time.Duration
	oursOnly  bool
	keep      string
}

func waitFlags() *waitOptions {
	var o waitOptions
	flag.DurationVar(&o.run, "run", 30*time.Second, "for wait: the length of a run, a third of which is its plan")
	flag.DurationVar(&o.boot, "boot", 15*time.Second, "for wait: the length of a boot")
	flag.BoolVar(&o.oursOnly, "ours", false, "for wait: leave the plain method out")
	flag.StringVar(&o.keep, "keep", "", "for wait: a folder in which to keep each lab's timeline and logs")
	return &o
}

// A method is what Slurm's hooks run.
type method string

const (
	ourMethod   method = "slurm-tfe"
	plainMethod method = "plain"
)

// A waitResult is what one method made of one case. It is zero if that was not measured.
type waitResult struct {
	wait     time.Duration // the mean of the jobs'
	cutOff   bool          // a job had not started by the end, and counts with its wait until then
	runs     int
	timeline string
}

func (r waitResult) String() string {
	if r.wait == 0 {
		return ""
	}
	wait, runs := seconds(r.wait), strconv.Itoa(r.runs)+" runs"
	if r.cutOff {
		wait = "over " + wait
	}
	if r.runs == 1 {
		runs = "1 run"
	}
	return wait + ", " + runs
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.0f s", d.Seconds()) }

// waits measures the time from a job's submission to its first instruction. The labs mostly sleep,
// so all run side by side.
func (b *bench) waits(opts waitOptions, only string) error {
	cases, err := selectCases(waitCases(opts.run, opts.boot), only)
	if err != nil {
		return err
	}
	methods := []method{ourMethod, plainMethod}
	if opts.oursOnly {
		methods = methods[:1]
	}
	fmt.Fprintln(os.Stderr, "measuring the wait, which takes up to", opts.labLife())
	results, errs := make([][2]waitResult, len(cases)), make([]error, 2*len(cases))
	var labs sync.WaitGroup
	for i, c := range cases {
		for j, m := range methods {
			labs.Go(func() {
				var err error
				results[i][j], err = b.measureWait(opts, c, m)
				if err != nil {
					errs[2*i+j] = fmt.Errorf("wait/%s, %s: %w", c.name, m, err)
				}
			})
		}
	}
	labs.Wait()
	if len(cases) == 1 {
		for j, m := range methods {
			fmt.Printf("\n%s:\n%s", m, results[0][j].timeline)
		}
	}
	fmt.Printf("\n%s; runs of %s, boots of %s\n\n", machine(), seconds(opts.run), seconds(opts.boot))
	fmt.Println("| case | slurm-tfe | plain method | limit | target |\n| --- | --- | --- | --- | --- |")
	for i, c := range cases {
		ours, plain := results[i][0], results[i][1]
		fmt.Printf("| `%s`: %s | %s | %s | %s | %s |\n",
			c.name, c.what, ours, plain, seconds(c.limit), c.judge(ours, plain))
	}
	return errors.Join(errs...)
}

func selectCases(cases []waitCase, only string) ([]waitCase, error) {
	if only == "" {
		return cases, nil
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	i := slices.Index(names, only)
	if i < 0 {
		return nil, fmt.Errorf("the wait has no case %q; it has %q", only, names)
	}
	return cases[i : i+1], nil
}

// judge returns the case's target, marked if it was missed.
func (c waitCase) judge(ours, plain waitResult) string {
	most := c.limit + c.allowance
	target := seconds(most)
	if c.allowance == 0 {
		most, target = plain.wait, "the plain method's"
	}
	if c.oneRun {
		target += ", 1 run"
	}
	switch {
	case ours.wait == 0 || most == 0:
		return target + " (not checked)"
	case ours.cutOff || ours.wait.Round(time.Second) > most.Round(time.Second) || c.oneRun && ours.runs > 1:
		return target + " **missed**"
	}
	return target
}
