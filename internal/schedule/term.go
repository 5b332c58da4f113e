package schedule

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Term is the dates on which a schedule applies. Its zero value has all dates.
type Term struct {
	From, Until time.Time // the first and the last, or zero; as from ParseDate
	Except      []Dates
}

// Dates is a range of dates, with both ends.
type Dates struct{ First, Last time.Time }

var through = regexp.MustCompile(` ?\.\.\.? ?| (?:to|through|until|[\p{Pd}−]) `)

// ParseDates reads a date, or a range such as 2027-03-01..2027-03-05.
func ParseDates(typed string) (Dates, error) {
	ends := through.Split(typed, 2)
	first, errFirst := ParseDate(ends[0])
	last, errLast := ParseDate(ends[len(ends)-1])
	if err := cmp.Or(errFirst, errLast); err != nil {
		return Dates{}, err
	}
	if last.Before(first) {
		return Dates{}, fault.New(fault.Usage, "%q ends before it starts", text.Clip(typed, 60)).
			WithNext("put the earlier date first")
	}
	return Dates{first, last}, nil
}

func (d Dates) String() string {
	if d.First.Equal(d.Last) {
		return d.First.Format(time.DateOnly)
	}
	return d.First.Format(time.DateOnly) + ".." + d.Last.Format(time.DateOnly)
}

// Has reports whether the date is in the term.
func (t Term) Has(date time.Time) bool {
	excepted := slices.ContainsFunc(t.Except, func(d Dates) bool {
		return !date.Before(d.First) && !date.After(d.Last)
	})
	return !date.Before(t.From) && !t.EndsBefore(date) && !excepted
}

// EndsBefore reports whether the term's last date is an earlier one.
func (t Term) EndsBefore(date time.Time) bool { return !t.Until.IsZero() && date.After(t.Until) }

// lastNamed returns the latest of the term's dates and the given one. After that, all weeks are alike.
func (t Term) lastNamed(date time.Time) time.Time {
	dates := []time.Time{date, t.From, t.Until}
	for _, d := range t.Except {
		dates = append(dates, d.Last)
	}
	return slices.MaxFunc(dates, time.Time.Compare)
}

// String starts with a space, unless it is empty.
func (t Term) String() (words string) {
	if !t.From.IsZero() {
		words += " from " + t.From.Format(time.DateOnly)
	}
	if !t.Until.IsZero() {
		words += " until " + t.Until.Format(time.DateOnly)
	}
	for _, d := range t.Except {
		words += " except " + d.String()
	}
	return words
}
