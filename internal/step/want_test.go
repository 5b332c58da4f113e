package step

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// An effect is something that a step has achieved.
type effect struct{ words []string }

// want is a set of effects.
type want []effect

func (w want) String() string {
	var all []string
	for _, e := range w {
		all = append(all, e.words...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

func says(format string, args ...any) effect { return effect{[]string{fmt.Sprintf(format, args...)}} }

var (
	drain       = says("wishes a drain")
	undrain     = says("wishes our drain lifted")
	inService   = says("wishes it in service")
	forcedDown  = sends(cluster.SetPowerDownForce)
	probed      = says("has its VM probed")
	atOnce      = says("decides again at once")
	held        = says("holds it")
	counted     = says("counts a failure, with no hold")
	late        = says("raises its kind's boot_timeout")
	jobLosesIt  = says("takes it from its job")
	runLookedAt = says("has its run looked at")
	keptVMNoted = says("notes its kept VM")
	keepFailed  = says("offers its VM to keep_failed")
	vanishes    = says("notes that its VM has vanished")
	reappears   = says("notes that its VM is there")
	unchecked   = records(vm.Unchecked) // our own power-down is not Slurm's word
	forgotten   = records(vm.NoRecord)
)

func sends(update cluster.Update) effect               { return says("sends %s", update) }
func records(is vm.Standing) effect                    { return says("records its VM as %q", is) }
func logs(kind event.Kind) effect                      { return logsFor(kind, "") }
func logsFor(kind event.Kind, cause fault.Kind) effect { return says("logs %s(%s)", kind, cause) }
func fails(cause fault.Kind) effect                    { return logsFor(event.Failed, cause) }
func retries(cause fault.Kind) effect                  { return logsFor(event.Retried, cause) }
func gains(some ...trait) effect                       { return marked("+", some) }
func loses(some ...trait) effect                       { return marked("-", some) }

func marked(mark string, some []trait) (e effect) {
	for _, t := range some {
		e.words = append(e.words, mark+t.name)
	}
	return e
}

// effectsSince reads the effects from the node and the parts.
func (s *scene) effectsSince(before *scene) (got want) {
	note := func(e effect, happened bool) {
		if happened {
			got = append(got, e)
		}
	}
	for _, t := range traits {
		had, has := t.has(&before.node.Work), t.has(&s.node.Work)
		note(gains(t), has && !had && s.node.Step != Done)
		note(loses(t), had && !has && s.node.Step != Done)
	}
	for _, e := range s.log.Events() {
		got = append(got, logsFor(e.Kind, e.Cause))
	}
	for _, change := range s.slurm.InOrder() {
		got = append(got, sends(change.Update))
	}
	note(drain, s.node.Wish.For == Drained)
	note(undrain, s.node.Wish.For == Undrained)
	note(inService, s.node.Wish.For == InService)
	note(probed, s.slurm.Probes().Has(n1))
	note(atOnce, s.read.Sleep() == 0)
	note(held, len(s.holds.Holds) > len(before.holds.Holds))
	note(counted, len(s.holds.Holds) == 0 && s.holds.Failures.Nodes[n1].Count > 0)
	note(late, s.boots.Boots[n1.Kind()].Late.Count > 0)
	noOutlook := func(hostlist.Name, *fault.Cause) (reason.Reason, bool) { return reason.Reason{}, false }
	note(jobLosesIt, len(s.jobs.OfLosses(noOutlook)) > 0)
	note(runLookedAt, s.runs.looked)
	note(keptVMNoted, s.orders.noted)
	note(keepFailed, s.orders.offered)
	note(vanishes, len(s.vms.VanishedVMs) > len(before.vms.VanishedVMs))
	note(reappears, len(s.vms.VanishedVMs) < len(before.vms.VanishedVMs))
	note(records(s.vms.Records[n1].Standing), s.vms.Records[n1].Standing != before.vms.Records[n1].Standing)
	return got
}
