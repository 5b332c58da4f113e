package cli

import (
	"fmt"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// billNotes says what a reader needs to trust the figures, with what needs action first.
func billNotes(p period, r usage.Report) (notes []string) {
	if r.HoursWithoutJobs > 0 {
		notes = append(notes, fmt.Sprintf("sacct shows no job for %s busy hours, so they are in %s. "+
			"Accounting was off or behind, or slurmdbd has purged or hidden those jobs.",
			fixed(r.HoursWithoutJobs, hourDecimals(r)), usage.NoJob))
	}
	if r.RunawayJobs > 0 {
		notes = append(notes, fmt.Sprintf("Nothing is charged for %s that slurmctld does not run, though sacct "+
			"shows no end. Run sacctmgr show runawayjobs to repair that.", text.Count(r.RunawayJobs, "job")))
	}
	if r.Cost == nil {
		notes = append(notes, "Set prices in slurm-tfe.yaml to see the cost.")
	}
	leftOut := append([]string{"static machines", "volumes", "traffic"}, notObserved(p, r)...)
	var changes []string
	for _, k := range r.Kinds {
		if r.Cost != nil && k.UnpricedHours > 0 {
			hours := brief(k.UnpricedHours * 3600)
			leftOut = append(leftOut, fmt.Sprintf("%s of %s with no price", hours, k.Kind))
		}
		if len(k.Prices) > 1 {
			changes = append(changes, priceChanges(k))
		}
	}
	return append(append(notes, "This leaves out "+inWords(leftOut)+"."), changes...)
}

// notObserved names the parts of the period of which nothing is known.
func notObserved(p period, r usage.Report) (parts []string) {
	before := r.Observed().From.Sub(r.From)
	if before > 0 && !p.rolling {
		parts = append(parts, "the time before the records begin at "+minute(r.RecordsBegin))
	}
	if missed := r.NotObservedHours*3600 - before.Seconds(); missed >= 60 {
		parts = append(parts, brief(missed)+" that were not observed")
	}
	return parts
}

func priceChanges(k usage.Kind) string {
	parts := []string{fmt.Sprintf("An hour of %s cost %g", k.Kind, k.Prices[0].Hourly)}
	for _, price := range k.Prices[1:] {
		parts = append(parts, fmt.Sprintf("then %g from %s", price.Hourly, minute(price.From)))
	}
	if k.MixedPrices {
		parts = append(parts, "on average over its nodes")
	}
	return strings.Join(parts, ", ") + "."
}

// inWords returns "a, b and c".
func inWords(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
