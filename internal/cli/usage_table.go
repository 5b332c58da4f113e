package cli

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// A column is one of the bill's, on the screen and in a spreadsheet. Its last cell is the total.
type column struct {
	heading, csvName string
	cells            []string
}

func cellsOf[T any](items []T, cell func(T) string, total string) []string {
	var cells []string
	for _, item := range items {
		cells = append(cells, cell(item))
	}
	return append(cells, total)
}

// hoursOf is for hours that are rounded already.
func hoursOf(hours []float64, decimals int) (cells []string) {
	var total float64
	for _, h := range hours {
		cells, total = append(cells, fixed(h, decimals)), total+h
	}
	return append(cells, fixed(total, decimals))
}

// costsOf rounds the items' costs so that they add up to the total. A cell with no cost is empty.
func costsOf[T any](items []T, cost func(T) *float64, total *float64) []string {
	cells := make([]string, len(items)+1)
	if total == nil {
		return cells
	}
	var parts []float64
	var places []int
	for i, item := range items {
		if part := cost(item); part != nil {
			parts, places = append(parts, *part), append(places, i)
		}
	}
	for i, part := range usage.RoundParts(parts, *total, moneyDecimals) {
		cells[places[i]] = fixed(part, moneyDecimals)
	}
	cells[len(items)] = fixed(*total, moneyDecimals)
	return cells
}

// kindColumns takes how to write a median wait, in seconds.
func kindColumns(r usage.Report, decimals int, wait func(float64) string) []column {
	r.Kinds = used(r)
	rounded := roundHours(r, decimals)
	hours := func(part func(usage.Hours) float64) []string {
		var parts []float64
		for _, h := range rounded {
			parts = append(parts, part(h))
		}
		return hoursOf(parts, decimals)
	}
	count := func(of func(usage.Kind) int) (cells []string) {
		var total int
		for _, k := range r.Kinds {
			cells, total = append(cells, strconv.Itoa(of(k))), total+of(k)
		}
		return append(cells, strconv.Itoa(total))
	}
	medianWait := func(k usage.Kind) string {
		if k.ColdStarts == 0 {
			return ""
		}
		return wait(k.MedianWait)
	}
	return []column{
		{"KIND", "kind", cellsOf(r.Kinds, func(k usage.Kind) string { return string(k.Kind) }, "all")},
		{"BOOTING", "booting", hours(func(h usage.Hours) float64 { return h.Booting })},
		{"BUSY", "busy", hours(func(h usage.Hours) float64 { return h.Busy })},
		{"IDLE", "idle", hours(func(h usage.Hours) float64 { return h.Idle })},
		{"OFF", "powered_down", hours(func(h usage.Hours) float64 { return h.PoweredDown })},
		{"HOURS", "hours", hours(func(h usage.Hours) float64 { return h.Total })},
		{"STARTS", "cold_starts", count(func(k usage.Kind) int { return k.ColdStarts })},
		{"WAIT", "median_wait_seconds", cellsOf(r.Kinds, medianWait, "")},
		{"FAILED", "failures", count(func(k usage.Kind) int { return k.Failures })},
		{"COST", "cost", costsOf(r.Kinds, func(k usage.Kind) *float64 { return k.Cost }, r.Cost)},
	}
}

// roundHours returns each kind's hours, which add up both along its row and down to the report's total.
func roundHours(r usage.Report, decimals int) (rounded []usage.Hours) {
	var totals []float64
	for _, k := range r.Kinds {
		totals = append(totals, k.Hours.Total)
	}
	for i, total := range usage.RoundParts(totals, r.Hours.Total, decimals) {
		h := r.Kinds[i].Hours
		p := usage.RoundParts([]float64{h.Booting, h.Busy, h.Idle, h.PoweredDown}, total, decimals)
		rounded = append(rounded, usage.Hours{Booting: p[0], Busy: p[1], Idle: p[2], PoweredDown: p[3], Total: total})
	}
	return rounded
}

// shareColumns returns them in the order of a spreadsheet.
func shareColumns(r usage.Report, decimals int) []column {
	var paid, jobHours []float64
	for _, s := range r.Shares {
		paid = append(paid, s.Hours)
	}
	paid = usage.RoundParts(paid, r.Hours.Total, decimals)
	for i, s := range r.Shares {
		jobHours = append(jobHours, min(usage.Round(s.JobHours, decimals), paid[i])) // that may have been rounded down
	}
	by := string(r.By)
	return []column{
		{strings.ToUpper(by), by, cellsOf(r.Shares, func(s usage.Share) string { return s.Name }, "all")},
		{"HOURS", "hours", hoursOf(paid, decimals)},
		{"COST", "cost", costsOf(r.Shares, func(s usage.Share) *float64 { return s.Cost }, r.Cost)},
		{"JOB HOURS", "job_hours", hoursOf(jobHours, decimals)},
	}
}

// rowsOf returns a row of names, a row for each item, and the totals.
func rowsOf(columns []column, name func(column) string) [][]string {
	rows := make([][]string, 1+len(columns[0].cells))
	for _, c := range columns {
		for i, cell := range slices.Concat([]string{name(c)}, c.cells) {
			rows[i] = append(rows[i], cell)
		}
	}
	return rows
}

// printColumns returns the headings that it has shown.
func printColumns(out *screen, columns []column) []string {
	rows := withoutBlankColumns(rowsOf(columns, func(c column) string { return c.heading }))
	if len(rows) == 3 { // one item is its own total
		rows = rows[:2]
	}
	printFigures(out, rows)
	return rows[0]
}

func printShares(out *screen, r usage.Report) {
	c := shareColumns(r, hourDecimals(r))
	name, hours, cost, jobHours := c[0], c[1], c[2], c[3]
	printColumns(out, []column{name, jobHours, hours, cost})
}

// printKinds returns a line that explains the headings that need it.
func printKinds(out *screen, r usage.Report) (legend string) {
	meanings := map[string]string{
		"OFF":    "OFF is a VM whose node Slurm has powered down.",
		"STARTS": "STARTS are cold starts, and WAIT is their median.",
	}
	for _, heading := range printColumns(out, kindColumns(r, hourDecimals(r), span)) {
		legend = strings.TrimSpace(legend + " " + meanings[heading])
	}
	return legend
}

// withoutBlankColumns drops the columns that have only zeros or nothing below their headings, but for the hours.
func withoutBlankColumns(rows [][]string) [][]string {
	for i := len(rows[0]) - 1; i > 0; i-- {
		saysSomething := func(cells []string) bool { return strings.Trim(cells[i], "-0.") != "" }
		if rows[0][i] == "HOURS" || rows[0][i] == "JOB HOURS" || slices.ContainsFunc(rows[1:], saysSomething) {
			continue
		}
		for n := range rows {
			rows[n] = slices.Delete(rows[n], i, i+1)
		}
	}
	return rows
}

// printFigures prints a table whose columns, after the first, are aligned on the right.
func printFigures(out *screen, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, cells := range rows {
		for i := range cells {
			cells[i] = out.clean(cells[i])
			widths[i] = max(widths[i], visible(cells[i]))
		}
	}
	out.println("")
	for n, cells := range rows {
		var line strings.Builder
		line.WriteString(pad(cells[0], widths[0]))
		for i, cell := range cells[1:] {
			fmt.Fprintf(&line, "  %*s", widths[i+1], cell)
		}
		c := plain
		if n == 0 {
			c = faint
		}
		out.println(out.paint(c, strings.TrimRight(line.String(), " ")))
	}
}

// printCSV leaves out the totals, which a sum of a column would count again. The words go to notes.
func printCSV(out, notes *screen, p period, r usage.Report) error {
	columns := shareColumns(r, usage.Decimals)
	if r.By == "" {
		columns = kindColumns(r, usage.Decimals, func(seconds float64) string { return strconv.Itoa(int(seconds)) })
	}
	rows := rowsOf(columns, func(c column) string { return c.csvName })
	for _, cells := range rows {
		cells[0] = spreadsheetText(out.clean(cells[0]))
	}
	var table bytes.Buffer
	w := csv.NewWriter(&table)
	w.UseCRLF = true
	_ = w.WriteAll(rows[:len(rows)-1]) // a buffer takes everything
	mark := ""
	if utf8.RuneCount(table.Bytes()) < table.Len() {
		mark = "\ufeff" // without it, Excel does not take the file for UTF-8
	}
	if _, err := fmt.Fprint(out, mark, &table); err != nil {
		return err
	}
	if printHeadline(notes, p, r) {
		printNotes(notes, billNotes(p, r))
	}
	return nil
}

// spreadsheetText keeps a name from being taken for a formula.
func spreadsheetText(name string) string {
	if strings.IndexAny(name, "=+-@") == 0 {
		return "'" + name
	}
	return name
}
