// Command bench measures slurm-tfe in the lab, beside the plain method in the same
// run. docs/dev/benchmarks.md explains each row.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

// A row is one measure, of both methods.
type row struct {
	what, ours, plain, target string
	missed                    bool
}

type bench struct {
	ctx  context.Context
	bin  string
	rows []row
}

func main() {
	bin := flag.String("bin", "bin", "folder of the built programs")
	only := flag.String("only", "",
		"measure only the parts whose names hold this text, such as burst, guard or hooks; or wait, or wait/CASE")
	plain := flag.String("plain", "", "act as the plain method's hook, for the API at this URL")
	suspend := flag.Bool("suspend", false, "with -plain, be the suspend hook")
	wait := waitFlags()
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *plain != "" {
		err = plainHook(*plain, flag.Arg(0), *suspend)
	} else {
		err = run(ctx, *bin, *only, *wait)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, bin, only string, wait waitOptions) error {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	b := &bench{ctx: ctx, bin: bin}
	// The wait runs on another Slurm than the other parts, and has a table of its own.
	if part, onlyCase, _ := strings.Cut(only, "/"); part == "wait" {
		return b.waits(wait, onlyCase)
	}
	defer b.print() // a part that fails does not lose the others
	for _, part := range []struct {
		name    string
		measure func() error
	}{
		{"a burst of 12", func() error { return b.burst(12, false) }},
		{"a burst of 24, through the proxy", func() error { return b.burst(24, true) }},
		{"the plan guard", b.guard},
		{"hooks at 10 nodes", func() error { return b.hooks(10) }},
		{"hooks at 1,000 nodes", func() error { return b.hooks(1000) }},
		{"hooks that are held up", b.heldUp},
		{"deciding", b.deciding},
		{"suspending", b.suspending},
		{"a job array", b.array},
		{"warm nodes", b.warm},
		{"why on a large cluster", b.why},
		{"a bad VM", b.badVM},
		{"the bill", b.bill},
		{"the bill of a year", b.billOfAYear},
		{"the prolog", b.prolog},
		{"an idle hour", b.idle},
	} {
		if !strings.Contains(part.name, only) {
			continue
		}
		fmt.Fprintln(os.Stderr, "measuring", part.name)
		if err := part.measure(); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	if len(b.rows) == 0 {
		return fmt.Errorf("no part has %q in its name; try burst, guard, hooks or wait", only)
	}
	return nil
}

func (b *bench) print() {
	if len(b.rows) == 0 {
		return
	}
	fmt.Printf("\n%s\n\n| measure | slurm-tfe | plain method | target |\n| --- | --- | --- | --- |\n", machine())
	for _, r := range b.rows {
		if r.missed {
			r.target += " **missed**"
		}
		fmt.Printf("| %s | %s | %s | %s |\n", r.what, r.ours, r.plain, r.target)
	}
}

func machine() string {
	return fmt.Sprintf("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
}

// inLab runs a measure in a lab whose Slurm calls no hook: the measure calls them,
// so that it can time them. Other settings than its own are the defaults.
func (b *bench) inLab(opts lab.Options, measure func(*lab.Lab) error) error {
	opts.BinDir, opts.NoHooks = b.bin, true
	settings := map[string]string{"poll_interval": "3s", "log_level": "info"}
	maps.Copy(settings, opts.Settings)
	opts.Settings = settings
	l, err := lab.Start(b.ctx, opts)
	if err != nil {
		return err
	}
	return errors.Join(measure(l), l.Close())
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
