package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

const checkTimer = "slurm-tfe reconcile must run every minute; slurm-tfe doctor checks its timer"

func printUsage(out *screen, p period, r usage.Report) {
	if !printHeadline(out, p, r) {
		return
	}
	if r.By != "" {
		printShares(out, r)
		printNotes(out, append(billNotes(p, r), "HOURS adds to the jobs' own hours the boots before them, "+
			"and the idle time after."))
		return
	}
	legend := printKinds(out, r)
	printNotes(out, append(billNotes(p, r), legend))
	printDays(out, r)
	printAdvice(out, r)
}

// printHeadline reports whether there are figures to follow.
func printHeadline(out *screen, p period, r usage.Report) bool {
	figures := len(used(r)) > 0
	stopped := !r.Stopped.IsZero() && r.Stopped.Before(r.To)
	switch when := p.words(r); {
	case r.RecordsBegin.IsZero():
		out.item("", 0, "Nothing has been observed yet.", nil, checkTimer)
	case !p.To.After(r.RecordsBegin):
		out.say("Nothing is known of the VMs %s: the records begin at %s.", when, minute(r.RecordsBegin))
	case figures && r.Cost != nil:
		out.say("The VMs cost about %s %s.", money(r.Cost), when)
	case figures:
		out.say("The VMs ran for about %s hours %s.", fixed(r.Hours.Total, hourDecimals(r)), when)
	case stopped && r.Stopped.Before(r.From): // the line below says it all
	case r.ObservedHours == 0 && r.NotObservedHours > 0 && r.RecordsBegin.Before(r.From):
		out.say("Nothing is known of the VMs %s.", when)
	case p.rolling && r.RecordsBegin.After(r.From):
		out.say("There is nothing to show yet: no pool node has been seen with a VM %s.", when)
	default:
		out.say("No pool node was seen with a VM %s.", when)
		if missed := notObserved(p, r); len(missed) > 0 && !stopped {
			out.say("That leaves out %s.", inWords(missed))
		}
	}
	if stopped {
		words := "Nothing has been observed since " + minute(r.Stopped) + "."
		if figures {
			words += " The VMs that existed then are still counted."
		}
		out.item("", 0, words, nil, checkTimer)
	}
	return figures
}

// used leaves out the kinds that have no figure but zeros.
func used(r usage.Report) []usage.Kind {
	return slices.DeleteFunc(slices.Clone(r.Kinds), func(k usage.Kind) bool {
		return k.Hours.Total == 0 && k.ColdStarts == 0 && k.Failures == 0
	})
}

func printNotes(out *screen, notes []string) {
	out.println("")
	for _, note := range notes {
		if note != "" {
			out.say("%s", note)
		}
	}
}

func minute(t time.Time) string { return t.Format("2006-01-02 15:04") }

func fixed(number float64, decimals int) string {
	return strconv.FormatFloat(usage.Round(number, decimals), 'f', decimals, 64)
}

const moneyDecimals = 2

// hourDecimals is the same for a whole table, so that its columns add up.
func hourDecimals(r usage.Report) int {
	if r.Hours.Total < 100 {
		return 2
	}
	return 1
}

func money(cost *float64) string {
	if cost == nil {
		return "-"
	}
	return fixed(*cost, moneyDecimals)
}

func signed(number string) string {
	if value, _ := strconv.ParseFloat(number, 64); value > 0 {
		return "+" + number
	}
	return number
}

// printDays draws a chart, if there are days to compare.
func printDays(out *screen, r usage.Report) {
	const mostDays, width = 31, 32
	days := r.Days[max(slices.IndexFunc(r.Days, func(d usage.Day) bool { return d.Hours.Total > 0 }), 0):]
	title := "Hours by day"
	if len(days) > mostDays {
		days, title = days[len(days)-mostDays:], fmt.Sprintf("Hours of the last %d days", mostDays)
	}
	var most float64
	for _, d := range days {
		most = max(most, d.Hours.Total)
	}
	if most == 0 || len(days) < 2 {
		return
	}
	out.println("")
	out.say("%s (# is busy, - is not):", title)
	for _, d := range days {
		all, busy := int(math.Ceil(d.Hours.Total/most*width)), int(math.Round(d.Hours.Busy/most*width))
		date, _ := time.Parse(time.DateOnly, string(d.Date))
		line := fmt.Sprintf("%s %7s  %s%s", date.Format("Mon Jan _2"), fixed(d.Hours.Total, hourDecimals(r)),
			out.paint(green, strings.Repeat("#", busy)), out.paint(yellow, strings.Repeat("-", all-busy)))
		if d.NotObservedHours > 0 {
			line += pad("", width-all+2) + out.paint(faint, brief(d.NotObservedHours*3600)+" not observed")
		}
		out.println(strings.TrimRight(line, " "))
	}
}

// brief writes a time without the parts that are zero.
func brief(seconds float64) string {
	if d := time.Duration(seconds) * time.Second; d >= 3*day {
		return text.Count(int(d.Round(day)/day), "day")
	}
	return span(seconds)
}

func printAdvice(out *screen, r usage.Report) {
	rows := [][]string{{"KIND", "IDLE GAPS", "NOW", "WITH", "VM-HOURS", "COLD STARTS", "COST"}}
	for _, k := range r.Kinds {
		if !slices.ContainsFunc(nearest(k), differs) {
			continue
		}
		kind, gaps, now := string(k.Kind), strconv.Itoa(k.IdleGaps), "mixed"
		if k.SuspendTime != nil {
			now = brief(*k.SuspendTime)
		}
		for _, a := range nearest(k) {
			rows = append(rows, []string{
				kind, gaps, now, brief(a.SuspendTime),
				signed(fixed(a.Hours, hourDecimals(r))), signed(strconv.Itoa(a.ColdStarts)), signed(money(a.Cost)),
			})
			kind, gaps, now = "", "", ""
		}
	}
	if len(rows) == 1 {
		return
	}
	out.println("")
	out.say("What another SuspendTime would have changed, estimated from the idle gaps:")
	printFigures(out, withoutBlankColumns(rows))
}

// differs reports whether another SuspendTime would have changed anything that a person would notice.
func differs(a usage.Advice) bool { return a.ColdStarts != 0 || math.Abs(a.Hours) >= 0.05 }

// nearest returns the advice for the two times below a kind's own, and the two above.
func nearest(k usage.Kind) []usage.Advice {
	if k.SuspendTime == nil {
		return k.Advice
	}
	shorter := slices.DeleteFunc(slices.Clone(k.Advice), func(a usage.Advice) bool {
		return a.SuspendTime >= *k.SuspendTime
	})
	longer := slices.DeleteFunc(slices.Clone(k.Advice), func(a usage.Advice) bool {
		return a.SuspendTime <= *k.SuspendTime
	})
	return slices.Concat(shorter[max(len(shorter)-2, 0):], longer[:min(len(longer), 2)])
}
