package cluster

import (
	"strings"
	"testing"
	"time"
)

func TestAReservationRepeatsByTheWallClock(t *testing.T) {
	montreal, err := time.LoadLocation("America/Montreal")
	if err != nil {
		t.Fatal(err)
	}
	friday := time.Date(2030, 3, 8, 9, 0, 0, 0, montreal) // the clocks change on Sunday
	for repeat, want := range map[Repeat]string{
		"":       "Fri 8 09-11",
		Hourly:   "Fri 8 09-11, Fri 8 10-12, Fri 8 11-13, Fri 8 12-14",
		Daily:    "Fri 8 09-11, Sat 9 09-11, Sun 10 09-11, Mon 11 09-11",
		Weekdays: "Fri 8 09-11, Mon 11 09-11, Tue 12 09-11, Wed 13 09-11",
		Weekends: "Fri 8 09-11, Sat 9 09-11, Sun 10 09-11, Sat 16 09-11",
		Weekly:   "Fri 8 09-11, Fri 15 09-11, Fri 22 09-11, Fri 29 09-11",
	} {
		var got []string
		r := Reservation{Start: friday.UTC(), End: friday.UTC().Add(2 * time.Hour), Repeats: repeat}
		for start, end := range r.Periods(montreal) {
			got = append(got, start.Format("Mon 2 15-")+end.Format("15"))
		}
		if first := strings.Join(got[:min(len(got), 4)], ", "); first != want {
			t.Errorf("%q: %s", repeat, first)
		}
	}
}
